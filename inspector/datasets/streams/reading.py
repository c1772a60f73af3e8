"""Read a generation's frames, and say what is wrong with it in the numbers that its user has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.row import Fault, OnInvalid
from inspector.datasets.streams.convention import Convention
from inspector.datasets.streams.resync import MISSING, Gap, resync
from inspector.text import counted

MOST_FAULTS = 50  # of one kind in one stretch; a row with more is probably of another layout
MOST_STRETCHES = 10_000
NOT_AUDIO = -1  # in place of a slot


@dataclass(frozen=True, eq=False)
class Reading:
    frames: np.ndarray  # [T, K] without offsets. A wrong or missing id is outside the vocabulary.
    faults: tuple[Fault, ...]  # in order of time
    text: tuple[int | str, ...]  # the ids and words outside the audio


def read_generation(
    values: np.ndarray, convention: Convention, name: str, on_invalid: OnInvalid, words: Mapping[int, str]
) -> Reading:
    values = convention.oriented(values, name)
    if values.ndim == 2:
        return _read_table(values, convention, name)
    if np.count_nonzero(_is_id(values, convention.stored.start_id)) > MOST_STRETCHES:
        raise BadRow(f"{name}: has its start id over {MOST_STRETCHES:,} times. Check that id, or split the row.")
    return _FlatRow(values, convention, on_invalid, words).read()


def _fault(convention: Convention, kind: str, step: int, place: str, what: str) -> Fault:
    frame = int(step) * convention.frames_a_step
    at = frame / convention.stored.frame_rate
    return Fault(kind, frame, at, f"{place}, at {at:.1f} s: {what}")


def _read_table(stored: np.ndarray, convention: Convention, name: str) -> Reading:
    layout = replace(convention.stored, axes="time-major")
    split = layout.semantic_columns
    steps = layout.frames(stored, name)
    if layout.pad is not None and len(steps):  # a delay pattern may begin with a frame of nothing but pad
        steps = steps[(steps[:, split:] != layout.pad).any(axis=1).argmax() :]
    text = []
    if convention.skip_zero_frames:
        is_audio = steps[:, split:].any(axis=1)
        text = [each for each in steps[~is_audio, :split].ravel().tolist() if each]
        steps = steps[is_audio]
    faults = list(out_of_range(steps, convention))
    if layout.end_id is not None and not (stored[:, split:] == layout.end_id).any():
        what = f"the end id {layout.end_id} never came; the row was cut off"
        faults.append(_fault(convention, "unfinished", len(steps), f"frame {len(steps):,}", what))
    return Reading(convention.frames(steps - layout.column_offsets), tuple(faults), tuple(text))


def out_of_range(steps: np.ndarray, convention: Convention) -> Iterator[Fault]:
    """One fault for each run of steps in which the chosen stream has an id that the codec lacks."""
    size = convention.stored.codebook_size
    if size is None:
        return
    first = convention.stored.semantic_columns + convention.stream * convention.width
    lows = convention.stored.column_offsets[first : first + convention.width]
    codes = steps[:, first : first + convention.width]
    outside = (codes < lows) | (codes >= lows + size)
    for start, stop in _runs(outside.any(axis=1))[:MOST_FAULTS]:
        column = int(outside[start].argmax())
        low = lows[column]
        what = f"codebook {column} holds {codes[start, column]}, which is out of range ({low}–{low + size - 1})"
        if stop - start > 1:
            what += f"; {stop - start:,} frames in a row have such ids"
        yield _fault(convention, "out-of-range", start, f"frame {start:,}", what)


def _is_id(ids: np.ndarray, marker: int | None) -> np.ndarray:
    """NumPy would compare with None one Python object at a time."""
    return np.zeros(len(ids), bool) if marker is None else ids == marker


def _runs(mask: np.ndarray) -> np.ndarray:
    """[n, 2] where each run of true values starts and stops."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


class _FlatRow:
    """Ids in one list: text, and stretches of audio between markers."""

    def __init__(
        self, ids: np.ndarray, convention: Convention, on_invalid: OnInvalid, words: Mapping[int, str]
    ) -> None:
        self._ids = ids
        self._convention = convention
        self._on_invalid = on_invalid
        self._words = words
        self._layout = layout = convention.stored
        self._columns = layout.columns
        self._lows = layout.column_offsets
        self._has_text_below = bool(self._lows.min() > 0)  # so an id shows whether it is text
        self._size = convention.slot_size
        self._shows_slots = convention.shows_slots
        self._slots = self._slot_of_each()
        self._is_pad = _is_id(ids, layout.pad)
        self._faults: list[Fault] = []

    def read(self) -> Reading:
        parts = [np.zeros((0, self._columns), np.int64)]
        is_text = np.ones(len(self._ids), bool)
        steps = 0
        for start, stop, has_ended in self._stretches():
            is_text[start:stop] = False
            positions = np.arange(start, stop)
            positions = positions[~np.isin(self._ids[start:stop], self._convention.skip_ids)]
            codes = self._read_stretch(positions, has_ended, steps)
            early_ends = np.flatnonzero(_is_id(self._ids[positions], self._layout.end_id))
            if self._on_invalid == "stop" and len(early_ends):  # unless asked, nothing after an end id is played
                codes = codes[: early_ends[0] // self._columns]
            parts.append(codes)
            steps += len(parts[-1])
        is_text &= (self._slots == NOT_AUDIO) & ~self._is_pad
        text = [self._words.get(at, int(self._ids[at])) for at in np.flatnonzero(is_text).tolist()]
        faults = sorted(self._faults, key=lambda fault: fault.frame)
        return Reading(self._convention.frames(np.concatenate(parts)), tuple(faults), tuple(text))

    def _slot_of_each(self) -> np.ndarray:
        """The slot whose range each id lies in. It is 0 for all audio if the ranges do not tell slots apart."""
        ids, layout = self._ids, self._layout
        order = np.argsort(self._lows, kind="stable")
        below = np.searchsorted(self._lows[order], ids, "right") - 1
        is_audio = below >= 0
        if self._size and not layout.semantic_columns:
            is_audio &= ids < self._lows[order][below] + self._size
        is_audio &= ~np.isin(ids, [each for each in (layout.start_id, layout.end_id) if each is not None])
        return np.where(is_audio, order[below] if self._shows_slots else 0, NOT_AUDIO)

    def _stretches(self) -> Iterator[tuple[int, int, bool]]:
        """Where each stretch of audio starts and stops, and whether the end id closes it."""
        ids, layout = self._ids, self._layout
        is_audio = self._slots != NOT_AUDIO
        # Ids that are text when they come before or after the audio.
        is_outer = ~is_audio if self._has_text_below else np.isin(np.arange(len(ids)), list(self._words))
        is_start = _is_id(ids, layout.start_id)
        if self._has_text_below and layout.end_id is not None:
            is_start[1:] &= ~is_audio[:-1]  # in the midst of audio, it is a stray
        starts = (np.flatnonzero(is_start) + 1).tolist()
        if not starts:
            starts = [int(np.argmin(is_outer))] if not is_outer.all() else []
        for start, limit in zip(starts, [*(each - 1 for each in starts[1:]), len(ids)], strict=False):
            ends = start + np.flatnonzero(_is_id(ids[start:limit], layout.end_id))
            last = start + int(np.flatnonzero(~is_outer[start:limit] & ~self._is_pad[start:limit]).max(initial=-1))
            if self._has_text_below:
                ends = ends[ends > last]  # one that more audio follows is a stray
            if len(ends):
                yield start, int(ends[0]), True
            elif last >= start or limit == len(ids):
                stop = last + 1
                if layout.pad is not None and stop < limit and is_audio[stop]:  # the pad is also a real id
                    stop = min(limit, stop + (start - stop) % self._columns)
                yield start, stop, False

    def _read_stretch(self, positions: np.ndarray, has_ended: bool, first_step: int) -> np.ndarray:
        """[steps, columns] without offsets. Notes the stretch's faults."""
        columns = self._columns
        is_stray = self._slots[positions] == NOT_AUDIO
        audio = positions[~is_stray]
        if self._shows_slots:
            places, length, gaps = resync(self._slots[audio], columns)
        elif columns > 1 and not len(positions) % columns and len(audio) % columns:  # strays took the place of codes
            places, length, gaps = np.flatnonzero(~is_stray), len(positions), []
        else:
            places, length, gaps = np.arange(len(audio)), len(audio), []

        def step_of(position: int) -> int:
            if self._on_invalid != "resync":
                return first_step + int(np.searchsorted(positions, position)) // columns
            before = places[: np.searchsorted(audio, position)].max(initial=-1)
            return first_step + (int(before) + 1) // columns

        strays = [(int(positions[start]), int(stop - start)) for start, stop in _runs(is_stray)[:MOST_FAULTS]]
        for position, count in strays:
            self._note("stray", step_of(position), position, self._describe_stray(position, count))
        for gap in gaps[:MOST_FAULTS]:
            position = int(audio[gap.start])
            after = int(audio[gap.start - 1]) + 1 if gap.start else int(positions[0])
            if (after, gap.missing) not in strays:  # which stand in the place of the missing ids
                self._note("slip", step_of(position), position, self._describe_slip(gap, position))

        if self._on_invalid == "resync":
            codes = np.full(length, MISSING, np.int64)
            kept = places >= 0
            codes[places[kept]] = self._ids[audio[kept]] - self._lows[places[kept] % columns]
        else:
            codes = self._ids[positions] - self._lows[np.arange(len(positions)) % columns]
            codes[is_stray] = MISSING
        steps = len(codes) // columns
        if what := self._describe_end(length % columns, has_ended):
            end = int(positions[-1]) + 1 if len(positions) else len(self._ids)
            self._note("unfinished", first_step + steps, end, what)
        return codes[: steps * columns].reshape(steps, columns)

    def _note(self, kind: str, step: int, position: int, what: str) -> None:
        self._faults.append(_fault(self._convention, kind, step, f"id {position}", what))

    def _describe_stray(self, position: int, count: int) -> str:
        value = int(self._ids[position])
        markers = {self._layout.pad: "pad", self._layout.start_id: "start id", self._layout.end_id: "end id"}
        if position in self._words:
            what = f"the text {self._words[position][:40]!r} stands among the audio"
        elif value in markers:
            what = f"the {markers[value]} {value} stands among the audio"
        else:
            highest = f"{self._lows.max() + self._size - 1}" if self._size else ""
            what = f"{value} is not an audio id ({self._lows.min()}–{highest})"
        return what + (f"; {count:,} such ids come in a row" if count > 1 else "")

    def _describe_slip(self, gap: Gap, position: int) -> str:
        change = abs(gap.missing)
        verdict = "one id is" if change == 1 else f"{change} ids are"
        if gap.missing:
            verdict += " missing" if gap.missing > 0 else " extra"
        else:
            verdict = f"{self._ids[position]} is in the wrong slot"
        if self._slots[position] == gap.expected:
            return f"the slots lose their order; {verdict}"
        return f"slot {gap.expected} was expected and slot {self._slots[position]} came; {verdict}"

    def _describe_end(self, spare: int, has_ended: bool) -> str | None:
        faults = []
        if self._layout.end_id is not None and not has_ended:
            faults.append(f"the end id {self._layout.end_id} never came")
        if spare:
            faults.append(f"the last frame has only {spare} of its {counted(self._columns, 'id')}")
        return ", and ".join(faults) or None
