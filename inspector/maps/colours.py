"""Turns each point's value into a colour code of one byte, with a legend."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inspector.datasets.metadata.records import as_shown

MOST_CATEGORIES = 20
FEW_NUMBERS = 12  # so few different whole numbers are taken for labels, such as digits
OTHER, MISSING = 254, 255  # codes; those below are categories, or steps along a scale


@dataclass(frozen=True, eq=False)
class Colouring:
    codes: np.ndarray  # uint8 [N]
    categories: list[str] | None = None
    limits: tuple[float, float] | None = None  # of a scale


def colouring(values: Sequence[Any], are_labels: bool = False) -> Colouring:
    """Numbers get a scale, unless they are whole and either few or labels. Otherwise the commonest get a colour."""
    numbers = np.array([_number(value) for value in values])
    known = np.isfinite(numbers)
    others = (values[index] for index in np.flatnonzero(~known).tolist())
    only_numbers = all(value in (None, "") or isinstance(value, float) for value in others)
    distinct = np.unique(numbers[known])
    has_fractions = (distinct % 1).any()
    is_scale = len(distinct) > 1 if has_fractions else len(distinct) > FEW_NUMBERS and not are_labels
    if only_numbers and is_scale:
        low, high = float(distinct[0]), float(distinct[-1])
        # Halved first, so that a difference of huge numbers cannot overflow.
        steps = (np.where(known, numbers, low) / 2 - low / 2) / (high / 2 - low / 2) * (OTHER - 1)
        return Colouring(np.where(known, steps.round(), MISSING).astype(np.uint8), limits=(low, high))
    texts = [None if value in (None, "") else as_shown(value) for value in values]
    commonest = [text for text, _ in Counter(filter(None, texts)).most_common(MOST_CATEGORIES)]
    return categorical(texts, sorted(commonest, key=lambda text: (np.nan_to_num(_number(text), nan=math.inf), text)))


def categorical(values: Sequence[str | None], categories: Sequence[str]) -> Colouring:
    codes: dict[str | None, int] = {None: MISSING, **{text: code for code, text in enumerate(categories)}}
    return Colouring(np.array([codes.get(value, OTHER) for value in values], np.uint8), list(categories))


def by_finding(rows: np.ndarray, findings: Mapping[str, Sequence[Sequence[int]]]) -> Colouring:
    """`findings` holds inclusive [first, last] rows by kind. A row with several takes the first. `rows` ascend."""
    codes = np.full(len(rows), MISSING, np.uint8)
    for code, ranges in reversed(list(enumerate(findings.values()))):
        for first, last in ranges:
            codes[np.searchsorted(rows, first) : np.searchsorted(rows, last, side="right")] = code
    return Colouring(codes, list(findings))


def _number(value: Any) -> float:
    """NaN if it is not a number. Text is parsed, as a CSV file holds its numbers so."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
