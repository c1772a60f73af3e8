"""An ABX test. The answers stay on the server until the last trial is over."""

import secrets
from typing import Literal, TypedDict

import numpy as np

from inspector.analysis.comparison import delay_in, levels_of
from inspector.analysis.loudness import gains
from inspector.analysis.proportions import chance_of_guessing
from inspector.errors import InspectorError
from inspector.media.audio import Audio, AudioBuffer
from inspector.media.channels import for_speakers

LONGEST_SECONDS = 20
DITHER = 3e-7  # -130 dBFS, new for each request: so X never has the checksum of A or B

Choice = Literal["a", "b"]
Version = Literal["a", "b", "x"]


class BlindExcerpt(TypedDict):
    start: float
    duration: float


class BlindScore(TypedDict):
    right: int
    trials: int
    p: float  # the chance of doing as well by guessing


class BlindTest:
    """Both versions are rendered beforehand, with the same rate, length, level, timing and number of channels."""

    def __init__(self, a: Audio, b: Audio, span: tuple[float, float], trials: int, rate: int) -> None:
        start = span[0]
        stop = min(span[1], start + LONGEST_SECONDS, a.duration, b.duration)
        if stop - start < 0.1:
            raise InspectorError("Less than 0.1 s of both versions is selected. Select more, or move the playhead.")
        late = delay_in(a, b, [(start, stop)])
        channels = max(for_speakers(each).channels for each in (a, b))
        excerpts = [AudioBuffer(rate, channels) for _ in (a, b)]
        for excerpt, audio, shift in zip(excerpts, (a, b), (0, late.seconds if late else 0), strict=True):
            first, length = round((start + shift) * rate), round((stop - start) * rate)
            samples = for_speakers(audio).resampled(rate).read(first, first + length)
            excerpt.write(0, np.broadcast_to(samples, (channels, length)))
        levels = gains(levels_of(excerpts), "loudness")
        self._samples = {
            name: each.read() * np.float32(gain) for name, each, gain in zip("ab", excerpts, levels, strict=True)
        }
        self._hidden = [secrets.choice("ab") for _ in range(trials)]
        self._answers: list[str] = []
        self.rate = rate
        self.excerpt = BlindExcerpt(start=start, duration=stop - start)

    def second(self, trial: int, name: Version, second: int) -> np.ndarray:
        """Float32 [C, rate] of one version."""
        self._check(trial)
        whole = self._samples[self._hidden[trial] if name == "x" else name]
        part = whole[:, second * self.rate : (second + 1) * self.rate]
        samples = np.pad(part, [(0, 0), (0, self.rate - part.shape[1])])
        return samples + np.random.default_rng().standard_normal(samples.shape, np.float32) * np.float32(DITHER)

    def answer(self, trial: int, name: Choice) -> BlindScore | None:
        """The score, after the last trial. The number of trials is fixed, or the p-value would mean nothing."""
        self._check(trial)
        if trial != len(self._answers):
            raise InspectorError(f"Trial {trial + 1} is not the one to answer. Start the test again.")
        self._answers.append(name)
        if len(self._answers) < len(self._hidden):
            return None
        right = sum(said == hidden for said, hidden in zip(self._answers, self._hidden, strict=True))
        return {"right": right, "trials": len(self._hidden), "p": chance_of_guessing(right, len(self._hidden))}

    def _check(self, trial: int) -> None:
        if trial >= len(self._hidden):
            raise InspectorError(f"The test has only {len(self._hidden)} trials. Start it again.")
