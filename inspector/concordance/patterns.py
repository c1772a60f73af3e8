"""What a concordance looks for, and where that is in a column of ids. A run is an id held for some frames."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from inspector.errors import InspectorError
from inspector.text import listed

EDGE = -(2**62)  # stands before and after each row, so that no match crosses rows
LONGEST_QUERY = 200  # characters
SPACE, BLANK, ANY = " ", "", "*"


@dataclass(frozen=True, eq=False)
class Matches:
    frames: np.ndarray  # [n, 2] the first frame of each, and the one after its last
    before: list[str]  # what comes before each, as a query would write it; empty at a row's edge
    after: list[str]


@dataclass(frozen=True)
class IdPattern:
    """Ids in consecutive frames. A match takes in the whole of the runs at its two ends, so a run counts once."""

    ids: tuple[int, ...]

    def find(self, column: np.ndarray) -> Matches:
        """`column` begins and ends with an EDGE."""
        ids, frames = _runs(column)
        wanted = [(id_, len(list(run))) for id_, run in groupby(self.ids)]
        firsts = _starts(ids, [id_ for id_, _ in wanted])
        for step, (_, length) in enumerate(wanted):
            held = frames[firsts + step, 1] - frames[firsts + step, 0]
            firsts = firsts[held == length if 0 < step < len(wanted) - 1 else held >= length]
        lasts = firsts + len(wanted) - 1
        # A lone run's neighbours are the runs beside it. A sequence's are the frames beside it, as it would be typed.
        beside = (
            np.where((len(wanted) > 1) & (frames[at, 1] - frames[at, 0] > length), at, at + step)
            for at, step, length in ((firsts, -1, wanted[0][1]), (lasts, 1, wanted[-1][1]))
        )
        before, after = (["" if id_ == EDGE else str(id_) for id_ in ids[at].tolist()] for at in beside)
        return Matches(np.stack([frames[firsts, 0], frames[lasts, 1]], axis=1), before, after)


@dataclass(frozen=True)
class TextPattern:
    """Labels as CTC spells them: repeats merged, and blanks dropped."""

    ids: tuple[int, ...]
    labels: tuple[str, ...]
    starts_word: bool
    ends_word: bool

    def find(self, column: np.ndarray) -> Matches:
        """`column` begins and ends with an EDGE."""
        ids, frames = self._spelled(column)
        gaps = self._holds(ids, SPACE) | (ids == EDGE)
        firsts = _starts(ids, self.ids)
        lasts = firsts + len(self.ids) - 1
        whole = (gaps[firsts - 1] | (not self.starts_word)) & (gaps[lasts + 1] | (not self.ends_word))
        firsts, lasts = firsts[whole], lasts[whole]
        before = [self._beside(ids, gaps, first, -1, self.starts_word) for first in firsts.tolist()]
        after = [self._beside(ids, gaps, last, 1, self.ends_word) for last in lasts.tolist()]
        return Matches(np.stack([frames[firsts, 0], frames[lasts, 1]], axis=1), before, after)

    def _spelled(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ids, frames = _runs(column)
        written = ~self._holds(ids, BLANK)
        ids, frames = ids[written], frames[written]
        spaces = self._holds(ids, SPACE)
        single = ~(spaces & np.roll(spaces, 1))
        return ids[single], frames[single]

    def _holds(self, ids: np.ndarray, label: str) -> np.ndarray:
        return np.isin(ids, [id_ for id_, each in enumerate(self.labels) if each == label])

    def _beside(self, ids: np.ndarray, gaps: np.ndarray, at: int, step: int, is_word: bool) -> str:
        """The next word in that direction, or else the next label."""
        first = at + step * (2 if is_word and ids[at + step] != EDGE else 1)
        stop = first if is_word or ids[first] == EDGE else first + step
        while is_word and not gaps[stop]:
            stop += step
        found = ids[sorted(range(first, stop, step))].tolist()
        return "".join(self.labels[id_] if 0 <= id_ < len(self.labels) else f"<{id_}>" for id_ in found)


Pattern = IdPattern | TextPattern


def parse_pattern(query: str, labels: Sequence[str] | None, vocabulary: int | None) -> Pattern:
    """Numbers are ids. Anything else is spelled with the labels: whole words, but for a `*` at either end."""
    query = " ".join(query.split())
    example = "an id such as 1432, several such as 1432 88"
    if labels:
        example += ", or a word"
    if not query or len(query) > LONGEST_QUERY:
        raise InspectorError(f"The search is {'too long' if query else 'empty'}. Type {example}.")
    if re.fullmatch(r"-?[0-9]{1,18}([ ,]+-?[0-9]{1,18})*", query):
        return IdPattern(tuple(int(part) for part in re.split("[ ,]+", query)))
    if not labels:
        ids = f" from 0 to {vocabulary - 1}" if vocabulary else ""
        raise InspectorError(f"{query}: these tokens have no labels, only ids{ids}. Type {example}.")
    has_words = SPACE in labels
    ids_spelled = _spell(query.strip(ANY), labels)
    if not ids_spelled:
        raise InspectorError(f"{query}: has no letters. Type {example}.")
    return TextPattern(ids_spelled, tuple(labels), has_words and query[0] != ANY, has_words and query[-1] != ANY)


def _spell(text: str, labels: Sequence[str]) -> tuple[int, ...]:
    """Takes the longest label that fits, in this letter case if there is one. Spaces are skipped unless a label."""
    by_length = sorted(filter(None, labels), key=len, reverse=True)
    ids, rest = [], text
    while rest:
        if SPACE not in labels and rest[0].isspace():
            rest = rest[1:]
            continue
        fits = [label for label in by_length if rest[: len(label)].lower() == label.lower()]
        if not fits:
            known = listed(sorted(filter(str.strip, labels)), 40)
            raise InspectorError(f"{text}: no token stands for {rest[0]!r}. Use the labels {known}.")
        label = rest[: len(fits[0])] if rest[: len(fits[0])] in fits else fits[0]
        ids.append(labels.index(label))
        rest = rest[len(label) :]
    return tuple(ids)


def _runs(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each run's id [n], and its first and stop frames [n, 2]."""
    edges = np.r_[0, np.flatnonzero(column[1:] != column[:-1]) + 1, len(column)]
    return column[edges[:-1]], np.stack([edges[:-1], edges[1:]], axis=1)


def _starts(ids: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
    """Where `wanted` begins in `ids`. The final EDGE matches nothing, so no index passes the end."""
    firsts = np.flatnonzero(ids == wanted[0])
    for step, id_ in enumerate(wanted[1:], 1):
        firsts = firsts[ids[firsts + step] == id_]
    return firsts
