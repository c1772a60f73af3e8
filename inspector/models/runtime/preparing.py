"""Open a clip and bring its sound to the models' formats, on a thread or in another process."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.media.audio import Audio, AudioBuffer
from inspector.media.clip import Clip
from inspector.models.runtime.cores import THREADS, Scratch
from inspector.models.runtime.read_ahead import on_threads
from inspector.models.windows import AudioInput, PreparedClip

BLOCK_SECONDS = 60  # resampled at once. Rounding depends on it, so threads and processes use the same

Made = TypeVar("Made")
Opened = Clip | InspectorError
Opener = Callable[[Job], Opened]  # it returns a fault of the file, and raises one of the machine


def or_its_fault(work: Callable[..., Made], *arguments: Any) -> Made | InspectorError:
    try:
        return work(*arguments)
    except InspectorError as error:
        return InspectorError(str(error))  # a new one, with no traceback to keep the decoded audio alive


def prepared(opener: Opener, formats: Sequence[AudioInput], job: Job, scratch: Scratch | None = None) -> Opened:
    """With no formats, the clip stays whole. With `scratch`, the result can be sent to another process."""
    clip = opener(job)
    if isinstance(clip, InspectorError) or not formats:
        return clip
    sounds = {}
    if clip.audio is not None:
        with _on_this_machine(clip):
            sounds = {each: _kept(each.prepare(clip), scratch, job) for each in formats}
    return PreparedClip.of(clip, sounds)


def prepared_to_send(
    openers: Sequence[Opener], formats: Sequence[AudioInput], scratch: Scratch, downloads: bool
) -> list[Opened]:
    def prepare(opener: Opener) -> Opened:
        return prepared(opener, formats, UNWATCHED, scratch)

    return list(on_threads(prepare, openers, THREADS) if downloads else map(prepare, openers))


def received(clip: Opened) -> Opened:
    if not isinstance(clip, PreparedClip):
        return clip
    with _on_this_machine(clip):
        return replace(clip, sounds={key: it.taken() for key, it in clip.sounds.items() if isinstance(it, _Sent)})


def _kept(audio: Audio, scratch: Scratch | None, job: Job) -> Audio:
    is_small = audio.num_samples * audio.channels * 4 <= AudioBuffer.IN_MEMORY_BYTES
    if scratch:
        return _Sent(audio, scratch.small if is_small else scratch.large, is_small)
    if is_small:
        blocks = list(audio.blocks(BLOCK_SECONDS))
        return _InMemory(audio.sample_rate, blocks[0] if len(blocks) == 1 else np.hstack(blocks))
    buffer = AudioBuffer(audio.sample_rate, audio.channels)
    for block in audio.blocks(BLOCK_SECONDS):
        job.step("Resampling")
        buffer.write(buffer.num_samples, block)
    return buffer


class _InMemory(Audio):
    def __init__(self, sample_rate: int, samples: np.ndarray) -> None:
        super().__init__(sample_rate, *samples.shape)
        self._samples = samples

    def _read(self, start: int, stop: int) -> np.ndarray:
        return self._samples[:, start:stop]


class _Sent(Audio):
    """Samples [N, C] in a file. One process writes it, and another takes it."""

    def __init__(self, audio: Audio, folder: Path, is_small: bool) -> None:
        super().__init__(audio.sample_rate, audio.channels, audio.num_samples)
        handle, self._path = tempfile.mkstemp(dir=folder)
        self._is_small = is_small
        with os.fdopen(handle, "wb") as file:
            for block in audio.blocks(BLOCK_SECONDS):
                file.write(np.ascontiguousarray(block.T).data)

    def taken(self) -> Audio:
        """The file loses its name. A small one moves into memory, as only so many files can be open."""
        self._file, self._lock = Path(self._path).open("rb"), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        Path(self._path).unlink()
        return _InMemory(self.sample_rate, self._read(0, self.num_samples)) if self._is_small else self

    def _read(self, start: int, stop: int) -> np.ndarray:
        with self._lock:
            self._file.seek(start * self.channels * 4)
            data = self._file.read((stop - start) * self.channels * 4)
        return np.frombuffer(data, np.float32).reshape(-1, self.channels).T


@contextmanager
def _on_this_machine(clip: Clip) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError) as error:
        raise InspectorError(
            f"{clip.name}: cannot be resampled on this machine ({cause(error)}). Free some space and memory, or point "
            "INSPECTOR_CACHE and TMPDIR at other folders."
        ) from None
