"""What changed between two tokenizations of the same clips. The result is described in docs/diff.md."""

import shutil
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import BaseModel

from inspector.audit.journal import ScanJournal
from inspector.audit.rows import kernel
from inspector.audit.rows.scan import JOURNAL_SECONDS, Block, read_blocks, rules_of
from inspector.curate.comparing import PAIR, UNREADABLE, compare_rows
from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.records import Record
from inspector.datasets.search.columns import fitted
from inspector.datasets.stores.locate import locate
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import LayoutOptions, Settings
from inspector.storage import cache
from inspector.text import counted

VERSION = 1
MOST_LISTED = 20  # rows of each list
MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing of a hash


class ListedRow(BaseModel):
    row: int
    id: str | None


class ChangedRow(BaseModel):
    id: str | None
    row_a: int
    row_b: int
    frames_a: int
    frames_b: int
    agreement: float  # a frame that only one version has counts as different


class Diff(BaseModel):
    inspector_diff: int = VERSION
    a: str
    b: str
    joined_by: str  # "id", "source" or "position"
    added: int
    removed: int
    resized: int
    changed: int
    same: int
    unreadable: int
    columns: list[int]  # of A, that were compared
    column_names: list[str]
    agreement: list[float | None]  # for each of those; None if the two share no frame
    made_by: dict[str, tuple[Any, Any]]  # what differs, by its path
    most_changed: list[ChangedRow]
    first_added: list[ListedRow]  # rows of B
    first_removed: list[ListedRow]  # rows of A
    warnings: list[str]

    @property
    def headline(self) -> str:
        counts = self.model_dump(include={"added", "removed", "resized", "changed", "unreadable"})
        if parts := [f"{count:,} {name}" for name, count in counts.items() if count]:
            return ", ".join([*parts, f"{self.same:,} the same"])
        return f"No differences in {counted(self.same, 'row')}"


def layout_for_second(location: str, flags: LayoutOptions, settings: Settings) -> LayoutOptions:
    """The flags describe A. They fill in what B does not state itself, but for its metadata."""
    own = locate(location, settings).model_dump(exclude_none=True)
    return flags.model_copy(update=dict.fromkeys(LayoutOptions.model_fields.keys() & {"meta", *own}))


def diff(a: Dataset, b: Dataset, job: Job) -> Diff:
    """Resumes an unfinished comparison of the same two, if there is one."""
    columns = _common_columns(a, b)
    job.step("Joining the rows")
    joined_by, keys_a, keys_b = _keys(a, b, job)
    _, rows_a, rows_b = np.intersect1d(_numbered(keys_a), _numbered(keys_b), return_indices=True)
    order = np.argsort(rows_a)
    rows_a, rows_b = rows_a[order], rows_b[order]
    pairs, differing = _compare(a, b, rows_a, rows_b, columns, job)

    frames_a, frames_b = pairs["frames_a"], pairs["frames_b"]
    is_read = frames_a != UNREADABLE
    is_resized = frames_a != frames_b
    is_changed = ~is_resized & (pairs["differing"] > 0)
    shared = np.minimum(frames_a, frames_b).clip(0).astype(np.int64)
    agreeing = (shared - pairs["differing"] / len(columns)) / np.maximum(frames_a, frames_b).clip(1)
    unlike = np.flatnonzero(is_resized | is_changed)
    frames = int(shared.sum())
    return Diff(
        a=a.store.name,
        b=b.store.name,
        joined_by=joined_by,
        added=len(b) - len(pairs),
        removed=len(a) - len(pairs),
        resized=int(is_resized.sum()),
        changed=int(is_changed.sum()),
        same=int(is_read.sum()) - len(unlike),
        unreadable=int((~is_read).sum()),
        columns=columns[:, 0].tolist(),
        column_names=[a.layout.column_name(column) for column in columns[:, 0].tolist()],
        agreement=[1 - count / frames if frames else None for count in differing.tolist()],
        made_by=_differences(a.stated.made_by or {}, b.stated.made_by or {}),
        most_changed=[
            ChangedRow(
                id=_label(a, int(rows_a[at])),
                row_a=int(rows_a[at]),
                row_b=int(rows_b[at]),
                frames_a=int(frames_a[at]),
                frames_b=int(frames_b[at]),
                agreement=float(agreeing[at]),
            )
            for at in unlike[np.argsort(agreeing[unlike], kind="stable")[:MOST_LISTED]]
        ],
        first_added=_first_others(b, rows_b),
        first_removed=_first_others(a, rows_a),
        warnings=list(_warnings(a, b, joined_by, keys_a, keys_b, len(columns))),
    )


def _common_columns(a: Dataset, b: Dataset) -> np.ndarray:
    """[K, 2]: the semantic columns and the codebooks that both have, by their places in each."""
    for dataset in (a, b):
        if not dataset.has_codes:
            raise InspectorError(f"{dataset.store.name}: holds only audio, and no codes to compare. Name a store.")
    first_a, first_b = a.layout.semantic_columns, b.layout.semantic_columns
    codebooks = min(a.layout.columns - first_a, b.layout.columns - first_b)
    columns = [(at, at) for at in range(min(first_a, first_b))]
    columns += [(first_a + at, first_b + at) for at in range(codebooks)]
    if not columns or a.layout.holds_floats != b.layout.holds_floats:
        raise InspectorError(
            f"{b.store.name}: has rows of {b.layout.shape}, with no column like those of {a.store.name} "
            f"({a.layout.shape}). Check both layouts, and their semantic columns."
        )
    return np.array(columns, np.int64)


def _keys(a: Dataset, b: Dataset, job: Job) -> tuple[str, np.ndarray, np.ndarray]:
    """What names a row in both datasets, and a hash of that name for each row."""

    def hashes(dataset: Dataset, *names: str) -> np.ndarray | None:
        fields = dataset.fields(job)
        name = fields and fields.find(*names)
        return fitted(fields.hashes(name), len(dataset), 0).astype(np.uint64) if fields and name else None

    def sources(dataset: Dataset) -> np.ndarray | None:
        files, fields = hashes(dataset, *dataset.field_names.source_fields), dataset.fields(job)
        name = fields and fields.find(dataset.stated.offset_field or "offset")
        if files is None or not (fields and name):
            return files
        offsets = np.nan_to_num(fitted(fields.numbers(name), len(dataset), 0.0))
        return files + np.round(offsets * 1000).astype(np.int64).view(np.uint64)

    keys_a, keys_b = (hashes(each, *each.field_names.id_fields) for each in (a, b))
    if keys_a is not None and keys_b is not None:
        return "id", keys_a, keys_b
    keys_a, keys_b = sources(a), sources(b)
    if keys_a is not None and keys_b is not None:
        return "source", keys_a, keys_b
    return "position", np.arange(1, len(a) + 1, dtype=np.uint64), np.arange(1, len(b) + 1, dtype=np.uint64)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Makes keys unique, so that the second row of a name meets the other dataset's second."""
    order = np.argsort(keys, kind="stable")
    ordered, numbered = keys[order], keys.copy()
    numbered[order] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(np.uint64) * MIXER
    return numbered


def _compare(
    a: Dataset, b: Dataset, rows_a: np.ndarray, rows_b: np.ndarray, columns: np.ndarray, job: Job
) -> tuple[np.ndarray, np.ndarray]:
    """A PAIR for each pair of rows, and the number of ids that differ in each column."""
    pairs, differing = np.zeros(len(rows_a), PAIR), np.zeros(len(columns), np.int64)
    folder = cache.data_root() / "diffs" / cache.digest(VERSION, a.version, b.version)
    journal = ScanJournal(folder / "pairs")
    done = journal.restore(pairs, differing)
    doing = f"Comparing rows, resumed after {done:,}" if done else "Comparing rows"
    rules, due = (rules_of(a.layout), rules_of(b.layout)), time.monotonic() + JOURNAL_SECONDS
    for block_a, block_b in _zipped(_in_order(a, rows_a[done:]), _in_order(b, rows_b[done:])):
        some = pairs[done : done + len(block_a[1])]
        if (block_a[3] | block_b[3]) & kernel.UNREADABLE:
            some["frames_a"] = some["frames_b"] = UNREADABLE
        else:
            compare_rows(block_a[:3], block_b[:3], *rules, columns, differing, some)
        done += len(some)
        if time.monotonic() >= due:
            journal.keep(pairs[:done], differing)
            due = time.monotonic() + JOURNAL_SECONDS
        job.step(doing, done / len(pairs))
    shutil.rmtree(folder, ignore_errors=True)
    return pairs, differing


def _in_order(dataset: Dataset, rows: np.ndarray) -> Iterator[Block]:
    """The reader takes ascending rows, so any others are read in several passes."""
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(rows) < 0) + 1), len(rows)]):
        yield from read_blocks(dataset, rows[start:stop])


def _zipped(first: Iterator[Block], second: Iterator[Block]) -> Iterator[tuple[Block, Block]]:
    """Cuts two streams of as many rows into blocks of equal lengths."""

    def part(block: Block, rows: slice) -> Block:
        return block[0], block[1][rows], block[2][rows], block[3]

    a, b = next(first, None), next(second, None)
    while a and b:
        count = min(len(a[1]), len(b[1]))
        yield part(a, slice(count)), part(b, slice(count))
        a = part(a, slice(count, None)) if count < len(a[1]) else next(first, None)
        b = part(b, slice(count, None)) if count < len(b[1]) else next(second, None)


def _label(dataset: Dataset, row: int) -> str | None:
    return dataset.field_names.label(dataset.record(row) or Record(0, {}))


def _first_others(dataset: Dataset, joined: np.ndarray) -> list[ListedRow]:
    is_other = np.ones(len(dataset), bool)
    is_other[joined] = False
    return [ListedRow(row=row, id=_label(dataset, row)) for row in np.flatnonzero(is_other)[:MOST_LISTED].tolist()]


def _differences(a: Any, b: Any, path: str = "") -> dict[str, tuple[Any, Any]]:
    if isinstance(a, list) and isinstance(b, list) and any(isinstance(item, dict) for item in a + b):
        a, b = dict(enumerate(a)), dict(enumerate(b))
    if not (isinstance(a, dict | None) and isinstance(b, dict | None)):
        return {} if a == b else {path: (a, b)}
    a, b = a or {}, b or {}
    found: dict[str, tuple[Any, Any]] = {}
    for key in a | b:
        found |= _differences(a.get(key), b.get(key), f"{path}.{key}" if path else str(key))
    return found


def _warnings(
    a: Dataset, b: Dataset, joined_by: str, keys_a: np.ndarray, keys_b: np.ndarray, columns: int
) -> Iterator[str]:
    if joined_by == "position":
        yield "The two do not both have ids or sources, so rows are joined by position. Check --meta and --id-field."
    for dataset, keys in ((a, keys_a), (b, keys_b)):
        name = dataset.store.name
        if dataset.metadata and len(dataset.metadata) != len(dataset):
            yield f"{name}: its rows and records differ in number, so rows may have the wrong ids. Audit it."
        if repeated := len(keys) - len(np.unique(keys[keys != 0])):
            yield f"{name}: {counted(repeated, 'row')} with a missing or repeated {joined_by}, joined in order."
        if columns < dataset.layout.columns:
            yield f"{name}: only {columns} of its {dataset.layout.columns} columns are in both, and are compared."
    if a.layout.frame_rate != b.layout.frame_rate and "assumed" not in (a.basis["frame_rate"], b.basis["frame_rate"]):
        yield f"Their frame rates differ ({a.layout.frame_rate:g} and {b.layout.frame_rate:g}). Check both codecs."
