"""A scene as a matplotlib figure, fit for a paper."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np

from inspector.analysis.mel import DIFFERENCE_DB, SHOWN_DB, Mel
from inspector.analysis.projections import SHOWN_DEVIATIONS, heatmap
from inspector.analysis.rasters import Raster, array_raster, heatmap_raster, mel_raster, waveform_raster
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.fonts import borrow_fonts, missing_font_warning
from inspector.media.audio import Audio
from inspector.media.channels import channel_view, for_speakers
from inspector.media.previews import thumbnails
from inspector.media.video import Video
from inspector.scene import Scene
from inspector.storage.atomic import atomic_path
from inspector.text import counted
from inspector.tracks import Embeddings, Extraction, Scores, Spectrogram, Tokens, Track, unknown_kind

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
WIDTH_INCHES = 10
MOST_COLUMNS = 2400  # about the pixels across at 300 dpi
MOST_LABELLED_CELLS = 48
FONT_POINTS = 8
TITLE_CHARACTERS = 100
LEGEND_CHARACTERS = 130  # on a line, if they are Latin
LEGEND_LINE_INCHES = 0.14
SPAN_ROW = 0.1  # the height of a prompt's spans, on the scale of its probability
# These are the page's colours. The series are Okabe and Ito's, which colour-blind people can tell apart too.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933", "#888888")
PICKED, FAULT = "#f59e0b", "#ef4444"


@dataclass(frozen=True)
class PickedId:
    track: str  # as "MODEL.TRACK"
    column: int
    id: int


@dataclass(frozen=True)
class View:
    """The part of a scene to draw, and the user's choices in the viewer."""

    start: float = 0.0
    end: float | None = None
    channel: str = "mid"
    reconstruction: int = 0  # the one that is drawn
    codebooks: Mapping[int, int] = field(default_factory=dict)  # how many are decoded, by reconstruction
    difference: bool = False
    picked: PickedId | None = None
    heights: Mapping[str, float] = field(default_factory=dict)  # by lane, as a factor. A lane of 0 is left out


@dataclass(frozen=True)
class _Lane:
    key: str  # as in the viewer: a track's name, or a word such as "waveform"
    label: str
    inches: float
    draw: Callable[[Axes], ScalarMappable | None]  # is given axes whose time limits are already set
    unit: str = ""  # of its colour bar
    legend_inches: float = 0


def figure(scene: Scene, view: View) -> Figure:
    from matplotlib.figure import Figure  # slow to import, and the app starts without it

    end = scene.duration if view.end is None else view.end
    if not 0 <= view.start < end < math.inf:
        raise InspectorError(f"{scene.title}: has nothing to draw from {view.start:g} s to {end:g} s.")
    drawn = [(name.removeprefix("."), track) for name, track in scene.tracks.items() if _varies(track)]
    lanes = [*_clip_lanes(scene, view), *(_track_lane(name, track, view) for name, track in drawn)]
    lanes = [lane for lane in lanes if view.heights.get(lane.key, 1)]
    if not lanes:
        raise InspectorError(f"{scene.title}: has no lane to draw. Unfold one.")
    heights = [lane.inches * view.heights.get(lane.key, 1) for lane in lanes]
    margins = 0.7 + sum(0.1 + lane.legend_inches for lane in lanes)
    result = Figure((WIDTH_INCHES, sum(heights) + margins), layout="constrained")
    grid = result.subplots(len(lanes), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
    for lane, axes in zip(lanes, grid, strict=True):
        axes.set(xlim=(view.start, end), autoscalex_on=False)
        axes.tick_params(labelsize=FONT_POINTS - 1)
        axes.set_ylabel(lane.label, size=FONT_POINTS, rotation=0, ha="right", va="center", parse_math=False)
        colours = lane.draw(axes)
        if colours is not None:
            bar = result.colorbar(colours, axes.inset_axes((1.01, 0, 0.012, 1)))
            bar.set_label(lane.unit, size=FONT_POINTS)
            bar.ax.tick_params(labelsize=FONT_POINTS - 1)
    pad = 6 + 72 * lanes[0].legend_inches  # in points, to clear the first lane's legend
    grid[0].set_title(_shortened(scene.title), size=FONT_POINTS + 2, loc="left", pad=pad, parse_math=False)
    grid[-1].set_xlabel("Time (s)", size=FONT_POINTS)
    result.align_ylabels(grid)
    borrow_fonts(result)
    return result


def tracks_as_png(tracks: dict[str, Track], model: str) -> bytes | None:
    """A picture for a notebook, or None if there is nothing to show over time."""
    if not any(_varies(track) for track in tracks.values()):
        return None
    scene = Scene(model, extractions=(Extraction("", tracks, {}),))
    picture = io.BytesIO()
    start = max(0, min(track.times[0, 0] for track in tracks.values() if len(track)))
    figure(scene, View(start)).savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def figure_format(path: Path) -> str:
    suffix = path.suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InspectorError(f"{path}: unknown picture format. End the name in .{', .'.join(FORMATS)}.")
    return suffix


def save_figure(path: Path, drawn: Figure) -> str | None:
    """Returns a warning for the user if some of its text cannot be printed."""
    with atomic_path(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        drawn.savefig(temporary, format=figure_format(path), dpi=300)
    return missing_font_warning(drawn)


def _shortened(title: str) -> str:
    """The middle goes, since a path ends in its file's name."""
    kept = TITLE_CHARACTERS // 4
    return title if len(title) <= TITLE_CHARACTERS else f"{title[:kept]}…{title[kept - TITLE_CHARACTERS :]}"


def _clip_lanes(scene: Scene, view: View) -> Iterator[_Lane]:
    if scene.row and scene.row.faults:
        yield _Lane("faults", "Faults", 0.2, partial(_faults, scene.row))
    if scene.clip and scene.clip.video:
        yield _Lane("video", "Video", 0.6, partial(_filmstrip, scene.clip.video))
    versions = {"Source": scene.source} if scene.source else {}
    if 0 <= view.reconstruction < len(scene.reconstructions):
        decoded = scene.reconstructions[view.reconstruction]
        count = view.codebooks.get(view.reconstruction)
        fewer = f", {counted(count, 'codebook')}" if count and count != decoded.codebooks else ""
        versions[f"Decoded\n{decoded.spec.name}{fewer}"] = decoded.audio(count)
    if not versions:
        return
    first = next(iter(versions.values()))
    yield _Lane("waveform", "Waveform", 0.7, partial(_waveform, for_speakers(first)))
    mels = [Mel(channel_view(audio, view.channel).resampled(first.sample_rate)) for audio in versions.values()]
    channel = f", {view.channel}" if any(audio.channels > 1 for audio in versions.values()) else ""
    for name, mel in zip(versions, mels, strict=True):
        draw = partial(_mel, mel, mel_raster(mel), "magma", SHOWN_DB)
        yield _Lane("source" if name == "Source" else "decoded", f"{name}\nmel{channel} (Hz)", 1.3, draw, "dB")
    if view.difference and len(mels) == 2:

        def read(first: int, stop: int) -> np.ndarray:
            source, decoded = (np.maximum(mel.read(first, stop), SHOWN_DB[0]) for mel in mels)
            return decoded - source

        raster = Raster(min(map(len, mels)), mels[0].bands, read)
        limits = (-DIFFERENCE_DB, DIFFERENCE_DB)
        yield _Lane("difference", "Decoded − source\n(Hz)", 1.1, partial(_mel, mels[0], raster, "RdBu_r", limits), "dB")


def _varies(track: Track) -> bool:
    """Whether there is anything to draw. Embeddings are standardised over time, which takes two frames."""
    return len(track) >= (2 if isinstance(track, Embeddings) else 1)


def _track_lane(name: str, track: Track, view: View) -> _Lane:
    label = "\n".join(name.rsplit(".", 1))
    if isinstance(track, Tokens):
        picked = view.picked if view.picked and view.picked.track == name else None
        return _Lane(name, label, 0.2 + 0.13 * track.values.shape[1], partial(_tokens, track, picked))
    if isinstance(track, Embeddings):
        return _Lane(name, label, 0.9, partial(_embeddings, track), "z-score")
    if isinstance(track, Scores):
        labels, columns = _legend(track.prompts)
        lines = math.ceil(sum(each.count("\n") + 1 for each in labels) / columns)
        if track.threshold is None:
            return _Lane(name, label, 1.0, partial(_curves, track), legend_inches=lines * LEGEND_LINE_INCHES)
        label += f"\nthreshold {track.threshold:g}"
        inches = 0.9 * (1 + SPAN_ROW * len(labels))
        return _Lane(name, label, inches, partial(_curves, track), legend_inches=lines * LEGEND_LINE_INCHES)
    if isinstance(track, Spectrogram):
        return _Lane(name, label, 1.0, partial(_spectrogram, track))
    raise unknown_kind(track, "plotted")


def _visible(axes: Axes, edges: np.ndarray) -> tuple[int, int, int]:
    """The frames [first, stop) in view, and a stride that fits them on the page. `edges` [T + 1] are in seconds."""
    start, end = axes.get_xlim()
    first = max(0, int(np.searchsorted(edges, start, side="right")) - 1)
    stop = max(first, min(len(edges) - 1, int(np.searchsorted(edges, end))))
    return first, stop, max(1, math.ceil((stop - first) / MOST_COLUMNS))


def _edges(track: Track) -> np.ndarray:
    return np.r_[track.times[:, 0], track.end]


def _image(axes: Axes, raster: Raster, edges: np.ndarray, palette: str, limits: tuple[float, float]) -> ScalarMappable:
    first, stop, stride = _visible(axes, edges)
    seconds = np.r_[edges[first:stop:stride], edges[stop]]
    values = raster.shrunk(first, stop, stride)
    rows = np.arange(raster.rows + 1)
    return axes.pcolormesh(seconds, rows, values.T, cmap=palette, clim=limits, rasterized=True)


def _hertz_axis(axes: Axes, frequencies: np.ndarray) -> None:
    ticks = [hertz for hertz in (250, 1000, 2000, 4000, 8000, 16000) if hertz < frequencies[-1]]
    rows = np.interp(ticks, frequencies, np.arange(len(frequencies)) + 0.5)
    axes.set_yticks(rows, [f"{hertz // 1000}k" if hertz >= 1000 else str(hertz) for hertz in ticks])


def _mel(mel: Mel, raster: Raster, palette: str, limits: tuple[float, float], axes: Axes) -> ScalarMappable:
    _hertz_axis(axes, mel.frequencies)
    return _image(axes, raster, np.arange(raster.frames + 1) / float(mel.time.rate), palette, limits)


def _spectrogram(track: Spectrogram, axes: Axes) -> ScalarMappable:
    _hertz_axis(axes, np.array(track.frequencies))
    limits = float(track.values.min()), float(track.values.max())
    return _image(axes, array_raster(track.values), _edges(track), "magma", limits)


def _embeddings(track: Embeddings, axes: Axes) -> ScalarMappable:
    raster = heatmap_raster(track.values, heatmap(track.values))
    axes.set_yticks([])
    return _image(axes, raster, _edges(track), "RdBu_r", (-SHOWN_DEVIATIONS, SHOWN_DEVIATIONS))


def _legend(prompts: tuple[str, ...]) -> tuple[list[str], int]:
    """Each prompt's label, wrapped to fit the figure, and how many of them fit side by side."""
    labels, widest = [], 0
    for prompt in prompts:
        width = 2 if any(east_asian_width(character) in "WF" for character in prompt) else 1
        lines = textwrap.wrap(prompt, LEGEND_CHARACTERS // width) or [""]
        widest = max(widest, width * max(map(len, lines)))
        # Matplotlib reads "$" as mathematics, and hides a label that begins with an underscore.
        labels.append(" " + "\n ".join(lines).replace("$", r"\$"))
    return labels, max(1, LEGEND_CHARACTERS // (widest + 8))


def _curves(track: Scores, axes: Axes) -> None:
    spans = track.spans()
    labels, columns = _legend(track.prompts)
    for index, (prompt, label) in enumerate(zip(track.prompts, labels, strict=True)):
        colour = SERIES[index % len(SERIES)]
        axes.stairs(track.values[:, index], _edges(track), baseline=None, color=colour, label=label)
        if track.threshold is not None:
            bars = [(start, end - start) for start, end in spans[prompt]]
            axes.broken_barh(bars, (-SPAN_ROW * (index + 1), 0.7 * SPAN_ROW), color=colour)
    if track.threshold is not None:
        axes.axhline(track.threshold, color="grey", linewidth=0.5, linestyle="--")
        axes.set(ylim=(-SPAN_ROW * (len(labels) + 0.5), 1.05), yticks=[0, 0.5, 1])
    # Above the lane, where it can cover nothing.
    place: dict[str, Any] = {"bbox_to_anchor": (0, 1), "borderaxespad": 0.1, "borderpad": 0}
    axes.legend(loc="lower left", fontsize=FONT_POINTS - 1, ncols=columns, frameon=False, **place)


def _waveform(audio: Audio, axes: Axes) -> None:
    start, end = axes.get_xlim()
    hop = max(1, audio.sample_at((end - start) / MOST_COLUMNS))
    first = audio.sample_at(start)
    raster = waveform_raster(audio.cut(first, audio.sample_at(end)), hop)
    reach = raster.shrunk(0, raster.frames, 1).reshape(-1, audio.channels, 2)
    seconds = (first + np.arange(raster.frames) * hop) / audio.sample_rate
    for channel, colour in zip(range(audio.channels), ("#3b5bdb", "#e8890c"), strict=False):
        above, below = reach[:, channel].T
        axes.fill_between(seconds, -below, above, color=colour, linewidth=0.4, alpha=1 / audio.channels**0.7)


def _tokens(track: Tokens, picked: PickedId | None, axes: Axes) -> None:
    edges = _edges(track)
    first, stop, stride = _visible(axes, edges)
    ids = track.values[first:stop:stride].T  # [K, T]
    shades = ids * 0.61803398875 % 1  # steps of the golden ratio keep neighbouring ids apart
    rows = np.arange(len(ids) + 1)
    axes.set(ylim=(len(ids), 0))
    numbered = range(len(ids)) if len(ids) > 1 else []
    axes.set_yticks([row + 0.5 for row in numbered], [str(row) for row in numbered])
    if ids.size:
        seconds = np.r_[edges[first:stop:stride], edges[stop]]
        axes.pcolormesh(seconds, rows, shades, cmap="GnBu", clim=(0, 1.35), rasterized=True)
    for column, is_bad in enumerate(track.out_of_range().T):
        _mark_frames(axes, edges, is_bad, (column, 1), FAULT)
    if picked and 0 <= picked.column < len(ids):
        _mark_frames(axes, edges, track.values[:, picked.column] == picked.id, (picked.column, 1), PICKED)
    if stop - first <= MOST_LABELLED_CELLS * (4 if track.labels else 1):
        _write_ids(track.frames(first, stop), edges[first : stop + 1], axes)


def _mark_frames(axes: Axes, edges: np.ndarray, marked: np.ndarray, rows: tuple[float, float], colour: str) -> None:
    """A bar over each run of `marked` [T]. Its outline keeps it in sight, however short it is."""
    runs = edges[np.flatnonzero(np.diff(marked, prepend=False, append=False))].reshape(-1, 2)
    if len(runs):
        axes.broken_barh([(start, end - start) for start, end in runs], rows, color=colour, linewidth=0.3)


def _faults(row: Row, axes: Axes) -> None:
    axes.set(ylim=(0, 1), yticks=[])
    _mark_frames(axes, np.arange(len(row.silent_frames) + 1) / row.codes.rate, row.silent_frames, (0, 0.5), FAULT)
    axes.broken_barh([(it.at, it.until - it.at) for it in row.faults if it.until is not None], (0, 0.5), color=FAULT)
    axes.scatter([fault.at for fault in row.faults], [0.75] * len(row.faults), 12, color=FAULT, marker="v")


def _write_ids(track: Tokens, edges: np.ndarray, axes: Axes) -> None:
    """Each id once, in the middle of the frames that it lasts."""
    for column in range(track.values.shape[1]):
        bounds = edges[np.r_[track.id_starts(column), len(track)]]
        for id_, middle in zip(track.codebook(column), (bounds[:-1] + bounds[1:]) / 2, strict=True):
            text = track.labels[id_] if track.labels and 0 <= id_ < len(track.labels) else str(id_)
            axes.text(middle, column + 0.5, text, size=4.5, ha="center", va="center", clip_on=True, parse_math=False)


def _filmstrip(video: Video, axes: Axes) -> None:
    start, end = axes.get_xlim()
    count = int(np.clip(13 * video.height / video.width, 4, 30))
    seconds = start + (np.arange(count) + 0.5) * (end - start) / count
    strip = np.hstack(list(thumbnails(video, video.index_at(seconds), 180)))
    axes.imshow(strip, extent=(start, end, 0, 1), aspect="auto")
    axes.set_yticks([])
