"""The rows that a filter picks, in its order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.datasets.metadata.field_names import TEXT_FIELDS
from inspector.datasets.review.review import Review
from inspector.datasets.search.columns import column_named, fitted
from inspector.datasets.search.query import Query, parse_query
from inspector.datasets.search.sorting import by_rank
from inspector.datasets.stores.base import Store
from inspector.jobs import UNWATCHED, Job

MOST_GROUPS = 200  # of a stratified sample; rarer values share one more


@dataclass(frozen=True, eq=False)
class Selection:
    rows: Sequence[int] | np.ndarray
    text: str = ""
    query: Query = Query()  # noqa: RUF009
    drawn_from: int | None = None  # of a sample: how many rows it was drawn from
    groups: np.ndarray | None = None  # of a sample: each row's group
    group_sizes: np.ndarray | None = None  # among the rows that it was drawn from

    def __len__(self) -> int:
        return len(self.rows)

    def page(self, first: int, count: int) -> list[int]:
        """The rows from position `first` on."""
        return [int(row) for row in self.rows[first : first + count]]

    def mask(self, rows: int) -> np.ndarray:
        """Whether each of the dataset's rows is selected."""
        found = np.full(rows, len(self) == rows)
        if len(self) < rows:
            found[self.rows] = True
        return found

    def position_of(self, row: int) -> int | None:
        if isinstance(self.rows, range):
            return row if row in self.rows else None
        found = np.flatnonzero(np.equal(self.rows, row))
        return int(found[0]) if len(found) else None


class EveryRow(Selection):
    """With no filter. Its first pages are known before all of a store's shards are counted."""

    _store: Store

    def __init__(self, store: Store) -> None:
        object.__setattr__(self, "_store", store)

    @property
    def rows(self) -> range:
        return range(self._store.rows)

    def page(self, first: int, count: int) -> list[int]:
        return list(filter(self._store.has_row, range(first, first + count)))

    def position_of(self, row: int) -> int | None:
        return row if self._store.has_row(row) else None


def select(dataset: Dataset, text: str, review: Review, job: Job = UNWATCHED) -> Selection:
    query = parse_query(text)
    column = partial(column_named, dataset=dataset, review=review, job=job)
    if query == Query():
        return Selection(range(len(dataset)))
    chosen = np.ones(len(dataset), bool)
    for condition in query.conditions:
        job.step("Searching")
        if condition.field is None:
            chosen &= _search(dataset, condition.values[0], job)
        else:
            found = column(condition.field).matching(condition.operator, condition.values)
            chosen &= ~found if condition.is_negated else found
    rows = np.flatnonzero(chosen).astype(np.int32)
    groups = sizes = drawn_from = None
    if query.sample:
        groups = column(query.by).categories(MOST_GROUPS)[1] + 1 if query.by else np.zeros(len(dataset), np.uint8)
        sizes = np.bincount(groups[rows])
        drawn_from = len(rows)
        rows = _draw(rows, groups[rows], sizes, query.sample, np.random.default_rng(query.seed))
        chosen[:] = False
        chosen[rows] = True
    if query.sort:
        job.step("Sorting")
        order = column(query.sort).order(query.descending)
        rows = order if len(rows) == len(order) else order[chosen[order]]
    return Selection(rows, text.strip(), query, drawn_from, None if groups is None else groups[rows], sizes)


def _search(dataset: Dataset, text: str, job: Job) -> np.ndarray:
    found = np.zeros(len(dataset), bool)
    if fields := dataset.fields(job):
        label = fields.find(*dataset.field_names.id_fields) or fields.find(*dataset.field_names.source_fields)
        for name in filter(None, [label, *map(fields.find, TEXT_FIELDS)]):
            found |= fitted(fields.containing(name, text), len(dataset), False)
    return found


def _draw(rows: np.ndarray, groups: np.ndarray, sizes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """An equal share from each group, or all of a small one. Shuffled, so that its first rows are a sample too."""
    left = min(count, len(rows))
    shares = np.zeros(len(sizes), int)
    by_size = np.lexsort((rng.random(len(sizes)), sizes))
    for done, group in enumerate(by_size):
        shares[group] = min(sizes[group], left // (len(sizes) - done))
        left -= shares[group]
    grouped = np.split(rows[by_rank(groups.astype(np.int32), descending=False)], np.cumsum(sizes)[:-1])
    drawn = [rng.choice(grouped[group], share, replace=False) for group, share in enumerate(shares) if share]
    return rng.permutation(np.concatenate([rows[:0], *drawn]))
