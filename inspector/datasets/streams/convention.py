"""How a language model's row holds a codec's frames: its slots, streams, text and markers."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from inspector.datasets.layout.layout import BadRow, Layout
from inspector.errors import InspectorError
from inspector.tracks import on_finest_frames


@dataclass(frozen=True)
class Convention:
    """A *step* is one stored frame: an id for each slot of each stream, and any text columns."""

    stored: Layout  # its columns are those of a step, with the text columns first
    slots: tuple[int, ...] | None = None  # the codebook of each id in one stream's step
    streams: int = 1
    stream: int = 0
    semantic_last: bool = False
    skip_zero_frames: bool = False  # steps whose codes are all zero hold text, or end the audio
    skip_ids: tuple[int, ...] = ()  # separators, which may stand anywhere

    @property
    def width(self) -> int:
        """Ids of one stream in a step."""
        return (self.stored.columns - self.stored.semantic_columns) // self.streams

    @cached_property
    def strides(self) -> tuple[int, ...] | None:
        if not self.slots:
            return self.stored.strides
        counts = np.bincount(self.slots)
        return tuple((counts.max() // counts).tolist())

    @property
    def frames_a_step(self) -> int:
        return int(np.bincount(self.slots).max()) if self.slots else 1

    @property
    def text_columns(self) -> int:
        """How many text columns run beside the audio."""
        return 0 if self.skip_zero_frames else self.stored.semantic_columns

    @cached_property
    def slot_size(self) -> int | None:
        """How many ids a slot has. Unless a codec tells, it is the distance between two offsets."""
        return self.stored.codebook_size or self._spacing or None

    @property
    def shows_slots(self) -> bool:
        """Whether each slot has a range of its own, so that an id shows which slot it is for."""
        return bool(self.slot_size and self._spacing >= self.slot_size and not self.stored.semantic_columns)

    @property
    def _spacing(self) -> int:
        return int(min(np.diff(np.sort(self.stored.column_offsets)), default=0))

    @property
    def layout(self) -> Layout:
        """The layout of the frames that `frames` gives, which have nothing left to undo."""
        codebooks = max(self.slots) + 1 if self.slots else self.width
        return replace(
            self.stored,
            **dict.fromkeys(("max_frames", "pad", "start_id", "end_id", "offsets", "delays")),  # type: ignore[arg-type]
            dtype="int64",
            axes="time-major",
            columns=self.text_columns + codebooks,
            semantic_columns=self.text_columns,
            strides=self.strides,
        )

    def check(self, name: str) -> None:
        self.stored.check(name)
        ids = self.stored.columns - self.stored.semantic_columns
        if not ids or ids % self.streams:
            raise InspectorError(f"{name}: {ids} codebooks do not divide into {self.streams} streams. Correct either.")
        if self.stream >= self.streams:
            advice = f"Choose from 0 to {self.streams - 1}" if self.streams > 1 else "State its streams in a preset"
            raise InspectorError(f"{name}: has no stream {self.stream}. {advice}.")
        if self.slots and len(self.slots) != self.width:
            raise InspectorError(f"{name}: has {self.width} ids a frame, but {len(self.slots)} slots. Correct either.")
        counts = np.bincount(self.slots or [0])
        if not counts.all() or (counts.max() % counts).any():
            raise InspectorError(
                f"{name}: its codebooks have {counts.tolist()} slots. Make each count divide the largest."
            )

    def fitted(self, shape: tuple[int, ...], by_codebook: bool) -> Self:
        """The convention for a table that lacks the text columns, or the other streams, as a model's output does.

        The axis where the columns are expected is tried first, as the number of frames may happen to fit too.
        """
        stored = self.stored
        if len(shape) != 2 or 1 in shape or stored.offsets or stored.delays:
            return self
        axes = (0, 1) if by_codebook else (1, 0)
        for axis, streams, text in product(axes, (self.streams, 1), (stored.semantic_columns, 0)):
            if shape[axis] == text + streams * self.width:
                found = replace(stored, columns=shape[axis], semantic_columns=text)
                if shape[0] == shape[1]:  # only then does `oriented` need to be told
                    found = replace(found, axes="time-major" if axis else "codebook-major")
                return replace(self, streams=streams, stored=found)
        return self

    def oriented(self, values: np.ndarray, name: str) -> np.ndarray:
        """A row as flat ids, or as [steps, columns] with the text columns first."""
        columns = self.stored.columns
        if values.dtype.kind == "f" and values.size:
            raise BadRow(f"{name}: holds floats, where ids were expected. Write it again, or leave out the preset.")
        values = values.astype(np.int64)
        if values.ndim == 1 or 1 in values.shape or not values.size:
            if self.stored.axes == "time-major" and not self.semantic_last and not any(self.stored.delays or ()):
                return values.ravel()
            if values.size % columns:
                raise BadRow(f"{name}: its {values.size:,} ids are not whole frames of {columns}. Check the preset.")
            values = values.reshape((-1, columns) if self.stored.axes == "time-major" else (columns, -1))
        if columns not in values.shape:
            raise BadRow(
                f"{name}: is {list(values.shape)}, where a frame has {columns} ids. Check the preset and --columns; "
                "if it is a batch, give one generation of it."
            )
        if values.shape[1] != columns or (len(values) == columns and self.stored.axes == "codebook-major"):
            values = values.T
        return np.roll(values, self.stored.semantic_columns, axis=1) if self.semantic_last else values

    def frames(self, steps: np.ndarray) -> np.ndarray:
        """[T, K] of the chosen stream at the finest rate, from [steps, columns] without offsets."""
        first = self.stored.semantic_columns + self.stream * self.width
        codes = steps[:, first : first + self.width]
        if self.slots and self.strides:
            slots = np.array(self.slots)
            codes = on_finest_frames([codes[:, slots == k].ravel() for k in range(len(self.strides))], self.strides)
        return np.hstack([steps[:, : self.text_columns].repeat(self.frames_a_step, axis=0), codes])
