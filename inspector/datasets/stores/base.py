"""What every store is: numbered rows of numbers, and a layout that says what they mean."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from inspector.datasets.layout.inference import Guesses, semantic_columns
from inspector.datasets.layout.layout import BadRow, Basis, Layout
from inspector.datasets.metadata.records import Manifest, fold
from inspector.datasets.stores.hints import Hints
from inspector.datasets.stores.packed import Packed
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import LayoutOptions, NamedDataset
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import shown
from inspector.text import listed

CODES_FIELDS = (
    *("codes", "code", "tokens", "audio_codes", "audio_tokens", "speech_token", "speech_tokens", "codes_list"),
    *("unit", "units", "fine_prompt", "atoks", "stoks", "latents", "embeddings", "labels", "input_ids"),
)
ROWS_SAMPLED = 16
LARGE_BYTES = 1 << 30
USUAL_WIDTHS = (80, 96, 128, 192, 256, 384, 512, 768, 1024, 1280, 1536, 2048)  # of features
RAGGED = "its lists differ in length. Pad its codebooks to one length."


class Store(ABC):
    """A new kind defines `kind`, `recognizes`, `__init__` and `read`, and is listed in `registry.STORES`."""

    kind: str  # what users are told that it is
    suffixes: tuple[str, ...] = ()  # a file that ends so is a whole store
    shared_suffixes: tuple[str, ...] = ()  # a file that ends so may also be a shard, one clip or metadata
    shard_name: re.Pattern[str] | None = None  # which files of a folder may be shards, if this kind has them
    is_sequential = False  # whether rows are read through one cursor, so that threads would slow each other

    rows: int
    layout: Layout
    basis: dict[str, Basis]
    manifest: Manifest | None = None  # the rows' own fields, if they have any
    warnings: tuple[str, ...] = ()
    other_arrays: Sequence[str] = ()  # that its rows have beside their codes, which are not read
    doubt: str | None = None  # a warning that its bytes also fit other shapes, for `settled_by` to remove
    spare_bytes: int | None = None  # after the last whole row, if it is one file with rows of a fixed size

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        """A subclass then sets `rows`, and usually calls `infer_from_rows` to set `layout` and `basis`."""
        self.files = files  # watched for changes
        self.name = shown(stated.path)
        self.is_remote = files[0].is_remote
        self.version = cache.digest([file.version for file in files])  # saved audits are filed under it

    @classmethod
    def recognizes(cls, file: File) -> bool:
        """Whether a file that the user named is of this kind."""
        return False

    @classmethod
    def holds_codes(cls, file: File) -> bool:
        """The same for a file that was only found. A kind that can be mistaken for metadata is stricter here."""
        return cls.recognizes(file)

    @classmethod
    def recognizes_folder(cls, locations: Collection[str], stated: NamedDataset) -> bool:
        """Whether a folder with these files is one store, for `open_folder`. Shards need only `shard_name`."""
        return False

    @classmethod
    def alone_among(cls, locations: Collection[str]) -> list[str]:
        """The files of a folder that are each a whole store, although their suffix does not say so."""
        return []

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> "Store":
        """Opens one file, or all the shards of a folder."""
        return cls(files, stated, job)

    @classmethod
    def open_folder(cls, files: Mapping[str, object], stated: NamedDataset, job: Job) -> "Store":
        """`files` maps each location in the folder to a stamp that changes with its content."""
        return cls.open([File(location) for location in files], stated, job)

    @abstractmethod
    def read(self, row: int) -> np.ndarray:
        """The row as it is stored: flat, or on two axes. Raises BadRow if only this row is damaged."""

    def packed(self, first: int, stop: int) -> Iterator[Packed]:
        """These rows in blocks, for the audit. A kind that can read many rows at once overrides this."""
        yield Packed.irregular(stop - first)

    def seams(self) -> np.ndarray | None:
        """The rows at which a pass can start without reading earlier ones. None if it can start anywhere."""
        return None

    def settled_by(self, hints: Hints) -> "Store":
        """The store in the shape that its metadata picks, if its bytes fit several."""
        return self

    def without_doubt(self) -> Self:
        store = copy.copy(self)
        store.doubt = None
        return store

    def count(self, job: Job) -> int:
        """`rows`, with progress if it has to wait for them."""
        return self.rows

    @property
    def first_rows(self) -> int | None:
        """How many rows are known so far, while the rest are not counted yet. None once `rows` need not wait."""
        return None

    def has_row(self, row: int) -> bool:
        """Unlike `rows`, this need not wait until every shard is counted."""
        return 0 <= row < self.rows

    @property
    def is_large(self) -> bool:
        """Whether reading all of it costs so much that the user has to ask for that."""
        return self.is_remote or sum(file.size for file in self.files) > LARGE_BYTES

    def row_name(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def frames(self, row: int) -> np.ndarray:
        return self.layout.frames(self.read(row), self.row_name(row))

    def lengths(self, job: Job) -> np.ndarray:
        """The number of frames in each row: 0 for a row that cannot be read."""
        lengths = np.zeros(self.rows, np.int32)
        for row in range(self.rows):
            job.step("Measuring rows", row / self.rows)
            with suppress(BadRow):
                lengths[row] = len(self.frames(row))
        return lengths

    def choose_codes(self, names: Collection[str], stated: LayoutOptions, where: str) -> str:
        chosen = choose_field(names, stated, where)
        self.other_arrays = [name for name in names if name != chosen]
        return chosen

    def infer_from_rows(self, stated: NamedDataset) -> None:
        """Sets the layout of a store whose rows keep their own length."""
        if not self.has_row(0):
            raise InspectorError(f"{self.name}: has no rows. Write or copy it again.")
        samples = []
        faults = []
        for row in filter(self.has_row, range(ROWS_SAMPLED)):
            try:
                samples.append(self.read(row))
            except BadRow as fault:
                faults.append(fault)
        if not samples:
            raise faults[0]
        known = Guesses(stated.model_copy(update={"dtype": None, "max_frames": None}))
        if stated.made_by:  # its writer would have stated a pad
            known.settle("pad", (None, "inferred"))
        _settle_rows([each for each in samples if each.size] or samples, known)
        self.layout = known.layout(self.name)
        self.basis = known.basis


def choose_field(names: Collection[str], stated: LayoutOptions, where: str) -> str:
    """Which of the arrays that a row has holds its codes."""
    by_fold = {fold(name): name for name in names}
    for wanted in [stated.codes_field] if stated.codes_field else CODES_FIELDS:
        if fold(wanted) in by_fold:
            return wanted if wanted in names else by_fold[fold(wanted)]
    if not names:
        raise BadRow(f"{where}: holds no list of numbers. If it is metadata, give it with --meta, and name its store.")
    if len(names) > 1 or stated.codes_field:
        raise BadRow(f"{where}: has the arrays {listed(names, 12)}. Name one of them with --codes-field.")
    return next(iter(names))


def as_row(values: Any, where: str) -> np.ndarray:
    """Numbers on one or two axes, without the leading axes that a batch of one leaves."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise BadRow(f"{where}: {RAGGED}") from None
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        found = f"{array.dtype} {list(array.shape)}"
        raise BadRow(
            f"{where}: holds {found}, not one clip's codes. Save them on two axes; or name it alone, if it is a store."
        )
    return array


def _settle_rows(samples: list[np.ndarray], known: Guesses) -> None:
    dtype = np.result_type(*samples).newbyteorder("=")
    known.settle("dtype", (dtype.name, "inferred"))
    known.settle("max_frames", (None, "inferred"))
    shapes = np.array([each.shape for each in samples if each.ndim == 2]).reshape(-1, 2)
    if len(shapes) * 2 > len(samples):
        # Time is the axis whose size differs between rows, or else the one that is no usual width, or the longer one.
        usual = np.median(shapes, axis=0).astype(int)
        steady = (shapes == usual).mean(axis=0)
        columns = known.values.get("columns")
        one_is_steadier = steady[0] != steady[1]
        if columns in usual:
            codebook_axis = 1 if usual[1] == columns else 0
        elif dtype.kind == "f" and not one_is_steadier and usual.min() > 64 and np.isin(usual, USUAL_WIDTHS).sum() == 1:
            codebook_axis = int(np.isin(usual, USUAL_WIDTHS).argmax())
        else:
            codebook_axis = int(steady.argmax() if one_is_steadier else usual.argmin())
        basis: Basis = "inferred" if one_is_steadier else "assumed"
        axes = known.settle("axes", ("time-major" if codebook_axis == 1 else "codebook-major", basis))
        known.settle("columns", (int(usual[1 if axes == "time-major" else 0]), "inferred"))
    known.settle("axes", ("time-major", "assumed"))
    columns = known.settle("columns", (known.codebooks or 1, "assumed"))

    rows = [each.T if known.values["axes"] == "codebook-major" else each for each in samples]
    rows = [row.reshape(len(row), -1) for row in rows if row.size]
    rows = [row for row in rows if row.shape[1] == columns]
    pad = known.settle("pad", (_pad(rows), "inferred"))
    if dtype.kind == "f" or not rows:
        known.settle("semantic_columns", (0, "assumed"))
    else:
        known.settle("semantic_columns", semantic_columns(np.concatenate(rows), None, pad, known))


def _pad(rows: list[np.ndarray]) -> int | None:
    """The pad, if all rows have one length: a value that fills a row's last frames, and is unlikely to be a code."""
    if len(rows) < 2 or len({len(row) for row in rows}) > 1:
        return None
    tails = [row[-2:, row.shape[1] // 2 :] for row in rows]
    for value in {tail[-1, -1].item() for tail in tails if (tail == tail[-1, -1]).all()}:
        is_outside = value < 0 or all(row[:, -1].max() <= value for row in rows)
        if value == int(value) and (is_outside or tails[0].shape[1] > 1):
            return int(value)
    return None
