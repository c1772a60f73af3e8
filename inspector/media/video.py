"""Video frames on demand: upright, with square pixels, at their own timestamps."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.limits import Limit
from inspector.media.containers import Frames, most_pixels, open_container

FALLBACK_RATE = 25  # frames a second, where a file has no timestamps


@dataclass(frozen=True, eq=False)
class Video:
    path: Path
    width: int  # as displayed
    height: int
    times: np.ndarray = field(repr=False)  # [frames] seconds after the first picture
    duration: float
    origin: float  # the file's own timestamp of the first picture
    keyframes: np.ndarray = field(repr=False)  # indices; empty if the file's timestamps are no use for seeking
    damaged: bool

    def __len__(self) -> int:
        return len(self.times)

    def index_at(self, seconds: np.ndarray) -> np.ndarray:
        """The frame on screen at each time."""
        return np.maximum(np.searchsorted(self.times, seconds + 1e-6, side="right") - 1, 0)

    def frames(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        """RGB uint8 [height, width, 3] for each of the ascending indices. `size` is (width, height)."""
        cursor = _Cursor(self)
        try:
            for index in indices:
                yield _upright(cursor.advance_to(int(index)), *(size or (self.width, self.height)))
        finally:
            cursor.close()


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    """Cover art is listed as a video stream, but is not one."""
    for stream in container.streams.video:
        if stream.codec_context and not stream.disposition & Disposition.attached_pic:
            return stream
    return None


def scan_video(path: Path, name: str, job: Job) -> Video | None:
    """Headers miscount frames, so decode once and note what is there."""
    with open_container(path, name) as container:
        if (stream := picture_stream(container)) is None:
            return None
        stream.codec_context.thread_type = "AUTO"
        Limit.PICTURE.check(stream.codec_context.width * stream.codec_context.height / 1e6, name)
        stream.codec_context.options["max_pixels"] = str(most_pixels())  # a later picture may be larger
        expected = (container.duration or 0) / av.time_base
        stamps, keyframes, last = [], [], None
        frames = Frames(container, stream)
        for index, last in enumerate(frames):
            stamps.append(np.nan if last.time is None else last.time)
            Limit.DURATION.check((stamps[-1] - stamps[0]) / 3600, name)
            if last.key_frame:
                keyframes.append(index)
            done = min((stamps[-1] - stamps[0]) / expected, 1) if expected and last.time else None
            job.step(f"Reading the pictures of {name}", done)
        if last is None:
            return None
        times = np.array(stamps)
        if not np.isfinite(times).all() or (np.diff(times) <= 0).any():
            times, keyframes = _repaired(times, float(stream.guessed_rate or FALLBACK_RATE)), []
        width, height = round(last.width * (stream.sample_aspect_ratio or 1)), last.height
        if _quarter_turns(last) % 2:
            width, height = height, width
        usual_step = np.median(np.diff(times[-9:])) if len(times) > 1 else 1 / FALLBACK_RATE
        duration = times[-1] - times[0] + (float(last.duration * (stream.time_base or 0)) or usual_step)
    return Video(path, width, height, times - times[0], float(duration), times[0], np.array(keyframes), frames.damaged)


def _repaired(times: np.ndarray, rate: float) -> np.ndarray:
    """Missing or disordered timestamps (AVI has both) become a steady sequence."""
    if np.isfinite(times).all() and len(np.unique(times)) > len(times) * 0.9:
        return np.sort(times)
    return np.nan_to_num(times[0]) + np.arange(len(times)) / rate


class _Cursor:
    """Decodes forwards, and jumps to a keyframe where that saves work."""

    WORTH_A_SEEK = 30  # frames

    def __init__(self, video: Video) -> None:
        self._video = video
        self._keyframes = video.keyframes
        self._frames = self._decode(0)
        self._index = -1

    def advance_to(self, index: int) -> av.VideoFrame:
        keyframe = int(self._keyframes[self._keyframes <= index].max(initial=0))
        if keyframe > self._index + self.WORTH_A_SEEK:
            self._frames.close()
            self._frames = self._decode(keyframe)
        while self._index < index:
            try:
                self._index, self._frame = next(self._frames)
            except StopIteration:
                raise InspectorError(f"{self._video.path.name}: the file has changed. Open it again.") from None
        return self._frame

    def close(self) -> None:
        self._frames.close()

    def _decode(self, keyframe: int) -> Generator[tuple[int, av.VideoFrame], None, None]:
        video = self._video
        if keyframe:
            for frame in self._from(video.origin + video.times[keyframe]):
                index = int(video.index_at(np.array(frame.time - video.origin)))
                if index > max(keyframe, self._index + 1):
                    break
                yield index, frame
            # Some containers seek past the target or nowhere: start again, and never seek in this one.
            self._keyframes = self._keyframes[:0]
        yield from enumerate(self._from(None))

    def _from(self, seconds: float | None) -> Iterator[av.VideoFrame]:
        with open_container(self._video.path) as container:
            if (stream := picture_stream(container)) is None:
                return
            stream.codec_context.thread_type = "AUTO"
            if seconds is not None:
                try:
                    container.seek(round(seconds / (stream.time_base or 1)), stream=stream)
                except av.FFmpegError:
                    return
            yield from Frames(container, stream)


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def _upright(frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
    turns = _quarter_turns(frame)
    if turns % 2:
        width, height = height, width
    scaling = None if (width, height) == (frame.width, frame.height) else "AREA"
    rgb = frame.to_ndarray(format="rgb24", width=width, height=height, interpolation=scaling)
    return np.ascontiguousarray(np.rot90(rgb, turns))
