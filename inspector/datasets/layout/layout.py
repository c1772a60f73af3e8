"""How a store's numbers become tracks."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from inspector.errors import InspectorError
from inspector.settings import Axes, for_digest
from inspector.text import listed
from inspector.tracks import Embeddings, Regular, Tokens

Basis = Literal["stated", "inferred", "assumed"]  # how a number of the layout is known
Codes = Tokens | Embeddings


class BadRow(InspectorError):
    """One row cannot be read. The others may be fine."""


def column_names(columns: Sequence[int], semantic_columns: int) -> str:
    """Stored columns as the timeline names them: codebooks count from zero, after the semantic columns."""
    names = ["semantic" if semantic_columns == 1 else f"semantic {at}" for at in columns if at < semantic_columns]
    if codebooks := [at - semantic_columns for at in columns if at >= semantic_columns]:
        names.append(f"{'codebooks' if len(codebooks) > 1 else 'codebook'} {listed(codebooks, 12)}")
    return ", ".join(names)


def _if_several(strides: tuple[int, ...]) -> tuple[int, ...] | None:
    return strides if max(strides, default=1) > 1 else None


@dataclass(frozen=True)
class Layout:
    """Rows of [max_frames, columns]: the semantic columns, then a codec's codebooks.

    The defaults are the reference layout.
    """

    dtype: str = "uint16"
    max_frames: int | None = 6016  # None where each row has its own length
    columns: int = 13
    semantic_columns: int = 1
    axes: Axes = "time-major"
    pad: int | None = 2048
    start_id: int | None = None
    end_id: int | None = None
    offsets: tuple[int, ...] | None = None  # added to the ids: one for all codebooks, or one each
    delays: tuple[int, ...] | None = None  # frames that each codebook is stored late by
    frame_rate: float = 25.0
    codebook_size: int | None = None
    semantic_size: int | None = None
    semantic_labels: tuple[str, ...] | None = None
    strides: tuple[int, ...] | None = None  # frames that each codebook repeats an id for, if their rates differ

    def __repr__(self) -> str:
        """Digests are made of this, so a later field is left out while it is None."""
        return f"Layout({', '.join(f'{key}={value!r}' for key, value in for_digest(asdict(self)).items())})"

    @property
    def row_size(self) -> int:
        """Values in a row of fixed size."""
        return (self.max_frames or 0) * self.columns

    @property
    def row_bytes(self) -> int:
        return self.row_size * np.dtype(self.dtype).itemsize

    @property
    def max_seconds(self) -> float:
        """The duration of a full row. Infinite where each row has its own length."""
        return (self.max_frames or math.inf) / self.frame_rate

    @property
    def shape(self) -> str:
        """The shape and type of one row, for messages."""
        frames = self.max_frames or "T"
        sides = f"{frames} × {self.columns}" if self.axes == "time-major" else f"{self.columns} × {frames}"
        return f"{sides} {self.dtype}"

    @property
    def holds_floats(self) -> bool:
        return np.dtype(self.dtype).kind == "f"

    @property
    def is_aligned(self) -> bool:
        """Whether a stored row is just its frames and then padding, with no delays or markers to undo."""
        return not any(self.delays or ()) and self.start_id is None and self.end_id is None

    @property
    def column_delays(self) -> np.ndarray:
        return self._per_column(self.delays)

    @property
    def column_offsets(self) -> np.ndarray:
        return self._per_column(self.offsets)

    @property
    def column_strides(self) -> tuple[int, ...]:
        return tuple(self._per_column(self.strides).clip(min=1).tolist())

    @property
    def vocabulary(self) -> tuple[int | None, ...]:
        semantic = self.semantic_size or len(self.semantic_labels or ()) or None
        return (semantic,) * self.semantic_columns + (self.codebook_size,) * (self.columns - self.semantic_columns)

    def column_name(self, column: int) -> str:
        return f"dimension {column}" if self.holds_floats else column_names([column], self.semantic_columns)

    def check(self, name: str) -> None:
        if self.semantic_columns > self.columns:
            raise InspectorError(
                f"{name}: cannot have {self.semantic_columns} semantic columns among {self.columns}. Correct either."
            )
        codebooks = self.columns - self.semantic_columns
        for key in ("offsets", "delays", "strides"):
            if (values := getattr(self, key)) and len(values) not in (1, codebooks, self.columns):
                raise InspectorError(f"{name}: has {codebooks} codebooks, but {len(values)} {key}. Give one for each.")
        if self.max_frames and max(self.delays or [0]) >= self.max_frames:
            raise InspectorError(f"{name}: a delay is longer than its {self.max_frames} frames. Correct the delays.")
        if self.holds_floats:
            return
        limits = np.iinfo(self.dtype)
        for key in ("pad", "start_id", "end_id"):
            value = getattr(self, key)
            if value is not None and not limits.min <= value <= limits.max:
                raise InspectorError(
                    f"{name}: the {key.replace('_', ' ')} {value} does not fit in {self.dtype}. Correct either."
                )

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        """For aligned rows [n, T, K], the number of frames before each one's trailing pad."""
        if self.pad is None or not rows.shape[1]:
            return np.full(len(rows), rows.shape[1])
        codes = self._codebooks(rows)
        real = (codes != self.pad) & ~np.isnan(codes) if self.holds_floats else codes != self.pad
        from_the_end = real[:, ::-1].reshape(len(rows), -1).argmax(axis=1) // codes.shape[2]
        return np.where(real.any(axis=(1, 2)), rows.shape[1] - from_the_end, 0)

    def frames(self, stored: np.ndarray, name: str) -> np.ndarray:
        """A row as it is stored, flat or on two axes, as [T, K] with no delays, markers or trailing pad."""
        if stored.ndim == 1 and self.axes == "time-major":
            frames = self._unflattened(stored)
        else:
            frames = stored if self.axes == "time-major" else np.atleast_2d(stored).T
        if frames.shape[1] != self.columns and frames.size:
            raise BadRow(f"{name}: is {list(stored.shape)}, where rows are {self.shape}. Check it and --axes.")
        if frames.dtype.kind == "f" and frames.size and not self.holds_floats:
            raise BadRow(f"{name}: holds floats, where the other rows hold ids. Write it again.")
        frames = frames.reshape(-1, self.columns)
        if any(self.delays or ()):
            delays = self._per_column(self.delays)
            count = max(0, len(frames) - int(delays.max()))
            frames = np.stack([frames[delay : delay + count, column] for column, delay in enumerate(delays)], axis=1)
        frames = self._between_markers(frames) if stored.ndim > 1 else frames
        return frames[: self.lengths(frames[None])[0]]

    def tracks(self, frames: np.ndarray) -> dict[str, Codes]:
        """Tokens named "semantic" and "acoustic", where the row has them; or "latents"."""
        time = Regular(Fraction(self.frame_rate).limit_denominator(10_000))
        if self.holds_floats:
            return {"latents": Embeddings(frames.astype(np.float32), time)}
        split, sizes = self.semantic_columns, self.vocabulary
        ids = frames.astype(np.int64) - self.column_offsets
        semantic, acoustic = self.column_strides[:split], self.column_strides[split:]
        tracks: dict[str, Codes] = {
            "semantic": Tokens(ids[:, :split], time, sizes[:split], self.semantic_labels, _if_several(semantic)),
            "acoustic": Tokens(ids[:, split:], time, sizes[split:], None, _if_several(acoustic)),
        }
        return {name: track for name, track in tracks.items() if track.values.shape[1]}

    def _codebooks(self, values: np.ndarray) -> np.ndarray:
        """The columns that show where a row ends. In a semantic column, the pad's value may be a real id."""
        return values[..., self.semantic_columns :] if self.semantic_columns < values.shape[-1] else values

    def _per_column(self, values: tuple[int, ...] | None) -> np.ndarray:
        columns = np.zeros(self.columns, np.int64)
        if values and len(values) == self.columns:
            columns[:] = values
        elif values:
            self._codebooks(columns)[:] = values
        return columns

    def _unflattened(self, ids: np.ndarray) -> np.ndarray:
        """[T, K] from flat ids, which may be several stretches among text tokens. An incomplete frame is dropped."""
        starts = np.flatnonzero(ids == self.start_id)
        parts = []
        for stretch in np.split(ids, starts)[1:] or [ids]:
            codes = self._between_markers(stretch[:, None])[:, 0]
            if self.pad is not None and len(codes) % self.columns:
                codes = codes[: np.flatnonzero(codes != self.pad).max(initial=-1) + 1]
            parts.append(codes[: len(codes) // self.columns * self.columns])
        return np.concatenate(parts).reshape(-1, self.columns)

    def _between_markers(self, frames: np.ndarray) -> np.ndarray:
        if self.start_id is not None:
            marked = (self._codebooks(frames) == self.start_id).any(axis=1)
            run_ends = np.flatnonzero(marked & ~np.r_[marked[1:], False][: len(marked)])
            frames = frames[run_ends[0] + 1 :] if len(run_ends) else frames
        if self.end_id is not None:
            ends = np.flatnonzero((self._codebooks(frames) == self.end_id).any(axis=1))
            frames = frames[: ends[0]] if len(ends) else frames
        return frames
