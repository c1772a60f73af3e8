"""The stores of generations: token text, and any other store seen through a convention."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from inspector.datasets.layout.inference import REFERENCE, Guesses
from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats.lines import text_up_to
from inspector.datasets.stores.base import ROWS_SAMPLED, Store
from inspector.datasets.stores.fixed import RawStore
from inspector.datasets.streams.convention import Convention
from inspector.datasets.streams.presets import has_staircase, preset_with_tokens, suggest_preset
from inspector.datasets.streams.reading import read_generation
from inspector.datasets.streams.token_text import TokenText, as_ids, has_token_strings, looks_like_tokens, parse_tokens
from inspector.datasets.streams.words import labels_of
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.limits import Limit
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import shown

STANDARD_INPUT = "-"
TOKEN_TEXT = "token text"
# With any of these, a store's rows are read through a Convention.
STREAM_SETTINGS = (
    *("preset", "slots", "streams", "stream", "semantic_last", "skip_zero_frames", "skip_ids", "token_names"),
    "tokenizer",
)


class TokenTextStore(Store):
    """One row, from a file of text, from standard input or from memory. It is always read through a StreamStore."""

    kind = TOKEN_TEXT

    def __init__(self, content: object, name: str, stated: NamedDataset, files: Sequence[File] = ()) -> None:
        self.files = files
        self.name = name
        self.is_remote = False
        self.rows = 1
        self.suggestion = None
        if isinstance(content, str):
            self.text = parse_tokens(content, name, stated.token_names, _stated_columns(stated))
            self.suggestion = preset_with_tokens(content) if has_token_strings(content) else None
        else:
            self.text = TokenText(as_ids(content, name))
        self.version = cache.digest(self.text.ids.shape, hashlib.sha256(self.text.ids.tobytes()).hexdigest())
        self.layout, self.basis = replace(REFERENCE, dtype="int64", max_frames=None), {}

    @classmethod
    def recognizes(cls, file: File) -> bool:
        if b"\0\0" in file.read(0, 64):  # spares reading a memmap as text
            return False
        with suppress(InspectorError):
            return looks_like_tokens(text_up_to(file, 1 << 16))
        return False

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Self:
        return cls(text_up_to(files[0], _past_the_limit()), shown(stated.path), stated, files[:1])

    @classmethod
    def from_standard_input(cls, stated: NamedDataset) -> Self:
        if sys.stdin is None or sys.stdin.isatty():
            raise InspectorError("Standard input: nothing is piped in. Pipe token text in, or name its file.")
        try:
            return cls(sys.stdin.read(_past_the_limit()), "Standard input", stated)
        except UnicodeError:
            raise InspectorError("Standard input: is not text. Name the file instead.") from None

    def read(self, row: int) -> np.ndarray:
        return self.text.ids


class StreamStore(Store):
    """Its layout describes one stream's frames, with the offsets, delays, markers and text already taken off."""

    def __init__(self, inner: Store, stated: NamedDataset, job: Job) -> None:
        self.inner = inner
        for shared in ("kind", "files", "name", "is_remote", "is_sequential", "rows", "manifest", "spare_bytes"):
            setattr(self, shared, getattr(inner, shared))
        first = first_row(inner)
        known = _settle(stated, first)
        if stated.tokenizer and known.values["semantic_columns"] and not stated.skip_zero_frames:
            known.settle("semantic_labels", (labels_of(stated.tokenizer), "inferred"))
        self.convention = Convention(
            known.layout(self.name),
            stated.slots,
            stated.streams or 1,
            stated.stream or 0,
            bool(stated.semantic_last),
            bool(stated.skip_zero_frames),
            stated.skip_ids or (),
        ).fitted(first.shape, (stated.axes if stated.preset else known.values["axes"]) == "codebook-major")
        self.convention.check(self.name)
        self.layout, self.basis = self.convention.layout, known.basis
        self.version = cache.digest(inner.version, self.convention)
        self.warnings = (*inner.warnings, *self._warnings(first, stated))
        self.doubt = inner.doubt if isinstance(inner, RawStore) else None  # the convention settles any other shape

    @property
    def words(self) -> Mapping[int, str]:
        return self.inner.text.words if isinstance(self.inner, TokenTextStore) else {}

    def row_name(self, row: int) -> str:
        return self.name if self.rows == 1 else self.inner.row_name(row)

    def read(self, row: int) -> np.ndarray:
        return self.inner.read(row)

    def frames(self, row: int) -> np.ndarray:
        return read_generation(self.read(row), self.convention, self.row_name(row), "stop", self.words).frames

    def _warnings(self, first: np.ndarray, stated: NamedDataset) -> list[str]:
        warnings = []
        convention, stored = self.convention, self.convention.stored
        if convention.streams > 1 and stated.stream is None:
            warnings.append(f"{self.name}: has {convention.streams} streams, and this is 0. Choose with --stream.")
        filler = stored.pad if stored.start_id is None else stored.start_id
        delays = stored.delays or ()
        if not (stated.preset and len(set(delays)) > 1 and first.size and filler is not None):
            return warnings
        with suppress(BadRow):
            if not has_staircase(convention.oriented(first, self.name), delays, filler):
                warnings.append(
                    f"{self.name}: does not begin with the staircase of {filler} that its delays would leave. If "
                    "they are undone already, give --delays 0."
                )
        return warnings


def _past_the_limit() -> int:
    """Characters to read: so many that a text which was cut off is refused."""
    return int(Limit.TOKEN_TEXT.most * 1e6) + 16


def _stated_columns(stated: NamedDataset) -> int | None:
    """Ids in a stored frame, if anything stated shows it."""
    ids = len(stated.slots or ()) * (stated.streams or 1) or Guesses(stated).codebooks
    return stated.columns or (ids and ids + (stated.semantic_columns or 0))


def first_row(store: Store) -> np.ndarray:
    """The first of the first few rows that can be read, as it is stored."""
    for row in filter(store.has_row, range(ROWS_SAMPLED)):
        with suppress(BadRow):
            if (values := store.read(row)).size:
                return values
    return np.zeros(0, np.int64)


def suggestion_for(store: Store) -> str | None:
    inner = store.inner if isinstance(store, StreamStore) else store
    by_name = inner.suggestion if isinstance(inner, TokenTextStore) else None
    return by_name or suggest_preset(first_row(inner))


def as_stored(stated: NamedDataset) -> NamedDataset:
    """What to tell the store inside a StreamStore, which only has to find each row's numbers."""
    unsaid: dict[str, Any] = dict.fromkeys(("offsets", "delays", "strides", "start_id", "end_id", "codebook_size"))
    unsaid |= dict.fromkeys(("semantic_size", "semantic_labels")) | {"semantic_columns": 0}
    if stated.offsets:
        unsaid["columns"] = 1
    elif stated.path.endswith(".npy"):  # its header has the shape
        unsaid |= {"columns": None, "axes": None}
    return stated.model_copy(update=unsaid)


def _settle(stated: NamedDataset, first: np.ndarray) -> Guesses:
    """Fills in what is not stated from the first row. Nothing is guessed from the ids, which may be broken."""
    known = Guesses(stated.model_copy(update={"dtype": None, "max_frames": None}))
    for key, value in {"dtype": "int64", "max_frames": None, "pad": None}.items():
        known.settle(key, (value, "inferred"))
    is_table = first.ndim == 2 and 1 not in first.shape
    text = stated.semantic_columns or 0
    if stated_columns := _stated_columns(stated):
        known.settle("columns", (stated_columns, "inferred"))
    if is_table and stated.axes:
        known.settle("columns", (first.shape[1 if stated.axes == "time-major" else 0], "inferred"))
    columns = known.settle("columns", (min(first.shape) if is_table else (stated.streams or 1) + text, "assumed"))
    by_codebook = is_table and first.shape[1] != columns
    known.settle("axes", ("codebook-major" if by_codebook else "time-major", "assumed"))
    is_reference = columns == REFERENCE.columns and not (stated.preset or stated.slots or known.codebooks == columns)
    known.settle("semantic_columns", (REFERENCE.semantic_columns if is_reference else 0, "assumed"))
    return known
