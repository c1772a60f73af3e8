"""How a column of numbers is cut into bins. The edges are round, so a filter can name them and get the same rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

MOST_VALUES = 12  # whole numbers that each get a bin of their own
SAMPLED = 100_000  # values that tell where the outliers begin
FENCE = 3  # an outlier lies this many times the usual range beyond that range
LARGEST = 1e300  # the difference of larger numbers may overflow
BLOCK = 1 << 16  # values at a time, so that the arithmetic stays in the processor's cache


@dataclass(frozen=True)
class Axis:
    """Bin i is [edges[i], edges[i + 1]), or just the value edges[i] if the axis is discrete.

    Outliers and infinities have one more bin, at either end.
    """

    edges: list[float]
    is_discrete: bool = False
    has_below: bool = False
    has_above: bool = False

    def __len__(self) -> int:
        return len(self.edges) - (not self.is_discrete) + self.has_below + self.has_above

    @property
    def hides_digits(self) -> bool:
        """Whether it shows as one value, or as a few, integers that are too long for a float to tell apart."""
        return (self.is_discrete or len(self) <= 2) and max(map(abs, self.edges)) >= 2**53

    def bins(self, values: np.ndarray) -> np.ndarray:
        """Each value's bin, or `len(self)` for NaN."""
        found = np.empty(len(values), np.uint8)
        for first in range(0, len(values), BLOCK):
            block = values[first : first + BLOCK]
            passed = self._edges_passed(block) - (not self.has_below)
            found[first : first + BLOCK] = np.where(np.isnan(block), len(self), passed)
        return found

    def places(self, values: np.ndarray) -> np.ndarray:
        """Where to draw each value, in bins from the axis's start. It is always inside the value's own bin."""
        bins = self.bins(values)
        if self.is_discrete:
            return bins + 0.5
        inside = np.interp(values, self.edges, np.arange(len(self.edges))) + self.has_below - bins
        return bins + np.where((values < self.edges[0]) | (values >= self.edges[-1]), 0.5, inside.clip(0, 0.999))

    def _edges_passed(self, values: np.ndarray) -> np.ndarray:
        """As `np.searchsorted(edges, values, "right")`, but several times quicker."""
        edges = self.edges
        if self.is_discrete:
            return np.add.reduce([*(values >= edge for edge in edges), values > edges[-1]], dtype=np.uint8)
        step = (edges[-1] - edges[0]) / (len(edges) - 1)
        inside = np.fmin(np.fmax(values, edges[0]), edges[-1])
        nearest = ((inside - edges[0]) / step + 0.5).astype(np.intp)
        return nearest + (values >= np.take(edges, nearest))


def axis_for(values: np.ndarray, most_bins: int) -> Axis | None:
    """None if there is no number among the values."""
    finite = values[(values > -LARGEST) & (values < LARGEST)]
    if not len(finite):
        return None if np.isnan(values).all() else _with_outliers(Axis([0.0], is_discrete=True), values)
    # Repeats count once, or else a column that is nearly always 0 would have nothing but outliers.
    seen = np.unique(finite[:: len(finite) // SAMPLED + 1])
    if len(seen) <= MOST_VALUES:
        seen = np.union1d(seen, finite[~np.isin(finite, seen)])
    are_whole = bool((seen == np.floor(seen)).all())
    if len(seen) == 1 or (are_whole and len(seen) <= MOST_VALUES):
        return _with_outliers(Axis(seen.astype(float).tolist(), is_discrete=True), values)
    low, high = _usual_range(finite, seen)
    return _with_outliers(Axis(_round_edges(low, high, most_bins, are_whole)), values)


def _usual_range(finite: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of the values that are not outliers."""
    if len(seen) > MOST_VALUES // 2:
        low, high = np.quantile(seen, 0.05, method="higher"), np.quantile(seen, 0.95, method="lower")
        reach = FENCE * (float(high) - float(low))
        if finite.min() < low - reach or finite.max() > high + reach:
            finite = finite[(finite >= low - reach) & (finite <= high + reach)]
    return float(finite.min()), float(finite.max())


def _with_outliers(axis: Axis, values: np.ndarray) -> Axis:
    least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
    has_above = greatest > axis.edges[-1] if axis.is_discrete else greatest >= axis.edges[-1]
    return replace(axis, has_below=bool(least < axis.edges[0]), has_above=bool(has_above))


def _round_edges(low: float, high: float, most_bins: int, are_whole: bool) -> list[float]:
    """Bin edges that cover the range, in steps of 1, 2 or 5 times a power of ten."""
    least = max((high - low) / (most_bins - 1), abs(high) * 1e-11, abs(low) * 1e-11, 1 if are_whole else 1e-300)
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    edges = [float(f"{step * at:.14g}") for at in range(math.floor(low / step) - 1, math.floor(high / step) + 3)]
    return edges[np.searchsorted(edges, low, "right") - 1 : np.searchsorted(edges, high, "right") + 1]
