"""A precision below float32 is compared with float32 before it is used, as it can fail without any error."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from inspector.errors import InspectorError
from inspector.media.clip import Clip, open_clip
from inspector.settings import ASSETS, FloatType
from inspector.tracks import Embeddings, Tokens, Track

TRIAL_SECONDS = 4
# Below these a result is nonsense. They are far below what a working precision gives.
LEAST_EQUAL_IDS = 0.5  # in the first codebook; each later one inherits the differences of those before it
LEAST_CORRELATION = 0.9

Tracks = Mapping[str, Track]


@dataclass(frozen=True)
class Agreement:
    """How near a model's tracks of the trial clip are to those that it gives in float32."""

    dtype: FloatType
    device: str
    equal_ids: dict[str, list[float]]  # by track, the share in each codebook
    correlation: dict[str, float]  # by track of embeddings

    @property
    def is_sound(self) -> bool:
        ids_hold = all(shares[0] >= LEAST_EQUAL_IDS for shares in self.equal_ids.values())
        return ids_hold and all(value >= LEAST_CORRELATION for value in self.correlation.values())

    def record(self) -> dict[str, Any]:
        """For `made_by`."""
        return {"version": 1, **asdict(self)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{field.name: record[field.name] for field in fields(cls)})

    def __str__(self) -> str:
        figures = []
        for name, shares in self.equal_ids.items():
            first = f" ({shares[0]:.1%} in the first codebook)" if len(shares) > 1 else ""
            figures.append(f"{np.mean(shares):.1%} of {name} are equal{first}")
        figures += [f"{name} correlate {value:.4f}" for name, value in self.correlation.items()]
        return f"{self.dtype} against float32 on a trial clip: {', '.join(figures) or 'nothing to compare'}"


def trial_clip(with_pictures: bool) -> Clip:
    """Real speech, as a model's ids for noise are often all the same."""
    clip = open_clip(str(ASSETS / "examples" / "speech.flac"))
    assert clip.audio
    video = open_clip(str(ASSETS / "examples" / "video.mp4")).video if with_pictures else None
    video = video and replace(video, times=video.times[:2], duration=1.0)
    return Clip("a trial clip", "", clip.audio.between(0, TRIAL_SECONDS), video)


def checked_agreement(name: str, dtype: FloatType, device: str, run: Callable[[FloatType], Tracks]) -> Agreement:
    """`run` gives the trial clip's tracks in a precision. Raises if they are nonsense in `dtype`."""
    kind = device.partition(":")[0]
    exact = run("float32")
    agreement = _compared(exact, run(dtype), dtype, kind)
    # A plug-in that samples does not agree with itself, whatever the precision.
    if not agreement.is_sound and _compared(exact, run("float32"), dtype, kind).is_sound:
        raise InspectorError(
            f"{name}: gives nonsense in {dtype} on {device} ({agreement}). Use --precision float32, or another device."
        )
    return agreement


def error_db(exact: np.ndarray, other: np.ndarray) -> float:
    """The power of the difference, relative to that of `exact`. It is infinite if `other` is not finite."""
    error, signal = (float(np.square(each, dtype=np.float64).sum()) for each in (other - exact, exact))
    if error == 0:
        return -math.inf
    return 10 * math.log10(error / signal) if signal and math.isfinite(error) else math.inf


def _compared(exact: Tracks, other: Tracks, dtype: FloatType, device: str) -> Agreement:
    equal_ids, correlation = {}, {}
    for name, track in exact.items():
        if isinstance(track, Tokens) and len(track):
            equal_ids[name] = (track.values == other[name].values).mean(axis=0).round(4).tolist()
        elif isinstance(track, Embeddings):
            correlation[name] = round(_correlation(track.values.ravel(), other[name].values.ravel()), 4)
    return Agreement(dtype, device, equal_ids, correlation)


def _correlation(exact: np.ndarray, other: np.ndarray) -> float:
    if not (exact.std() and other.std()):
        return float(np.allclose(exact, other, rtol=0.01))
    return float(np.corrcoef(exact, other)[0, 1])
