"""A scene as one HTML file that plays with no server: the viewer's modules, and every answer that they ask for."""

import base64
import html
import io
import json
import math
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from string import Template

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
from inspector.ui.viewer.faults import describe_faults
from inspector.ui.viewer.payload import SOURCE, AudioDescription, ViewerPayload
from inspector.ui.viewer.summaries import compare, grade, summarise
from inspector.ui.viewer.track_kinds import draw_like
from inspector.ui.widget import FILES

LONGEST_SECONDS = 120  # about 30 MB for two stereo versions
MOST_PICTURES = 48
ENTRY = "viewer/saved/main.js"
TEMPLATE = Path(__file__).with_name("saved_view.html")

Answers = Iterator[tuple[str, bytes]]  # paths that the viewer asks for, each with what the server would send


def save_view(path: Path, scene: Scene, view: View, choices: Mapping[str, object], job: Job) -> None:
    # Errors and warnings are left out, because they name the server's files.
    page = view_page(replace(scene, errors=(), warnings=()), view, choices, job)
    with atomic_path(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def view_page(scene: Scene, view: View, choices: Mapping[str, object], job: Job) -> str:
    """`choices` go back to the viewer as they came. `ViewerState.choices` in widgets/viewer/state.js lists them."""
    start = view.start
    end = min(view.end or scene.duration, scene.duration, start + LONGEST_SECONDS)
    if end <= start:
        raise InspectorError(f"{scene.title}: has nothing to save from {start:g} s on.")
    excerpt = scene.excerpt(start, end, view.codebooks)
    for name, track in excerpt.tracks.items():
        draw_like(track, scene.tracks[name])
    payload = ViewerPayload(excerpt, 1)
    description = payload.description
    description["saved"] = True
    description["faults"] = describe_faults(scene.row, start, end)
    answers = dict(_track_answers(payload))
    if description["audio"]:
        description["audio"].update({"channels": [view.channel], "channel": view.channel})
        answers.update(_sound_answers(payload, description["audio"]))
        answers.update(_measures_of_the_whole(scene, view, description["audio"]))
    video = scene.clip.video if scene.clip else None
    if video and start < video.duration:
        video_end = min(end, video.duration)
        answers.update(_video_answers(video, start, video_end, job))
        description["video"] = {"width": video.width, "height": video.height, "duration": video_end - start}
    encoded = {key: base64.b64encode(answer).decode() for key, answer in answers.items()}
    return Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
        content=_json({"scene": description, "answers": encoded, "choices": choices, "start": start}).decode(),
        imports=_json({"imports": _modules()}).decode(),
        title=html.escape(scene.title),
        entry=ENTRY,
    )


def _track_answers(payload: ViewerPayload) -> Answers:
    for about in payload.description["tracks"]:
        index = about["index"]
        yield f"tracks/{index}/summary", _json(summarise(payload.track(index)))
        yield f"tracks/{index}/times", payload.track(index).times.astype(np.float64).tobytes()
        if about["picture"]:
            yield f"tracks/{index}/overview", payload.track_picture(index).overview(0).tobytes()
        else:
            yield f"tracks/{index}/values", payload.track_values(index).tobytes()


def _sound_answers(payload: ViewerPayload, audio: AudioDescription) -> Answers:
    sounds = {about["name"]: payload.sound(about["name"]) for about in audio["sounds"]}
    for name, sound in sounds.items():
        for view in (audio["channel"], "waveform"):
            yield f"sounds/{name}/{view}/overview", payload.sound_picture(name, view).overview(0).tobytes()
        yield from _flac(name, for_speakers(sound).resampled(audio["rate"]))


def _measures_of_the_whole(scene: Scene, view: View, audio: AudioDescription) -> Answers:
    """The page's figures are of the whole scene, so the saved ones are too. It also completes each codec in `audio`."""
    whole = ViewerPayload(scene, 1)
    originals = {each.spec.name: index for index, each in enumerate(scene.reconstructions)}
    sounds = {}
    for about in audio["sounds"]:
        name, codec = about["name"], about["codec"]
        if codec is None:
            sounds[name] = whole.sound(SOURCE)
            continue
        index = originals[codec["name"]]  # an excerpt leaves out a version that ends before it
        original = whole.describe_codec(index)
        codec.update({"track": original["track"], "columns": original["columns"]})
        sounds[name] = scene.reconstructions[index].audio(view.codebooks.get(index))
        if scene.source and len(originals) > 1 and not codec["isEdited"]:  # for the table of codecs
            yield f"sounds/{name}/quality", _json(grade(scene.source, sounds[name]))
    yield "comparison", _json(compare(sounds, view.start))


def _flac(name: str, audio: Audio) -> Answers:
    """The samples are scaled by a power of two, so that a loud sound is not clipped and a 16-bit one stays exact."""
    peak = max(float(np.abs(block).max()) for block in audio.blocks())
    scale = 2.0 ** math.ceil(math.log2(peak or 1))
    stream = io.BytesIO()
    write_flac(stream, audio, 1 / scale)
    yield f"sounds/{name}/flac", stream.getvalue()
    yield f"sounds/{name}/scale", _json(scale)


def _video_answers(video: Video, start: float, end: float, job: Job) -> Answers:
    edges = np.linspace(start, end, MOST_PICTURES + 1)
    yield "video/times", (np.stack([edges[:-1], edges[1:]], axis=1) - start).tobytes()
    yield "video/pictures", sprite(video, video.index_at((edges[:-1] + edges[1:]) / 2))
    with tempfile.TemporaryDirectory(dir=cache_root()) as folder:
        write_preview(Path(folder, "video.webm"), video, job, start, end)
        yield "video/preview", Path(folder, "video.webm").read_bytes()


def _json(value: object) -> bytes:
    """With "<" escaped, so that users' text cannot end a <script> element."""
    return json.dumps(value).replace("<", "\\u003c").encode()


def _modules() -> dict[str, str]:
    """A data: URL for the entry module, and for each module that it needs."""
    imports, waiting = {}, [ENTRY]
    while waiting:
        name = waiting.pop()
        source = _script(name)
        imports[name] = _data_url("text/javascript", source)
        waiting += set(re.findall(r'from "([\w/-]+\.js)"', source)) - imports.keys()
    return imports


def _script(name: str) -> str:
    """A module at a data: URL has no folder, so its imports get their full names, and its styles are inlined."""
    source = FILES[name].read_text(encoding="utf-8")
    source = re.sub(r'from "(\.[^"]+)"', lambda found: f'from "{_beside(name, found[1])}"', source)
    sheet = r'new URL\("([^"]+\.css)", import\.meta\.url\)'
    return re.sub(sheet, lambda found: json.dumps(_data_url("text/css", _style(_beside(name, found[1])))), source)


def _style(name: str) -> str:
    source = FILES[name].read_text(encoding="utf-8")
    return re.sub(r'@import "([^"]+)";', lambda found: _style(_beside(name, found[1])), source)


def _beside(name: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), relative))


def _data_url(kind: str, text: str) -> str:
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
