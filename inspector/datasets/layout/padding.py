"""Find the padding in a stream of ids whose shape is unknown. Where it ends, rows end."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

WIDEST_HOLE = 8  # semantic columns, which interrupt the pad in every frame
SHORTEST_STRETCH = 8  # values; a shorter run can occur by chance
QUORUM = 0.7  # the share of edges that must agree, as a real id that equals the pad moves some of them


@dataclass(frozen=True, eq=False)
class Padding:
    value: int
    starts: np.ndarray  # where each stretch begins
    ends: np.ndarray  # where each ends, unless it runs to the end of the stream
    holes: tuple[int, int] | None  # period and width of other values within the stretches

    @property
    def evidence(self) -> float:
        """How unlikely it is, in bits, that the ends share their divisor by chance."""
        return len(self.ends) * math.log2(common_divisor(self.ends) or 1)


def find_padding(ids: np.ndarray, stated: int | None) -> Padding | None:
    candidates = [stated] if stated is not None else _commonest(ids)
    found = [padding for value in candidates if (padding := _stretches(ids, value))]
    if stated is None:  # silence repeats an id too, but its ends are not multiples of a row's size
        found = [it for it in found if not len(it.ends) or common_divisor(it.ends) > 2 * WIDEST_HOLE]
    # Prefer any other value to zero, which more often fills rows that were never written.
    return max(found, key=lambda padding: (padding.value != 0, padding.evidence), default=None)


def common_divisor(positions: np.ndarray, quorum: float = QUORUM) -> int:
    """The largest number that divides most of them; 0 if there are none."""
    some = positions[:40].tolist()
    candidates = {*some, *(math.gcd(a, b) for a, b in combinations(some, 2)), math.gcd(*some)} - {0}
    return max((each for each in candidates if np.mean(positions % each == 0) >= quorum), default=min(len(some), 1))


def _commonest(ids: np.ndarray) -> list[int]:
    """The values that most often repeat one or two places later."""
    repeated = ids[2:][(ids[2:] == ids[1:-1]) | (ids[2:] == ids[:-2])]
    values, counts = np.unique(repeated[:: len(repeated) // 200_000 + 1], return_counts=True)
    return values[np.argsort(-counts)[:4]].tolist()


def _stretches(ids: np.ndarray, value: int) -> Padding | None:
    edges = np.flatnonzero(np.diff(ids == value, prepend=False, append=False))
    run_starts, run_ends = edges[::2], edges[1::2]
    if not len(run_starts):
        return None
    gaps = run_starts[1:] - run_ends[:-1]
    first = np.flatnonzero(np.r_[True, gaps > WIDEST_HOLE])
    last = np.r_[first[1:], len(run_starts)] - 1
    starts, ends = run_starts[first], run_ends[last]
    filled = np.add.reduceat(run_ends - run_starts, first)
    real = (filled >= SHORTEST_STRETCH) & (filled >= (ends - starts) / 2)
    if not real.any():
        return None
    inner = (gaps <= WIDEST_HOLE) & np.repeat(real, last - first + 1)[1:]
    holes = None
    if inner.sum() > max(2 * real.sum(), filled[real].sum() / 512):
        holes = int(np.median(np.diff(run_starts)[inner])), int(np.median(gaps[inner]))
    return Padding(value, starts[real], ends[real & (ends < len(ids) - WIDEST_HOLE)], holes)
