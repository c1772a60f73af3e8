"""Work out a headerless store's layout from its bytes. What the user states always wins."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector.datasets.layout.layout import Basis, Layout
from inspector.datasets.layout.padding import Padding, common_divisor, find_padding
from inspector.datasets.layout.shapes import MOST_COLUMNS, Shape, fitting_shapes, line_size, period_of
from inspector.errors import InspectorError
from inspector.settings import LayoutOptions

Guess = tuple[Any, Basis]

REFERENCE = Layout()
ENOUGH_ROWS = 4  # with fewer padded rows, their common divisor is not trusted
SHAPE_KEYS = ("max_frames", "columns", "axes")


@dataclass(frozen=True)
class StoreSample:
    """The start of a store."""

    name: str
    size: int  # of the whole store, in bytes
    read: Callable[[int], bytes]
    steps: Sequence[int]  # bytes to read; a later step only if the one before has too few padded rows

    def values(self, dtype: np.dtype, size: int) -> np.ndarray:
        data = self.read(size)
        return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


class Guesses:
    """A layout's values so far, each with its basis. The first value for a key is kept, so a stated one wins."""

    def __init__(self, stated: LayoutOptions) -> None:
        self.values = {key: value for key, value in stated if value is not None and hasattr(REFERENCE, key)}
        self.basis: dict[str, Basis] = dict.fromkeys(self.values, "stated")
        self.shapes: list[Shape] = []  # that fit a headerless store's bytes, the chosen one first
        self.other_dtype: str | None = None  # that fits them too

    def settle(self, key: str, guess: Guess) -> Any:
        self.basis.setdefault(key, guess[1])
        return self.values.setdefault(key, guess[0])

    @property
    def codebooks(self) -> int | None:
        """The number of codebooks, if offsets, delays or strides are stated for each."""
        count = max(len(self.values.get(key, ())) for key in ("offsets", "delays", "strides"))
        return count if count > 1 else None

    def layout(self, name: str) -> Layout:
        self.settle("frame_rate", (REFERENCE.frame_rate, "assumed"))
        pad = self.values.get("pad") or 0
        if pad >= 64 and pad.bit_count() == 1 and "offsets" not in self.values:
            self.settle("codebook_size", (pad, "assumed"))  # by convention, the pad is the first id after it
        layout = replace(REFERENCE, **self.values)
        layout.check(name)
        return layout


def infer_layout(sample: StoreSample, known: Guesses) -> Layout:
    name, given = sample.name, known.values
    if "dtype" not in given:
        known.settle("dtype", _dtype(sample.values(np.dtype(np.uint16), sample.steps[0]), given.get("pad")))
    dtype = np.dtype(given["dtype"])
    if dtype.kind == "f":
        if "columns" not in given:
            raise InspectorError(f"{name}: holds {dtype} values, and nothing shows their shape. Give --columns.")
        known.settle("pad", (0, "assumed"))
        known.settle("semantic_columns", (0, "assumed"))

    total = sample.size // dtype.itemsize
    shape_is_known = {"max_frames", "columns"} <= given.keys()
    for size in sample.steps:
        ids = sample.values(dtype, size)
        padding = find_padding(ids, given.get("pad"))
        if len(ids) == total or (padding and len(padding.ends) >= ENOUGH_ROWS) or (shape_is_known and "pad" in given):
            break

    if known.basis["dtype"] != "stated" and not shape_is_known:
        _note_other_dtype(padding, known)
    as_stored, stored_padding = ids, padding
    if shape := _by_codebook(ids, padding, known, name):
        known.settle("axes", ("codebook-major", "inferred"))
        frames = known.settle("max_frames", (shape[0], "inferred"))
        columns = known.settle("columns", (shape[1], "inferred"))
        ids = ids[: len(ids) // (frames * columns) * frames * columns].reshape(-1, columns, frames).mT.ravel()
        padding = find_padding(ids, padding.value if padding else given.get("pad"))
    known.settle("axes", ("time-major", "inferred" if padding and len(padding.ends) >= ENOUGH_ROWS else "assumed"))

    max_frames, columns = given.get("max_frames"), given.get("columns")
    if not (max_frames and columns):
        row_size, basis = _row_size(ids, padding, total, name, max_frames, columns)
        columns = columns or known.settle("columns", _columns(ids, padding, row_size, basis, max_frames, name))
        if max_frames is None and row_size % columns:
            raise InspectorError(
                f"{name}: its rows hold {row_size:,} values, which {columns} columns do not divide. Correct "
                "--columns, or give --max-frames too."
            )
        known.settle("max_frames", (row_size // columns, "assumed" if known.basis["columns"] == "assumed" else basis))

    if stored_padding and not shape_is_known:
        _note_other_shapes(as_stored, stored_padding, total, known)
    if dtype.kind != "f":
        frames = ids[: len(ids) // columns * columns].reshape(-1, columns)
        pad = known.settle("pad", (padding.value, "inferred") if padding else (_unused_id(frames), "assumed"))
        known.settle("semantic_columns", semantic_columns(frames, padding, pad, known))
    return known.layout(name)


def contradictions(sample: StoreSample, used: Layout, basis: dict[str, Basis]) -> Iterator[str]:
    """A warning for each stated value that differs from what the bytes alone suggest."""
    stated = [key for key in ("max_frames", "columns", "pad", "axes") if basis[key] == "stated"]
    if basis["dtype"] == "stated" and used.holds_floats:
        found, _ = _dtype(sample.values(np.dtype(np.uint16), sample.steps[0]), None)
        if used.dtype not in (found, "float64"):
            yield f"{sample.name}: dtype is given as {used.dtype}, but the bytes suggest {found}. Check it."
    if not stated or not used.is_aligned:
        return
    known = Guesses(LayoutOptions.model_validate({"dtype": used.dtype}))
    with suppress(InspectorError):
        free = infer_layout(replace(sample, steps=sample.steps[:1]), known)
        for key in stated:
            ours, theirs = getattr(free, key), getattr(used, key)
            fitting = {getattr(shape, key, ours) for shape in known.shapes}
            is_clear = known.basis[key] == known.basis["max_frames"] == "inferred" or len(known.shapes) > 1
            if is_clear and ours != theirs and theirs not in fitting:
                what = key.replace("_", " ")
                yield f"{sample.name}: {what} is given as {theirs}, but the bytes suggest {ours}. Check it."


def _by_codebook(ids: np.ndarray, padding: Padding | None, known: Guesses, name: str) -> tuple[int, int] | None:
    """Frames and columns, if a row is stored a codebook at a time: then each length comes several times in a row."""
    axes, frames, columns = (known.values.get(key) for key in ("axes", "max_frames", "columns"))
    line = line_size(padding.ends) if padding and len(padding.ends) >= ENOUGH_ROWS else 0
    if axes == "time-major" or columns == 1:
        return None
    if frames and columns:
        return (frames, columns) if axes or line == frames else None
    if padding and line > 1 and not padding.holes:
        real = ids[: len(ids) // line * line].reshape(-1, line) != padding.value
        lengths = np.where(real.any(axis=1), line - real[:, ::-1].argmax(axis=1), 0)
        changes = np.flatnonzero((lengths[:-1] < line) & (lengths[:-1] != lengths[1:])) + 1
        group = columns or common_divisor(changes)
        # Weigh the two orders, in bits. In time-major rows, every length would be a multiple of the frame's size.
        frame = math.gcd(line, *lengths.tolist())
        as_rows = math.log2(math.gcd(frame, columns or frame))
        grouped = group > 1 and np.mean(np.r_[changes, 0] % group == 0) > 0.7
        if grouped and (axes or (math.log2(group) > as_rows and len(changes) * math.log2(group) >= 6)):
            return frames or line, group
    if axes:
        raise InspectorError(f"{name}: its padding does not show its shape. Give --max-frames and --columns.")
    return None


def _note_other_shapes(ids: np.ndarray, padding: Padding, total: int, known: Guesses) -> None:
    """Lists the shapes that fit, the chosen one first. A value on which they differ is only assumed."""
    given = known.values
    is_by_time = given["axes"] == "time-major"
    line = given["max_frames"] * (given["columns"] if is_by_time else 1)
    stated = [key for key in SHAPE_KEYS if known.basis[key] == "stated"]
    shapes = [
        shape
        for shape in fitting_shapes(ids, padding, line, total)
        if all(getattr(shape, key) == given[key] for key in stated)
    ]
    chosen = [shape for shape in shapes if all(getattr(shape, key) == given[key] for key in SHAPE_KEYS)]
    others = [shape for shape in shapes if shape not in chosen]
    if chosen and not is_by_time and len(set(chosen[0].lengths)) >= ENOUGH_ROWS:
        # Each length comes once for each codebook. Nothing else makes that, unless every clip is stored so often.
        others = [it for it in others if it.axes == "time-major" and it.columns > 1]
        others = [it for it in others if len(set(chosen[0].lengths)) * math.log2(it.columns) >= 6]
    known.shapes = [*(chosen or [Shape(given["max_frames"], given["columns"], given["axes"], ())]), *others]
    for key in SHAPE_KEYS:
        if key not in stated and any(getattr(shape, key) != given[key] for shape in others):
            known.basis[key] = "assumed"
        elif key not in stated and chosen and len(padding.ends) >= ENOUGH_ROWS:
            known.basis[key] = "inferred"


def _note_other_dtype(padding: Padding | None, known: Guesses) -> None:
    dtype = known.values["dtype"]
    if dtype == "int32" and known.basis["dtype"] == "assumed":
        known.other_dtype = "uint16"
    elif dtype == "uint16" and padding and padding.value % 0x0101 == 0 and 0 < padding.value < 0xFFFF:
        known.basis["dtype"], known.other_dtype = "assumed", "uint8"  # the pad's two bytes are equal


def _wide_type(words: np.ndarray) -> Guess | None:
    """Ids are small, so a wide type's high 16-bit words are nearly empty, or at least far less varied."""
    words = words[: 1 << 22]
    words = words[: len(words) // 4 * 4]
    empty = (words <= 3) | (words == 0xFFFF)
    for dtype, width in (("int64", 4), ("int32", 2)):
        used = empty.reshape(-1, width)[~empty.reshape(-1, width).all(axis=1)]
        if len(used) and used[:, 1:].mean(axis=0).min() > 0.999:
            return dtype, "inferred"
    if empty.all():
        return None
    if np.isin(words.reshape(-1, 4)[:, 2:], (0, 0xFFFF)).all() and not empty[1::4].all():
        return "int64", "inferred"
    # A stretch of one word is a 16-bit pad. The two halves of a 32-bit pad differ, unless it is 0 or -1.
    is_flat = ((words[1:] == words[:-1]) & ~empty[1:]).mean() > 0.02
    pairs = words.reshape(-1, 2)[~empty.reshape(-1, 2).all(axis=1)]
    lows, highs = np.unique(pairs[:, 0]), np.unique(pairs[:, 1])
    is_narrow = len(highs) <= 64 and len(lows) > 4 * len(highs)
    has_overflowed = lows[-1] > 0xF000 and highs[-1] < 0x8000
    return ("int32", "assumed") if (is_narrow or has_overflowed) and not is_flat else None


def _dtype(words: np.ndarray, pad: int | None) -> Guess:
    """Latents are moderate floats of both signs."""
    for dtype in ("float32", "float16"):
        sizes = words[: len(words) // 2 * 2][: 1 << 20].view(dtype)
        sizes = sizes[(sizes != 0) & ~np.isnan(sizes)] if np.isnan(sizes).mean() < 0.001 else sizes[:0]
        if len(sizes) and 0.1 < (sizes < 0).mean() < 0.9 and ((abs(sizes) > 1e-5) & (abs(sizes) < 1e3)).mean() > 0.99:
            return dtype, "inferred"
    if wide := _wide_type(words):
        return wide
    high = words[words >= 0x8000]
    ambiguous = len(high) and high.min() == 0xFFFF  # 65535, or -1
    negative = pad < 0 if pad is not None else len(high) and 0xFF00 <= high.min() < 0xFFFF
    basis: Basis = "inferred" if words.any() and not ambiguous else "assumed"
    return ("int16" if negative else "uint16"), basis


def _row_size(
    ids: np.ndarray, padding: Padding | None, total: int, name: str, frames: int | None, columns: int | None
) -> Guess:
    ends = padding.ends if padding else np.array([], int)
    size = line_size(ends)
    usual = (frames or REFERENCE.row_size // REFERENCE.columns) * (columns or REFERENCE.columns)
    if padding and size > usual and size % usual == 0 and (padding.starts % size >= size - usual).all():
        return usual, "assumed"  # every other row is full
    if len(ends) >= ENOUGH_ROWS:
        return size, "inferred"
    if size and size % usual == 0:  # too few to rule out full rows between them
        return usual, "assumed"
    if size:
        whole = math.gcd(size, total)  # far smaller if the file was cut short
        return whole if whole * 8 >= size else size, "assumed"
    period = padding.holes[0] if padding and padding.holes else period_of(ids, None, range(1, MOST_COLUMNS + 1))
    if frames and period:
        return frames * period, "inferred"
    if total % usual == 0 or period == REFERENCE.columns:
        return usual, "assumed"
    raise InspectorError(
        f"{name}: its shape cannot be inferred, as it shows no padded rows, and its {total:,} values are not "
        f"whole rows of {REFERENCE.max_frames} × {REFERENCE.columns}. Give --max-frames and --columns."
    )


def _columns(
    ids: np.ndarray, padding: Padding | None, row_size: int, basis: Basis, frames: int | None, name: str
) -> Guess:
    if frames:
        return max(1, round(row_size / frames)), basis
    if padding and padding.holes and row_size % padding.holes[0] == 0:
        return padding.holes[0], "inferred"
    lengths = np.unique(padding.starts % row_size) if padding else np.array([], int)
    multiple = math.gcd(common_divisor(lengths[lengths > 0], quorum=0.9), row_size)
    candidates = [count for count in range(1, MOST_COLUMNS + 1) if multiple % count == 0]
    if period := period_of(ids, padding.value if padding else None, candidates):
        return period, "inferred"
    if len(lengths) >= 2 * ENOUGH_ROWS and multiple in candidates:  # a few may all be even by chance
        return multiple, "inferred"
    if REFERENCE.columns in candidates or multiple in candidates:
        return REFERENCE.columns if REFERENCE.columns in candidates else multiple, "assumed"
    raise InspectorError(
        f"{name}: its rows hold {row_size:,} values, but nothing shows how many make a frame. Give --columns."
    )


def _unused_id(frames: np.ndarray) -> int:
    if frames.shape[1] == REFERENCE.columns or not frames.any():
        return min(REFERENCE.pad or 0, np.iinfo(frames.dtype).max)
    return min(1 << int(np.quantile(frames[:, -1], 0.999)).bit_length(), np.iinfo(frames.dtype).max)


def semantic_columns(frames: np.ndarray, padding: Padding | None, pad: int | None, known: Guesses) -> Guess:
    columns = frames.shape[1]
    if known.values.keys() & {"offsets", "delays", "start_id", "end_id"}:  # these blur the columns' ranges
        codebooks = known.codebooks or (
            columns - REFERENCE.semantic_columns if columns == REFERENCE.columns else columns
        )
        return max(0, columns - codebooks), "assumed"
    if padding and padding.holes and padding.holes[0] == columns:
        return padding.holes[1], "inferred"
    if columns == REFERENCE.columns:
        return REFERENCE.semantic_columns, "assumed"
    real = frames[frames[:, -1] != pad]
    tops = np.quantile(real, 0.999, axis=0) if len(real) else np.zeros(columns)
    usual = np.sort(tops[columns // 2 :])[(columns - columns // 2) // 2]  # one codebook may be underused
    unlike_a_codebook = (tops > 1.5 * usual) | (tops < usual / 4)
    return int(unlike_a_codebook.argmin()), "assumed"
