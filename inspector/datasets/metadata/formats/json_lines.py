"""JSON lines, split but not parsed, which is many times quicker. Also one JSON array or object of records."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from inspector.datasets.metadata.field_names import NEVER_NUMBERS
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import blocks, fault_of, first_text, longest_line, whole_text
from inspector.datasets.metadata.records import SCHEMA, Record, batched, fold, parse, unbatched
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.storage.files import File
from inspector.storage.locations import base_name

LARGEST_VALUE_BYTES = 200 << 20  # it is parsed in memory
COMMENTS = re.compile(r"\A\s*((#|//).*\n\s*)*")  # above the first record
ADVICE = "Save it with one JSON object on each line."


class JsonLines(MetadataFormat):
    suffixes: tuple[str, ...] = (".jsonl", ".ndjson", ".json")

    def recognizes(self, file: File) -> bool:
        name = base_name(file.location).lower()
        head = COMMENTS.sub("", first_text(file), count=1)
        return bool(re.search(r"\.(nd)?jsonl?\b", name) or re.match(r"(\[\s*)?\{(?!data_)", head))

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        if (items := _document(file, job)) is not None:
            yield from batched(
                Record(0, item) if isinstance(item, dict) else Record(0, {}, "is not a JSON object") for item in items
            )
            return
        line = 1
        for block in blocks(file, job):
            batch, lines = _split(block, line)
            first = list(unbatched(batch.slice(0, 20))) if line == 1 else []
            if first and all(record.fault for record in first):
                raise InspectorError(f"{file.name}: is not JSON lines: line {first[0].line} {first[0].fault}. {ADVICE}")
            yield batch
            line += lines


def _split(block: bytes, first_line: int) -> tuple[pa.Table, int]:
    """The block's records, and its number of lines, blank ones and comments included."""
    data = np.frombuffer(block, np.uint8)
    edges = np.r_[0, np.flatnonzero(data == ord("\n")) + 1].astype(np.int32)
    count = len(edges) - 1
    is_record = data[edges[:-1]] == ord("{")
    for at in np.flatnonzero(~is_record):
        text = block[edges[at] : edges[at + 1]].strip(b" \t\r\n\x1a")
        is_record[at] = bool(text) and not text.startswith((b"#", b"//"))
    texts = pa.StringArray.from_buffers(count, pa.py_buffer(edges), pa.py_buffer(block))
    faults = pa.nulls(count)
    if not _is_valid(texts) or np.diff(edges).max() > longest_line():
        lines = [block[start:stop].decode(errors="surrogateescape") for start, stop in pairwise(edges)]
        faults = [fault_of(line) for line in lines]
        texts = ["" if fault else line for line, fault in zip(lines, faults, strict=True)]
    batch = pa.table([np.arange(count) + first_line, texts, faults], schema=SCHEMA)
    return batch if is_record.all() else batch.filter(is_record), count


def _is_valid(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _may_be_one_object(text: str) -> bool:
    """Whether these first lines are not those of JSON lines: there is only one, or the second begins no record."""
    lines = [line for line in text.split("\n", 50)[:50] if line.strip()]
    if not text.startswith("{"):
        return False
    return len(lines) == 1 or (parse(0, lines[0]).fault is not None and not lines[1].startswith("{"))


def _document(file: File, job: Job) -> list[Any] | None:
    """The records of a file that is one JSON value. None if it is not such a file after all."""
    head = COMMENTS.sub("", first_text(file), count=1)
    is_array = re.match(r"\[\s*\{", head) is not None
    is_named_lines = re.search(r"\.(jsonl|ndjson)\b", base_name(file.location).lower())
    if not is_array and (is_named_lines or not _may_be_one_object(head)):
        return None
    form = "array" if is_array else "object"
    if (data := whole_text(file, LARGEST_VALUE_BYTES, job)) is None:
        raise InspectorError(f"{file.name}: is one JSON {form} of over {LARGEST_VALUE_BYTES >> 20} MB. {ADVICE}")
    outermost: list[tuple[str, Any]] = []

    def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """The last call is for the outermost object. Its pairs are kept, as a repeated id is still a record."""
        nonlocal outermost
        outermost = pairs
        return dict(pairs)

    try:
        value = json.loads(COMMENTS.sub("", data.decode(), count=1), object_pairs_hook=None if is_array else as_dict)
    except (ValueError, RecursionError) as error:
        if not is_array and not re.match(r'\{\s*\n\s*"', head):
            return None  # JSON lines whose first is damaged
        if isinstance(error, UnicodeDecodeError):
            line = data.count(b"\n", 0, error.start) + 1
            raise InspectorError(f"{file.name}: line {line} is not UTF-8 text. Save it as UTF-8.") from None
        raise InspectorError(f"{file.name}: is not a whole JSON {form} ({cause(error)}). {ADVICE}") from None
    return value if is_array else _members(outermost)


def _members(pairs: list[tuple[str, Any]]) -> list[Any] | None:
    """The records in an object: keyed by their ids, or in its only list. None if the object is a record itself."""
    if not pairs or sum(fold(key) in NEVER_NUMBERS for key, _ in pairs) * 10 > len(pairs):
        return None
    if len(pairs) == 1 and pairs[0][0] == "utts" and isinstance(pairs[0][1], dict):  # ESPnet
        pairs = list(pairs[0][1].items())
    if sum(isinstance(value, dict) for _, value in pairs) * 2 > len(pairs):
        return [{"key" if "id" in it else "id": key, **it} if isinstance(it, dict) else it for key, it in pairs]
    if all(isinstance(value, str) and is_media(value) for _, value in pairs):
        return [{"id": key, "path": path} for key, path in pairs]
    lists = [value for _, value in pairs if isinstance(value, list) and value and isinstance(value[0], dict)]
    return lists[0] if len(lists) == 1 else None
