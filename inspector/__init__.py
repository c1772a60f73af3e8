"""See and hear the tokens and embeddings of speech, music and video models.

The names in `__all__` are the public API (docs/python.md). Every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from inspector import tracks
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


def __getattr__(name: str) -> Any:
    """Import these names on first use, so that `inspector --help` does not wait for FFmpeg, torch or Gradio."""
    if name not in __all__:
        raise AttributeError(f"module 'inspector' has no attribute {name!r}")
    if name == "serve":
        from inspector.ui.app import server

        return server.serve
    if name == "FeatureDataset":
        from inspector.extract import feature_dataset

        return feature_dataset.FeatureDataset
    from inspector import api

    return getattr(api, name)


def _draw_for_notebook(shown: dict[str, tracks.Track], title: str) -> bytes | None:
    from inspector.plots import tracks_as_png

    return tracks_as_png(shown, title)


# Python runs this file before any submodule, so every track can show itself, wherever it came from.
tracks.draw_for_notebook = _draw_for_notebook
