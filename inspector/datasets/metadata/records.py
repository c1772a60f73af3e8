"""Records: what any kind of metadata is read into. A malformed one keeps its place, so that none shifts."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import pyarrow as pa

from inspector.jobs import Job
from inspector.limits import Limit
from inspector.storage.locations import redacted

SCHEMA = pa.schema([("line", pa.int64()), ("json", pa.string()), ("fault", pa.string())])  # of a batch
_ABSENT = object()


@dataclass(frozen=True)
class Record:
    line: int  # in the file, from 1; 0 if it has none
    fields: dict[str, Any]
    fault: str | None = None  # why the line could not be read

    def find(self, *names: str) -> Any:
        """The first of these fields that has a value, in any letter case. `a.b` is `b` inside the field `a`."""
        return next((value for value in map(self._get, names) if value not in (None, "", _ABSENT)), None)

    def has(self, name: str) -> bool:
        """Whether the field is there, even if it is empty."""
        return self._get(name) is not _ABSENT

    def first_of(self, folded_names: tuple[str, ...]) -> str | None:
        """The first of these fields that is there, even if it is empty."""
        return next(filter(self.folded.__contains__, folded_names), None)

    def where(self, file: str) -> str:
        return f"{file}, line {self.line}" if self.line else file

    @cached_property
    def folded(self) -> dict[str, Any]:
        return {fold(key): value for key, value in self.fields.items()}

    def _get(self, name: str) -> Any:
        value = self.fields.get(name, self.folded.get(fold(name), _ABSENT))
        if value is _ABSENT and ("." in name or "[" in name):
            value = self.fields
            for key in path_keys(name):
                value = _inside(value, key)
        return value


@dataclass(frozen=True)
class Manifest:
    """Records that can be read from the start, in batches."""

    location: str  # what relative sources are relative to
    version: str
    batches: Callable[[Job], Iterator[pa.Table]]
    warnings: tuple[str, ...] = ()
    stamp: str = ""  # of other files that add fields. It renews the index, but leaves saved audits valid.
    shards: int = 1  # the files that have to be opened to count its records

    def records(self, job: Job) -> Iterator[Record]:
        return (record for batch in self.batches(job) for record in unbatched(batch))


@lru_cache(4096)
def fold(name: str) -> str:
    """One spelling for a field's name, whatever its case and spacing."""
    return name.strip().casefold().replace(" ", "_")


def path_keys(name: str) -> list[str]:
    """The steps of a dotted path. `a.0.b`, `a[0].b` and `a[].b` are the same."""
    return re.sub(r"\[(\d*)\]", lambda index: f".{index[1] or 0}", name).split(".")


def _inside(value: Any, key: str) -> Any:
    """A list that is not given a number stands for its first item."""
    if isinstance(value, list) and key.isdecimal():
        return value[int(key)] if int(key) < len(value) else _ABSENT
    if isinstance(value, list):
        return _inside(value[0], key) if value else _ABSENT
    if not isinstance(value, dict):
        return _ABSENT
    return value.get(key, next((item for name, item in value.items() if fold(name) == fold(key)), _ABSENT))


def as_text(value: Any) -> str:
    """Values go to the page as text, because JavaScript would round a long number."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_shown(value: Any) -> str:
    return redacted(as_text(value))


def batched(records: Iterable[Record]) -> Iterator[pa.Table]:
    """The first batches are small, so that the first rows need not wait."""
    upcoming = iter(records)
    size = 2000
    while some := list(islice(upcoming, size)):
        columns = [[it.line for it in some], [json.dumps(it.fields) for it in some], [it.fault for it in some]]
        yield pa.table(columns, schema=SCHEMA)
        size = min(2 * size, 64_000)


def unbatched(batch: pa.Table) -> Iterator[Record]:
    return map(parse, *(batch[name].to_pylist() for name in SCHEMA.names))


def parse(line: int, text: str, fault: str | None = None) -> Record:
    try:
        fields = _DECODER.decode(text.rstrip("\r\n"))
    except json.JSONDecodeError as error:
        return Record(line, {}, fault or f"is not valid JSON (column {error.colno}: {error.msg.removesuffix(' at')})")
    except (RecursionError, ValueError):
        return Record(line, {}, "is nested too deeply, or has too long a number")
    if text.count("{") + text.count("[") > 4 and _is_deeper(fields, Limit.NESTING.most):
        return Record(line, {}, Limit.NESTING.excess)
    return Record(line, fields, fault) if isinstance(fields, dict) else Record(line, {}, "is not a JSON object")


def _is_deeper(value: Any, levels: float) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels < 1 or any(_is_deeper(child, levels - 1) for child in children if isinstance(child, dict | list))


_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
