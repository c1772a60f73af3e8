"""See and hear the tokens and embeddings of speech, music and video models.

The names in `__all__` are the public API (docs/python.md). Every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from inspector import tracks
from inspector.errors import InspectorError
from inspector.tracks import Embeddings, Extraction, Regular, Scores, Spans, Spectrogram, Tokens

if TYPE_CHECKING:
    from inspector.api import (
        audit,
        clean,
        decode,
        diff,
        info,
        list_models,
        load_tracks,
        open_clip,
        open_dataset,
        plot,
        run,
        run_on_features,
        save_tracks,
        score,
    )
    from inspector.extract.feature_dataset import FeatureDataset
    from inspector.ui.app.server import serve
else:
    # `audit` names both a function and a subpackage. Python binds a subpackage's name here only when it first loads it.
    # So it is loaded now, and the name is freed for the function.
    from inspector import audit

    del audit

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
    "audit",
    "clean",
    "decode",
    "diff",
    "info",
    "list_models",
    "load_tracks",
    "open_clip",
    "open_dataset",
    "plot",
    "run",
    "run_on_features",
    "save_tracks",
    "score",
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


def _embed_in_notebook(shown: Any) -> str | None:
    from inspector.ui.notebook import as_html

    return as_html(shown)


# Python runs this file before any submodule, so every track can show itself, wherever it came from.
tracks.draw_for_notebook = _draw_for_notebook
tracks.embed_in_notebook = _embed_in_notebook
