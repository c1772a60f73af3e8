"""HTML for a notebook's cell: a player for audio, and the saved view for a row or a result. Neither needs a server."""

import base64
import html
import io

import numpy as np

from inspector.api import scene_of
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media.audio import Audio
from inspector.media.channels import for_speakers
from inspector.media.wav import write_flac
from inspector.text import channel_layout, kilohertz
from inspector.tracks import Extraction

LONGEST_SECONDS = 60  # the notebook's file holds all that its cells show


def as_html(shown: Audio | Row | Extraction) -> str | None:
    """None if there is nothing to play or draw, so that the notebook prints the object."""
    try:
        return _player(shown) if isinstance(shown, Audio) else _timeline(shown)
    except InspectorError as error:
        return f"<p>{html.escape(str(error))}</p>"


def _player(audio: Audio) -> str | None:
    if not audio.num_samples:
        return None
    heard = for_speakers(audio).between(0, LONGEST_SECONDS)
    peak = float(np.abs(heard.read()).max())
    flac = io.BytesIO()
    write_flac(flac, heard, 1 / max(peak, 1))
    notes = [f"{audio.duration:.2f} s", f"{kilohertz(audio.sample_rate)} {channel_layout(audio.channels)}"]
    if heard.num_samples < audio.num_samples:
        notes.append(f"the first {LONGEST_SECONDS} s play here, and save() writes it all")
    if peak > 1:
        notes.append(f"lowered by {20 * np.log10(peak):.1f} dB, as it is over full scale")
    source = f"data:audio/flac;base64,{base64.b64encode(flac.getvalue()).decode()}"
    return f'<audio controls src="{source}"></audio><div>{" · ".join(notes)}</div>'


def _timeline(shown: Row | Extraction) -> str | None:
    # These import Gradio, which a player does not need.
    from inspector.plots import View
    from inspector.ui.viewer.saved_view import view_page

    scene = scene_of(shown)
    if not scene.duration:
        return None
    view = View(end=LONGEST_SECONDS, channel=scene.clip.best_channel if scene.clip else "mid")
    page = view_page(scene, view, {}, UNWATCHED)
    # The frame keeps the viewer's keys and styles apart from the notebook's.
    style = "width: 100%; height: 720px; border: 0"
    return f'<iframe title="Inspector" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
