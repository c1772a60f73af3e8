"""Every record's fields as columns, to search, sort and count by.

Users' text reaches DuckDB only as parameters: the columns are named `c0`, `c1` and so on.
"""

import glob
import json
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inspector.datasets.metadata.index import ParquetIndex
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import SCHEMA, fold, path_keys
from inspector.datasets.search.query import Operator
from inspector.datasets.search.sorting import NO_RANK, by_number, by_rank
from inspector.datasets.search.sql import connect
from inspector.datasets.search.words import has_word_sql
from inspector.jobs import Job
from inspector.storage import cache

MOST_FIELDS = 200
PART_BYTES = 32 << 20
FIRST_VALUES = 5000  # that tell what kind of field it is
MOST_PREPARED = 24  # fields that are made ready for sorting ahead of need; each takes 4 or 8 bytes a record
FEWEST_PREPARED = 200_000  # records; with fewer, a first sort is quick anyway
COMPARISONS: dict[Operator, Callable] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A comma is the decimal sign, except where it may set off thousands, as in 1,500.
COMMA_NUMBER = r"CASE WHEN NOT regexp_matches(value, '^-?[1-9]\d{0,2},\d{3}$') THEN replace(value, ',', '.') END"
NUMBER = f"nullif(coalesce(try_cast(value AS DOUBLE), try_cast({COMMA_NUMBER} AS DOUBLE)), 'NaN')"


def fields_index(metadata: Metadata) -> ParquetIndex:
    return ParquetIndex("fields", metadata.index_key, lambda folder, job: _build(metadata, folder, job))


def sorting_index(metadata: Metadata, fields: ParquetIndex) -> ParquetIndex:
    """Its own entry is empty. It only marks that the fields' numbers and ranks have been put in the cache."""
    return ParquetIndex("sorting", metadata.index_key, lambda _, job: Fields(fields, job).prepare())


@dataclass(frozen=True)
class FirstValues:
    count: int
    distinct: int
    numbers: int

    @property
    def are_numbers(self) -> bool:
        return self.numbers >= 0.9 * self.count > 0


class Fields:
    """Values are kept as text, so that `007` is not `7` and a field may change its type."""

    def __init__(self, index: ParquetIndex, job: Job) -> None:
        self._index, self._job = index, job
        self._key, about = index.read(lambda at: (at.name, json.loads((at / "fields.json").read_bytes())), job)
        self.names: list[str] = about["names"]
        self.count: int = about["records"]

    def find(self, *names: str) -> str | None:
        """The first of these that exists, in any letter case. `a.b` is `b` inside the field `a`."""
        known = {fold(name): name for name in self.names}
        whole = [known[fold(name)] for name in names if fold(name) in known]
        nested = (name for name in names if fold(path_keys(name)[0]) in known)
        return whole[0] if whole else next(nested, None)

    def first_values(self, name: str) -> FirstValues:
        def count() -> np.ndarray:
            is_number = r"number IS NOT NULL AND NOT regexp_matches(value, '^0\d')"
            numbers = f"count(*) FILTER (lower(value) = 'nan' OR {is_number})"
            first = f"FROM records WHERE value IS NOT NULL LIMIT {FIRST_VALUES}"
            counts = self._query(name, f"SELECT count(*), count(DISTINCT lower(value)), {numbers} FROM ({first})")
            return np.concatenate(counts.columns)

        return FirstValues(*self._cached("first", name, count).tolist())

    def is_numeric(self, name: str) -> bool:
        """Whether nearly all of its first values are numbers. NaN counts as one, and 007 does not."""
        return self.first_values(name).are_numbers

    def parsed(self, name: str) -> np.ndarray:
        """Each record's value as a number, which may be infinite, or else NaN."""
        sql = "SELECT row, number FROM records"
        return self._cached("numbers", name, lambda: self._scatter(name, sql, {}, np.full(self.count, np.nan)))

    def numbers(self, name: str) -> np.ndarray:
        """Each record's value as a finite number, or NaN."""
        numbers = self.parsed(name)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def ranks(self, name: str) -> np.ndarray:
        """The place of each record's value among the field's different values in lower case, or `NO_RANK`."""
        first = self.first_values(name)
        rank = self._ranks_by_lookup if first.distinct < FIRST_VALUES / 2 else self._ranks_by_sorting
        return self._cached("ranks", name, lambda: rank(name))

    def prepare(self) -> None:
        """Parses or ranks the fields now, so that the first filter, sort or chart need not."""
        names = self.names[:MOST_PREPARED] if self.count >= FEWEST_PREPARED else []
        for done, name in enumerate(names):
            self._job.step("Indexing for sorting", done / len(names))
            quiet = Fields(self._index, Job(parent=self._job))
            (quiet.parsed if quiet.is_numeric(name) else quiet.ranks)(name)

    def values_at(self, name: str, records: Sequence[int]) -> list[str]:
        """The values of a few records."""
        if not records:
            return []
        found = self._query(name, f"SELECT row, value FROM records WHERE row IN ({', '.join(map(str, records))})")
        values = dict(zip(found["row"].to_pylist(), found["value"].to_pylist(), strict=True))
        return [values[record] for record in records]

    def texts(self, name: str, wanted: np.ndarray, most: int) -> Iterator[pa.Array]:
        """The values of the records that are `wanted`, at `most` so many at a time."""
        sql = "SELECT row, value FROM records WHERE value IS NOT NULL"
        for batch in self._batches(self._index.start().result(self._job), name, sql, {}):
            texts = batch[1].filter(wanted[batch[0].to_numpy()])
            yield from (texts[first : first + most] for first in range(0, len(texts), most))

    def commonest(self, name: str, most: int) -> list[str]:
        """Approximate if there are over a few hundred values, as counting ten million ids takes gigabytes."""
        sql = "SELECT unnest(approx_top_k(value, $most)) AS value FROM records"
        return self._query(name, sql, {"most": max(most, 300)})["value"].to_pylist()[:most]

    def categories(self, name: str, most: int) -> tuple[list[str], np.ndarray]:
        """The commonest values, and which of them each record has: -1 for another, or none."""
        labels = self.commonest(name, most)
        codes = "SELECT * FROM unnest($labels::VARCHAR[]) WITH ORDINALITY AS codes(value, code)"
        sql = f"SELECT row, code - 1 FROM records JOIN ({codes}) USING (value)"
        return labels, self._scatter(name, sql, {"labels": labels}, np.full(self.count, -1, np.int32))

    def equal_to(self, name: str, values: Sequence[str]) -> np.ndarray:
        """Text matches in any letter case, a numeric field by value, and a list if any of its items does."""
        numbers = [number for value in values if (number := as_number(value)) is not None and abs(number) < 2**53]
        numbers = numbers if numbers and self.is_numeric(name) else []
        texts = [value.lower() for value in values]
        tests = ["list_contains($texts, lower(value))"]
        tests += ["value ^@ '[' AND list_has_any(try_cast(lower(value) AS VARCHAR[]), $texts)"]
        tests += ["value IS NULL"] if {"", "null"} & {*texts} else []
        found = self._where(name, " OR ".join(tests), texts=texts)
        return found | np.isin(self.parsed(name), numbers) if numbers else found

    def among(self, name: str, values: Sequence[str]) -> np.ndarray:
        """Whether each record's value is exactly one of these. It stays quick for many values."""
        return self._where(name, "value IN (SELECT unnest($values::VARCHAR[]))", values=list(values))

    def containing(self, name: str, text: str) -> np.ndarray:
        return self._where(name, "contains(lower(value), lower($text))", text=text)

    def containing_exactly(self, name: str, text: str) -> np.ndarray:
        return self._where(name, "contains(value, $text)", text=text)

    def having_word(self, name: str, word: str) -> np.ndarray:
        return self._where(name, has_word_sql("value", "$word"), word=word)

    def compared(self, name: str, operator: Operator, bound: str | float) -> np.ndarray:
        compare = COMPARISONS[operator]  # this also refuses any other operator, which would become part of the SQL
        if isinstance(bound, str):
            return self._where(name, f"value {operator} $bound", bound=bound)
        return compare(self.parsed(name), bound)

    def order(self, name: str, descending: bool) -> np.ndarray:
        """All records by this field, and last those that lack it."""
        if self.is_numeric(name):
            return by_number(self.parsed(name), descending)
        return by_rank(self.ranks(name), descending)

    def hashes(self, name: str) -> np.ndarray:
        """A hash of each record's value, or 0 if it has none."""
        sql = "SELECT row, hash(value) FROM records WHERE value IS NOT NULL"
        return self._scatter(name, sql, {}, np.zeros(self.count, np.uint64))

    def repeats(self, name: str) -> list[np.ndarray]:
        """Each group of records that share a value."""
        hashes = self.hashes(name)
        ordered = np.sort(hashes)
        rows = np.flatnonzero(np.isin(hashes, ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]))
        rows = rows[np.argsort(hashes[rows], kind="stable")]
        groups = np.split(rows, np.flatnonzero(np.diff(hashes[rows])) + 1) if len(rows) else []
        return sorted(groups, key=lambda group: group[0])

    def malformed(self) -> np.ndarray:
        return np.flatnonzero(self._where(None, "value"))

    def _ranks_by_lookup(self, name: str) -> np.ndarray:
        """Quick where values repeat, as only the different ones are sorted."""
        keys = "SELECT DISTINCT lower(value) AS key FROM records WHERE value IS NOT NULL"
        ordered = self._query(name, f"SELECT hash(key) AS hash FROM ({keys}) ORDER BY key")["hash"]
        sql = "SELECT row, hash(lower(value)) FROM records WHERE value IS NOT NULL"
        hashes = self._scatter(name, sql, {}, np.zeros(self.count, np.uint64))
        return pc.index_in(hashes, ordered).fill_null(NO_RANK).to_numpy()

    def _ranks_by_sorting(self, name: str) -> np.ndarray:
        sql = "SELECT row, hash(lower(value)) AS hash FROM records WHERE value IS NOT NULL ORDER BY lower(value)"
        ordered = self._query(name, sql)
        hashes = ordered["hash"].to_numpy()
        ranks = np.full(self.count, NO_RANK, np.int32)
        ranks[ordered["row"].to_numpy()] = np.cumsum(hashes != np.r_[hashes[:1], hashes[:-1]], dtype=np.int32)
        return ranks

    def _cached(self, kind: str, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        entry = cache.entry(kind, cache.digest(self._key, name), lambda to: np.save(to / "values.npy", compute()))
        return np.load(entry / "values.npy")

    def _where(self, name: str | None, condition: str, **parameters: Any) -> np.ndarray:
        sql = f"SELECT row, true FROM records WHERE {condition}"
        return self._scatter(name, sql, parameters, np.zeros(self.count, bool))

    def _scatter(self, name: str | None, sql: str, parameters: dict[str, Any], into: np.ndarray) -> np.ndarray:
        """Runs a query that gives (row, value) pairs, and sets `into[row] = value`."""

        def read(folder: Path) -> np.ndarray:
            for batch in self._batches(folder, name, sql, parameters):
                into[batch[0].to_numpy()] = batch[1].to_numpy(zero_copy_only=False)
            return into

        return self._index.read(read, self._job)

    def _query(self, name: str, sql: str, parameters: dict[str, Any] | None = None) -> pa.Table:
        def read(folder: Path) -> pa.Table:
            return pa.Table.from_batches(list(self._batches(folder, name, sql, parameters or {})))

        return self._index.read(read, self._job)

    def _batches(
        self, folder: Path, name: str | None, sql: str, parameters: dict[str, Any]
    ) -> Iterator[pa.RecordBatch]:
        """Runs `sql` on `records(row, value, number)`. With no name, the value is whether it is malformed."""
        bound = {"parts": str(Path(glob.escape(str(folder))) / "*.parquet"), **parameters}
        if name is None or name in self.names:
            value = "malformed" if name is None else f"c{self.names.index(name)}"
        else:
            outer, *inner = path_keys(name)
            parsed = f"try_cast(c{self.names.index(self.find(outer) or outer)} AS JSON)"
            # A list that is not given a number stands for its first item.
            paths = [inner, *([*inner[:at], "0", *inner[at:]] for at in range(len(inner)))]
            value = f"list_any_value(json_extract_string({parsed}, $inner))"
            bound["inner"] = ["".join(map(_pointer, path)) for path in paths]
        table = "read_parquet($parts, union_by_name = true, hive_partitioning = false)"
        with connect() as database:
            number = "NULL" if name is None else NUMBER
            records = f"SELECT row, {value} AS value, {number} AS number FROM {table}"
            result = database.sql(f"WITH records AS NOT MATERIALIZED ({records}) {sql}", params=bound)
            reader = result.to_arrow_reader(1 << 18)
            yield pa.RecordBatch.from_pylist([], reader.schema)
            for batch in reader:
                self._job.step("Searching")
                yield batch


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _build(metadata: Metadata, folder: Path, job: Job) -> None:
    """A part has a column for each field seen so far: one that appears late is null in the parts before it."""
    total = metadata.count(job)
    first = 0
    names: dict[str, str] = {}  # each folded name, and its first spelling
    with connect() as database:
        for part in _parts(metadata, job):
            job.step("Indexing the fields", first / max(total, 1))
            database.register("part", part.append_column("row", pa.array(np.arange(len(part), dtype=np.int32) + first)))
            objects = "(SELECT row, fault, if(json_valid(json) AND ltrim(json) ^@ '{', json, NULL) AS json FROM part)"
            found = f"SELECT json_keys(json) AS keys FROM {objects} GROUP BY keys ORDER BY min(row) LIMIT 10000"
            spellings: dict[str, list[str]] = {}
            for key in dict.fromkeys(key for (keys,) in database.execute(found).fetchall() for key in keys or ()):
                if fold(key) in names or len(names) < MOST_FIELDS:
                    names.setdefault(fold(key), key.strip())
                    spellings.setdefault(fold(key), []).append(key)
            keys = [key for each in spellings.values() for key in each]
            texts = [[f"texts[{keys.index(key) + 1}], " for key in spellings.get(name, ())] for name in names]
            columns = "".join(f", coalesce({''.join(each)}NULL::VARCHAR) AS c{at}" for at, each in enumerate(texts))
            extracted = f"SELECT *, json_extract_string(json, $keys) AS texts FROM {objects}"
            sql = f"SELECT row, fault IS NOT NULL OR json IS NULL AS malformed{columns} FROM ({extracted})"
            table = database.sql(sql, params={"keys": [*map(_pointer, keys), "/"]}).to_arrow_table()
            pq.write_table(table, pa.OSFile(str(folder / f"{first:012}.parquet"), "w"), compression="lz4")
            first += len(part)
    (folder / "fields.json").write_text(json.dumps({"names": list(names.values()), "records": first}), encoding="utf-8")


def _parts(metadata: Metadata, job: Job) -> Iterator[pa.Table]:
    pages, size = [SCHEMA.empty_table()], 0
    for page in metadata.pages(job):
        if size > PART_BYTES:
            yield pa.concat_tables(pages)
            pages, size = [], 0
        pages.append(page)
        size += page.nbytes
    yield pa.concat_tables(pages)
