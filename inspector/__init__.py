"""See and hear the tokens and embeddings of speech, music and video models.

The names in `__all__` are the public API (docs/python.md). Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from inspector.errors import InspectorError
from inspector.tracks import Embeddings, Extraction, Regular, Scores, Spans, Spectrogram, Tokens

if TYPE_CHECKING:
    from inspector.api import (
        decode,
        info,
        list_models,
        load_tracks,
        open_clip,
        open_dataset,
        plot,
        run,
        run_on_features,
        save_tracks,
    )
    from inspector.extract.feature_dataset import FeatureDataset
    from inspector.ui.app.server import serve

__version__ = "0.1.0"
__all__ = [
    "Embeddings",
    "Extraction",
    "FeatureDataset",
    "InspectorError",
    "Regular",
    "Scores",
    "Spans",
    "Spectrogram",
    "Tokens",
    "decode",
    "info",
    "list_models",
    "load_tracks",
    "open_clip",
    "open_dataset",
    "plot",
    "run",
    "run_on_features",
    "save_tracks",
    "serve",
]


_HOMES = {"serve": "inspector.ui.app.server", "FeatureDataset": "inspector.extract.feature_dataset"}


def __getattr__(name: str) -> Any:
    """These load on first use, so that `inspector --help` does not wait for FFmpeg, torch or Gradio."""
    if name not in __all__:
        raise AttributeError(f"module 'inspector' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "inspector.api")), name)
