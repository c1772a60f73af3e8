"""Decode one span of a file's sound, reading as little else as its format allows."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.media.clip import Clip, clip_from, damage_warnings, open_clip, track_warnings, undecodable
from inspector.media.containers import Frames, is_chained, open_stream, promised_seconds
from inspector.media.raw import BIG_ENDIAN
from inspector.media.refusals import refusal
from inspector.media.soundtrack import Recorder, default_stream
from inspector.storage import cache
from inspector.storage.containers.members import open_file
from inspector.storage.files import File
from inspector.storage.locations import base_name

RUN_UP_SECONDS = 1.0  # decoded before the span, for a lossy decoder to settle
LONGER_SECONDS = 0.1  # a source that outlasts the span by more than this gets a warning
# Where a seek can be trusted. Elsewhere FFmpeg estimates the position, rounds its timestamps, or needs the decoder's
# earlier state, so the file is read from its start.
EXACT_PCM = {"wav", "w64", "aiff", "au", "caf", "mov", "nistsphere", "s16le", *BIG_ENDIAN.values()}
EXACT_CODECS = {
    *(("flac", "flac"), ("wv", "wavpack"), ("tta", "tta")),
    *(("ogg", "vorbis"), ("mov", "flac"), ("mov", "alac"), ("mov", "mp3")),
}
# These land on the right sample, but what they decode depends a little on all that came before: AAC fills some bands
# with running noise. They are read from the start as long as that is quick.
CLOSE_CODECS = {("mov", "aac"), ("ogg", "opus")}
QUICK_SECONDS = 120


def open_span(
    location: str, offset: float = 0, duration: float = math.inf, job: Job = UNWATCHED, channels: tuple[int, ...] = ()
) -> Clip:
    """The sound from `offset` on, for at most `duration` seconds. It has only `channels`, if any are named."""
    file = open_file(location, job)
    if is_chained(file):
        return _from_chain(file, offset, duration, channels, job)
    try:
        for seek in (offset > RUN_UP_SECONDS, False):  # if a seek fails, read from the start
            with _opened(file) as container:
                if clip := _read(file, container, offset, duration, channels, seek, job):
                    return clip
    except (av.FFmpegError, OSError) as error:
        raise undecodable(file.name, error) from None
    raise InspectorError(f"{file.name}: holds no sound, only a header. Record or export it again.")


def header_seconds(location: str) -> float:
    """The duration that a file's header states or suggests, with nothing decoded. 0 if it has none."""
    file = open_file(location)
    with _opened(file) as container:
        return promised_seconds(container, file.open) or (container.duration or 0) / av.time_base


def _read(
    file: File,
    container: InputContainer,
    offset: float,
    duration: float,
    channels: tuple[int, ...],
    seek: bool,
    job: Job,
) -> Clip | None:
    """None if there is no sound, or if the seek overshot."""
    if (stream := default_stream(container)) is None:
        raise InspectorError(f"{file.name}: has no sound track. Name a file with sound.")
    frames = Frames(container, stream)
    upcoming = iter(frames)
    if (frame := next(upcoming, None)) is None:
        return None
    frame.pts = frame.pts or 0
    origin = _first_picture(container)
    stated = (container.duration or 0) / av.time_base
    promised = promised_seconds(container, file.open)
    seek = seek and _seeks_exactly(container, stream, offset, promised)
    if seek and promised and offset >= promised:
        raise _too_short(file, promised, offset)
    if seek and stream.time_base:
        origin = (frame.time or 0) if origin is None else origin
        start = origin + round(min(offset, 1e9) * frame.sample_rate) / frame.sample_rate
        try:
            container.seek(int((start - RUN_UP_SECONDS) / stream.time_base), stream=stream)
        except av.FFmpegError:
            return None
        upcoming, rate = iter(frames), frame.sample_rate
        frame = next(upcoming, None)
        if frame is None or frame.time is None or frame.time > start or frame.sample_rate != rate:
            return None
        frames.damaged = False  # a seek may land inside a packet

    name = base_name(file.location)
    recorder = Recorder(frame, file.name, origin, duration, channels, offset)
    while frame is not None and recorder.overrun <= LONGER_SECONDS:
        if recorder.add(frame):
            job.step(f"Reading {name}", min(max(recorder.reached, 0) / min(duration, stated or math.inf), 1))
        frame = next(upcoming, None)
    goes_on = recorder.overrun > LONGER_SECONDS
    if (sound := recorder.finish(frames.damaged)) is None:
        raise _too_short(file, offset + recorder.reached, offset)

    seconds = sound.audio.duration
    warnings = [*sound.warnings, *track_warnings(len(container.streams.audio))]
    warnings += damage_warnings(offset + seconds, promised if recorder.overrun < 0 else None, sound.damaged)
    if goes_on and not offset:
        lasts = f"lasts {stated:.1f} s" if stated else "is longer"
        warnings.append(f"The source {lasts}. Its first {seconds:.1f} s are used.")
    return clip_from(name, cache.digest(file.version, offset, seconds, *channels), sound, None, warnings)


def _seeks_exactly(container: InputContainer, stream: av.AudioStream, offset: float, promised: float | None) -> bool:
    """Whether a seek lands on a known sample, and the decoder then gives what it would have from the start."""
    kind, codec = container.format.name.partition(",")[0], stream.codec_context.codec.canonical_name
    if kind == "mp3":  # files that were joined keep the first one's header, and its clock is wrong for the others
        return offset < promised if promised else offset > QUICK_SECONDS
    if codec.startswith("pcm_"):
        return kind in EXACT_PCM
    return (kind, codec) in EXACT_CODECS or ((kind, codec) in CLOSE_CODECS and offset > QUICK_SECONDS)


def _first_picture(container: InputContainer) -> float | None:
    """As for a whole clip, time starts at the first picture. With none, samples are counted from the first."""
    for video in container.streams.video:
        if not video.disposition & Disposition.attached_pic and video.start_time is not None and video.time_base:
            return float(video.start_time * video.time_base)
    return None


def _from_chain(file: File, offset: float, duration: float, channels: tuple[int, ...], job: Job) -> Clip:
    """FFmpeg stops at the end of an Ogg chain's first link, so the chain is read as a whole clip is."""
    whole = open_clip(file.location, job, channels=channels)
    if whole.audio is None or offset >= whole.audio.duration:
        raise _too_short(file, whole.duration, offset)
    start = whole.audio.sample_at(offset)
    audio = whole.audio.cut(start, start + whole.audio.sample_at(min(duration, 1e9)))
    return replace(whole, digest=cache.digest(whole.digest, offset, audio.duration), audio=audio, video=None)


def _too_short(file: File, seconds: float, offset: float) -> InspectorError:
    return InspectorError(
        f"{file.name}: ends at {seconds:.2f} s, before the offset of {offset:g} s. Check the offset and the "
        "duration: both are in seconds."
    )


@contextmanager
def _opened(file: File) -> Iterator[InputContainer]:
    with file.open() as stream:
        reader = _GuardedReader(stream)
        try:
            try:
                container = open_stream(cast(BinaryIO, reader), file.name)
            except (av.FFmpegError, OSError, ValueError):
                raise refusal(file, file.name) from None
            with container:
                yield container
        finally:
            if reader.failure:
                raise reader.failure


class _GuardedReader:
    """FFmpeg takes a failed read for damage, and goes on. This ends the file there, and keeps the real cause."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.tell = stream, stream.tell
        self.failure: InspectorError | None = None

    def read(self, size: int) -> bytes:
        try:
            return b"" if self.failure else self._stream.read(size)
        except InspectorError as error:
            self.failure = error
            return b""

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (OSError, ValueError):
            return -1
