"""What a selection holds: how many of its rows are bad."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inspector.analysis.proportions import Estimate, estimate_rate
from inspector.datasets.review.database import Verdict
from inspector.datasets.review.review import VERDICTS
from inspector.datasets.search.selection import EveryRow, Selection


@dataclass(frozen=True)
class VerdictCounts:
    counts: dict[Verdict, int]
    bad_rate: Estimate | None = None  # of a random sample, among the rows that are good or bad
    covers: int = 0  # rows that the estimate is about: those of the groups with a verdict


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
