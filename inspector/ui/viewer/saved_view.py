"""A scene as one HTML file that plays with no server: the viewer's own modules, and all that they will ask for."""

import base64
import html
import io
import json
import math
import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.audio import Audio
from inspector.media.channels import for_speakers
from inspector.media.previews import sprite, write_preview
from inspector.media.video import Video
from inspector.media.wav import write_flac
from inspector.plots import View
from inspector.scene import Scene
from inspector.storage.atomic import atomic_path
from inspector.storage.cache import cache_root
from inspector.ui.viewer.payload import ViewerPayload
from inspector.ui.viewer.summaries import compare, grade, summarise
from inspector.ui.widget import FILES

LONGEST_SECONDS = 120  # about 30 MB for two stereo versions
MOST_PICTURES = 48
ENTRY = "viewer/saved/main.js"
TEMPLATE = Path(__file__).with_name("saved_view.html")


def save_view(path: Path, scene: Scene, view: View, listening: dict[str, str], job: Job) -> None:
    """`listening` is the version `heard`, and its `level`. Messages are left out: they name the server's files."""
    start, end = view.start, min(view.end or scene.duration, scene.duration, view.start + LONGEST_SECONDS)
    if end <= start:
        raise InspectorError(f"{scene.title}: has nothing to save from {start:g} s on.")
    codebooks = {view.reconstruction: view.codebooks} if view.codebooks else {}
    exhibit = ViewerPayload(scene.excerpt(start, end, codebooks), 1)
    about, answers = dict(exhibit.description), dict(_track_answers(exhibit))
    if about["audio"]:
        about["audio"] = about["audio"] | {"channels": [view.channel], "channel": view.channel}
        answers |= _sound_answers(exhibit, about["audio"], view.channel)
    if scene.clip and (video := scene.clip.video) and start < video.duration:
        answers |= _video_answers(video, start, min(end, video.duration), job)
        about["video"] = {"width": video.width, "height": video.height, "duration": min(end, video.duration) - start}
    packed = {key: base64.b64encode(_bytes(value)).decode() for key, value in answers.items()}
    content = {
        "scene": about | {"saved": True, "errors": [], "warnings": []},
        "answers": packed,
        "view": vars(view) | listening,
    }
    parts = {
        name: json.dumps(value).replace("<", "\\u003c")
        for name, value in [("content", content), ("imports", _modules())]
    }
    with atomic_path(path) as partial:
        page = Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
            parts, title=html.escape(scene.title), entry=ENTRY
        )
        partial.write_text(page, encoding="utf-8", errors="replace")


def _track_answers(exhibit: ViewerPayload) -> Iterator[tuple[str, Any]]:
    for about in exhibit.description["tracks"]:
        index = about["index"]
        yield f"tracks/{index}/summary", summarise(exhibit.track(index))
        yield f"tracks/{index}/times", exhibit.track(index).times.astype(np.float64)
        if "picture" in about:
            yield f"tracks/{index}/overview", exhibit.track_picture(index).overview(0)
        else:
            yield f"tracks/{index}/values", exhibit.track_values(index)


def _sound_answers(exhibit: ViewerPayload, audio: dict[str, Any], channel: str) -> Iterator[tuple[str, Any]]:
    sounds = {about["name"]: exhibit.sound(about["name"]) for about in audio["sounds"]}
    yield "comparison", compare(sounds, 0)
    for name, sound in sounds.items():
        for view in (channel, "waveform"):
            yield f"sounds/{name}/{view}/overview", exhibit.sound_picture(name, view).overview(0)
        yield from _flac(name, for_speakers(sound).resampled(audio["rate"]))
        if (source := exhibit.scene.source) and sound is not source and len(sounds) > 2:
            yield f"sounds/{name}/quality", grade(source, sound, exhibit.scene.reconstructions[int(name)].track)


def _flac(name: str, audio: Audio) -> Iterator[tuple[str, Any]]:
    """Scaled by a power of two, so that a loud sound is not clipped and a 16-bit one stays exact."""
    peak = max(float(np.abs(block).max()) for block in audio.blocks())
    scale, stream = 2.0 ** math.ceil(math.log2(peak or 1)), io.BytesIO()
    write_flac(stream, audio, 1 / scale)
    yield f"sounds/{name}/flac", stream.getvalue()
    yield f"sounds/{name}/scale", scale


def _video_answers(video: Video, start: float, end: float, job: Job) -> Iterator[tuple[str, Any]]:
    edges = np.linspace(start, end, MOST_PICTURES + 1)
    yield "video/times", np.stack([edges[:-1], edges[1:]], axis=1) - start
    yield "video/pictures", sprite(video, video.index_at((edges[:-1] + edges[1:]) / 2))
    with tempfile.TemporaryDirectory(dir=cache_root()) as folder:
        write_preview(Path(folder, "video.webm"), video, job, start, end)
        yield "video/preview", Path(folder, "video.webm").read_bytes()


def _bytes(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def _modules() -> dict[str, Any]:
    """An import map. A module at a data: URL has no folder, so each is given its imports by their full names."""
    imports, waiting = {}, [ENTRY]
    while waiting:
        name = waiting.pop()
        source = FILES[name].read_text(encoding="utf-8")
        source = re.sub(r'from "(\.[^"]+)"', lambda it: f'from "{_beside(name, it[1])}"', source)  # noqa: B023
        source = re.sub(
            r'new URL\("([^"]+\.css)", import\.meta\.url\)',
            lambda it: json.dumps(_data_url("text/css", _style(_beside(name, it[1])))),  # noqa: B023
            source,
        )
        imports[name] = _data_url("text/javascript", source)
        waiting += set(re.findall(r'from "([\w/-]+\.js)"', source)) - imports.keys()
    return {"imports": imports}


def _style(name: str) -> str:
    return re.sub(
        r'@import "([^"]+)";', lambda it: _style(_beside(name, it[1])), FILES[name].read_text(encoding="utf-8")
    )


def _beside(name: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), relative))


def _data_url(kind: str, text: str) -> str:
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
