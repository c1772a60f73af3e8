"""Changes to a selection of tokens. Each gives a new track, and leaves the old one as it was."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from inspector.errors import InspectorError
from inspector.text import counted, listed
from inspector.tracks import Tokens

MOST_TEXT_IDS = 200_000

Action = Literal["repeat", "delete", "shuffle", "randomise", "retype"]


@dataclass(frozen=True)
class Cells:
    """Frames [first, stop) of some codebooks of a track."""

    tokens: Tokens
    first: int
    stop: int
    codebooks: tuple[int, ...]

    @property
    def is_full_height(self) -> bool:
        """Only then may an edit change the length. Otherwise the codebooks would fall out of step."""
        return len(self.codebooks) == self.tokens.values.shape[1]

    @property
    def values(self) -> np.ndarray:
        return self.tokens.values[self.first : self.stop, self.codebooks]

    @property
    def strides(self) -> list[int]:
        """For each codebook, the frames that one id lasts."""
        return [self.tokens.strides[codebook] if self.tokens.strides else 1 for codebook in self.codebooks]

    def describe(self) -> str:
        times = self.tokens.times
        span = f"{times[self.first, 0]:.2f}–{times[self.stop - 1, 1]:.2f} s"
        if self.is_full_height:
            return span
        return f"codebook{'s' if len(self.codebooks) > 1 else ''} {listed(self.codebooks, 12)} in {span}"

    def replaced_by(self, values: np.ndarray) -> Tokens:
        whole = self.tokens.values.astype(np.int64)
        if self.is_full_height:
            return replace(self.tokens, values=np.concatenate([whole[: self.first], values, whole[self.stop :]]))
        whole[self.first : self.stop, self.codebooks] = values
        return replace(self.tokens, values=whole)


def select(tokens: Tokens, start: float, end: float, codebooks: list[int]) -> Cells:
    """The frames that overlap these seconds, widened to whole ids of the slowest codebook."""
    columns = tokens.values.shape[1]
    if not codebooks or not set(codebooks) <= set(range(columns)):
        raise InspectorError(f"Choose at least one codebook, from 0 to {columns - 1}.")
    starts, ends = tokens.times.T
    first, stop = int((ends <= start + 1e-6).sum()), int((starts < end - 1e-6).sum())
    if first >= stop:
        raise InspectorError(f"The selection holds no tokens, as they end at {tokens.end:.2f} s. Select earlier.")
    period = tokens.period
    first, stop = first - first % period, min(stop + -stop % period, len(tokens))
    return Cells(tokens, first, stop, tuple(sorted(set(codebooks))))


def apply(action: Action, cells: Cells, text: str, random: np.random.Generator) -> tuple[Tokens, str]:
    """The new track, and a phrase that says what was done."""
    if action == "repeat":
        return _repeated(cells), f"repeated {cells.describe()}"
    if action == "delete":
        return _deleted(cells), f"deleted {cells.describe()}"
    if action == "shuffle":
        return _shuffled(cells, random), f"shuffled {cells.describe()}"
    if action == "randomise":
        return _randomised(cells, random), f"randomised {cells.describe()}"
    return _retyped(cells, text), f"retyped {cells.describe()}"


def as_text(cells: Cells) -> str:
    """A line for each codebook, with its ids at their own rate."""
    if cells.values.size > MOST_TEXT_IDS:
        raise InspectorError(f"The selection has {cells.values.size:,} ids. Select at most {MOST_TEXT_IDS:,}.")
    lines = [ids[::stride].tolist() for ids, stride in zip(cells.values.T, cells.strides, strict=True)]
    # Padding keeps the ids of one frame under each other.
    width = max(len(str(cells.values.min())), len(str(cells.values.max()))) + 1
    finest = min(cells.strides)
    padded = [
        "".join(str(each).ljust(width * stride // finest) for each in ids)
        for ids, stride in zip(lines, cells.strides, strict=True)
    ]
    return "\n".join(line.rstrip() for line in padded)


def _repeated(cells: Cells) -> Tokens:
    """The copy is inserted. If only some codebooks are chosen, it overwrites what follows in those."""
    if cells.is_full_height:
        whole_ids = _with_whole_ids(cells)
        return cells.replaced_by(np.concatenate([whole_ids, cells.values]))
    stop = min(2 * cells.stop - cells.first, len(cells.tokens))
    if stop == cells.stop:
        raise InspectorError("No frame follows the selection. Select an earlier part, or choose all the codebooks.")
    return replace(cells, first=cells.stop, stop=stop).replaced_by(cells.values[: stop - cells.stop])


def _deleted(cells: Cells) -> Tokens:
    """The frames are cut out. If only some codebooks are chosen, each holds its commonest id, and so says nothing."""
    if cells.is_full_height:
        return cells.replaced_by(cells.values[:0])
    counts = [np.unique_counts(cells.tokens.values[:, codebook]) for codebook in cells.codebooks]
    return cells.replaced_by(np.array([[each.values[each.counts.argmax()] for each in counts]]))


def _shuffled(cells: Cells, random: np.random.Generator) -> Tokens:
    """The ids of one frame stay together."""
    values, period = cells.values, math.lcm(*cells.strides)
    whole = len(values) // period * period
    values[:whole] = random.permutation(values[:whole].reshape(-1, period, values.shape[1])).reshape(whole, -1)
    return cells.replaced_by(values)


def _randomised(cells: Cells, random: np.random.Generator) -> Tokens:
    frames, columns = cells.stop - cells.first, []
    for codebook, stride in zip(cells.codebooks, cells.strides, strict=True):
        size = cells.tokens.vocabulary[codebook] or max(1, cells.tokens.values[:, codebook].max() + 1)
        columns.append(random.integers(size, size=math.ceil(frames / stride)).repeat(stride)[:frames])
    return cells.replaced_by(np.stack(columns, axis=1))


def _retyped(cells: Cells, text: str) -> Tokens:
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) != len(cells.codebooks):
        raise InspectorError(
            f"The text has {counted(len(lines), 'line')} for {counted(len(cells.codebooks), 'codebook')}. "
            "Give each codebook one line."
        )
    columns = [_ids_in(line, codebook) for line, codebook in zip(lines, cells.codebooks, strict=True)]
    frames = cells.stop - cells.first
    wanted = [math.ceil(frames / stride) for stride in cells.strides]
    reason = "A codebook can change its length only together with all the others."
    if cells.is_full_height and list(map(len, columns)) != wanted:
        slowest = int(np.argmax(cells.strides))
        frames = len(columns[slowest]) * cells.strides[slowest]
        wanted = [math.ceil(frames / stride) for stride in cells.strides]
        reason = f"It must last as long as codebook {slowest}."
    for codebook, ids, count in zip(cells.codebooks, columns, wanted, strict=True):
        if len(ids) != count:
            raise InspectorError(f"Codebook {codebook} has {counted(len(ids), 'id')}, and needs {count:,}. {reason}")
    repeated = [ids.repeat(stride)[:frames] for ids, stride in zip(columns, cells.strides, strict=True)]
    return cells.replaced_by(np.stack(repeated, axis=1))


def _ids_in(line: str, codebook: int) -> np.ndarray:
    words = re.findall(r"[^\s,\[\]]+", line)
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,9}", word):
            raise InspectorError(f"Codebook {codebook} has “{word[:30]}”, which is not an id. Type whole numbers.")
    return np.array(words, np.int64)


def _with_whole_ids(cells: Cells) -> np.ndarray:
    """A track may end inside a slow id. Its last frame is then held, so that what follows starts on time."""
    return np.pad(cells.values, [(0, -len(cells.values) % cells.tokens.period), (0, 0)], mode="edge")
