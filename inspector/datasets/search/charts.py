"""Counts for histograms and scatters. They are made here, so a chart is as small for ten million rows as for ten."""

from dataclasses import dataclass

import numpy as np

from inspector.datasets.search.axes import Axis, axis_for
from inspector.datasets.search.columns import Column
from inspector.datasets.search.selection import Selection
from inspector.datasets.search.sorting import by_number
from inspector.storage.locations import redacted

MOST_BINS = 40
MOST_CELLS = 80  # along a scatter's side
MOST_POINTS = 3000  # a scatter of more rows is drawn as cells
MOST_BARS = 8
MOST_SERIES = 6  # rarer values share one more

# A tally has a count for each series of the selected rows, and last the count of the rows that are not selected.
Tally = list[int]


@dataclass(frozen=True)
class Histogram:
    axis: Axis | None  # None if no row has a number
    bins: list[Tally]
    missing: int  # selected rows with no value
    other: int  # selected rows whose value is no number


@dataclass(frozen=True)
class Bars:
    labels: list[str]  # the commonest first
    bars: list[Tally]
    missing: int
    other: int  # selected rows with a rarer value
    nothing: str  # the value that a filter takes for the missing ones


@dataclass(frozen=True)
class Scatter:
    axes: tuple[Axis, Axis] | None
    missing: int  # selected rows that lack one of the two numbers
    points: list[tuple[float, float, int, int]] | None = None  # x and y in bins, the series, and the row
    cells: list[tuple[int, int, int, int, int]] | None = None  # x, y, the commonest series, selected rows, all rows


class Charts:
    """Charts of a selection, perhaps `against_all` rows, and perhaps stacked by a column's commonest values."""

    def __init__(self, selection: Selection, rows: int, against_all: bool, stack: Column | None = None) -> None:
        selected = selection.mask(rows)
        self._drawn = slice(None) if against_all or len(selection) == rows else np.flatnonzero(selected)
        self._rows = rows
        self._is_selected = selected[self._drawn]
        self.labels: list[str] = []  # of the series. One more holds every other selected row
        self._series = np.zeros(len(self._is_selected), np.uint8)
        if stack:
            groups = stack.groups()
            codes = groups.codes[self._drawn]
            common = _commonest(np.bincount(codes + 1)[1:], MOST_SERIES)
            self.labels = list(map(redacted, groups.labels(common)))
            self._series = _numbered(codes, common)
        self._kinds = len(self.labels) + 2
        self._series[~self._is_selected] = self._kinds - 1
        self.totals: Tally = np.bincount(self._series, minlength=self._kinds).tolist()

    def of(self, column: Column) -> Histogram | Bars:
        numbers = column.numbers()
        if numbers is None:
            return self._bars(column)
        numbers = numbers[self._drawn]
        axis = axis_for(numbers, MOST_BINS)
        return self._bars(column) if axis and axis.hides_digits else self._histogram(column, numbers, axis)

    def scatter(self, x: np.ndarray, y: np.ndarray) -> Scatter:
        x, y = x[self._drawn], y[self._drawn]
        has_both = ~(np.isnan(x) | np.isnan(y))
        missing = int((self._is_selected & ~has_both).sum())
        across, up = axis_for(x, MOST_CELLS), axis_for(y, MOST_CELLS)
        if across is None or up is None or not has_both.any():
            return Scatter(None, missing)
        if has_both.sum() <= MOST_POINTS:
            rows = np.arange(self._rows, dtype=np.int32)[self._drawn][has_both]
            places = np.floor([across.places(x[has_both]) * 1000, up.places(y[has_both]) * 1000]) / 1000
            points = zip(*places.tolist(), self._series[has_both].tolist(), rows.tolist(), strict=True)
            return Scatter((across, up), missing, points=list(points))
        width, height = len(across) + 1, len(up) + 1  # each with the bin of NaN
        tallies = self._tallies(across.bins(x).astype(np.uint16) * height + up.bins(y), width * height)
        tallies = tallies.reshape(width, height, self._kinds)[:-1, :-1]
        filled = np.nonzero(tallies.any(axis=2))
        selected = tallies[filled][:, :-1]
        parts = (*filled, selected.argmax(axis=1), selected.sum(axis=1), tallies[filled].sum(axis=1))
        return Scatter((across, up), missing, cells=list(zip(*(part.tolist() for part in parts), strict=True)))

    def _histogram(self, column: Column, numbers: np.ndarray, axis: Axis | None) -> Histogram:
        bins = [] if axis is None else self._tallies(axis.bins(numbers), len(axis) + 1)[:-1].tolist()
        lacking = int((np.isnan(numbers) & self._is_selected).sum())
        missing = int(self._matching(column, "")[self._is_selected].sum()) if lacking else 0
        return Histogram(axis, bins, missing, lacking - missing)

    def _bars(self, column: Column) -> Bars:
        groups = column.groups()
        codes = groups.codes[self._drawn]
        missing = int((codes[self._is_selected] < 0).sum())
        if groups.overlapping is not None:
            found = [self._series[self._matching(column, label)] for label in groups.overlapping]
            tallies = np.array([np.bincount(each, minlength=self._kinds) for each in found], int)
            tallies = tallies.reshape(-1, self._kinds)
            shown = _shown(tallies[:, :-1].sum(axis=1), tallies.sum(axis=1))
            return Bars([groups.overlapping[at] for at in shown], tallies[shown].tolist(), missing, 0, groups.nothing)
        in_all = np.bincount(codes + 1, minlength=1)[1:]
        shown = _shown(np.bincount(codes[self._is_selected] + 1, minlength=len(in_all) + 1)[1:], in_all)
        tallies = self._tallies(_numbered(codes, shown), len(shown) + 1)
        labels = list(map(redacted, groups.labels(shown)))
        return Bars(labels, tallies[:-1].tolist(), missing, int(tallies[-1, :-1].sum()) - missing, groups.nothing)

    def _matching(self, column: Column, value: str) -> np.ndarray:
        return column.matching("=", [value])[self._drawn]

    def _tallies(self, bins: np.ndarray, count: int) -> np.ndarray:
        """[count, kinds]"""
        keys = np.multiply(bins, self._kinds, dtype=np.intp)
        keys += self._series
        return np.bincount(keys, minlength=count * self._kinds).reshape(count, self._kinds)


def _commonest(counts: np.ndarray, most: int) -> list[int]:
    return [at for at in by_number(counts, descending=True)[:most].tolist() if counts[at]]


def _shown(in_selection: np.ndarray, in_all: np.ndarray) -> list[int]:
    """The selection's commonest groups, in their order among all rows, so that a click does not move the bars."""
    shown = _commonest(in_selection * (in_all.max(initial=0) + 1) + in_all, MOST_BARS)
    return sorted(shown, key=lambda at: (-in_all[at], at))


def _numbered(codes: np.ndarray, listed: list[int]) -> np.ndarray:
    """Each code's place in the list, or the list's length if it is not there."""
    places = np.full(codes.max(initial=0) + 2, len(listed), np.uint8)  # the last is for the code -1
    places[listed] = range(len(listed))
    return places[codes]
