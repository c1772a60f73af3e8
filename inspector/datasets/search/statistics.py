"""What a selection holds: how its values are spread, and how many of its rows are bad."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inspector.analysis.proportions import Estimate, estimate_rate
from inspector.datasets.review.database import Verdict
from inspector.datasets.review.review import VERDICTS
from inspector.datasets.search.columns import Column
from inspector.datasets.search.selection import EveryRow, Selection
from inspector.storage.locations import redacted

MOST_BINS = 24
MOST_LABELS = 200


@dataclass(frozen=True)
class Histogram:
    counts: list[int]
    rest: int  # rows with no value, or a rare one
    edges: list[float] | None = None  # of numbers: bin i is [edges[i], edges[i + 1])
    labels: list[str] | None = None  # of anything else, the commonest first


@dataclass(frozen=True)
class VerdictCounts:
    counts: dict[Verdict, int]
    bad_rate: Estimate | None = None  # of a random sample, among the rows that are good or bad
    covers: int = 0  # rows that the estimate is about: those of the groups with a verdict


def histogram(column: Column, selection: Selection) -> Histogram:
    rows = slice(None) if isinstance(selection.rows, range) else selection.rows
    numbers = column.numbers()
    if numbers is None:
        labels, codes = column.categories(MOST_LABELS)
        counts = np.bincount(codes[rows] + 1, minlength=len(labels) + 1)[1:]
        top = [at for at in np.argsort(-counts, kind="stable")[:8] if counts[at]]
        return Histogram(
            counts[top].tolist(), len(selection) - int(counts[top].sum()), labels=[redacted(labels[at]) for at in top]
        )
    numbers = numbers[rows]
    numbers = numbers[np.abs(numbers) < 1e300]
    if not len(numbers):
        return Histogram([], len(selection), labels=[])
    edges = _round_edges(float(numbers.min()), float(numbers.max()))
    return Histogram(np.histogram(numbers, edges)[0].tolist(), len(selection) - len(numbers), edges=edges)


def count_verdicts(verdicts: Mapping[int, Verdict], selection: Selection) -> VerdictCounts:
    if isinstance(selection, EveryRow) or isinstance(selection.rows, range):
        return VerdictCounts(dict.fromkeys(VERDICTS, 0) | Counter(verdicts.values()))
    judged = np.flatnonzero(np.isin(selection.rows, list(verdicts)))
    said = np.array([verdicts[int(selection.rows[at])] for at in judged.tolist()], np.str_)
    counts = {verdict: int((said == verdict).sum()) for verdict in VERDICTS}
    if selection.groups is None or selection.group_sizes is None or not counts["good"] + counts["bad"]:
        return VerdictCounts(counts)
    groups, sizes = selection.groups[judged], selection.group_sizes
    bad = np.bincount(groups[said == "bad"], minlength=len(sizes))
    trials = np.bincount(groups[said != "unsure"], minlength=len(sizes))
    seen = trials > 0
    return VerdictCounts(counts, estimate_rate(bad[seen], trials[seen], sizes[seen]), int(sizes[seen].sum()))


def _round_edges(low: float, high: float) -> list[float]:
    """Bin edges that cover the range, in steps of 1, 2 or 5 times a power of ten."""
    least = max(high - low, abs(high) * 1e-6) / (MOST_BINS - 1) if high > low else max(1, abs(high) * 1e-6)
    unit = 10.0 ** math.floor(math.log10(max(least, 1e-300)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    edges = [float(f"{step * at:.12g}") for at in range(math.floor(low / step) - 1, math.floor(high / step) + 3)]
    return edges[np.searchsorted(edges, low, "right") - 1 : np.searchsorted(edges, high, "right") + 1]
