"""JSON lines, split but not parsed, which is many times quicker. Also one JSON array of records."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import blocks, fault_of, first_text, longest_line
from inspector.datasets.metadata.records import SCHEMA, Record, batched, unbatched
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.storage.files import File
from inspector.storage.locations import base_name

LARGEST_ARRAY_BYTES = 200 << 20  # it is parsed in memory
ADVICE = "Save it with one JSON object on each line."


class JsonLines(MetadataFormat):
    suffixes = (".jsonl", ".ndjson", ".json")

    def recognizes(self, file: File) -> bool:
        name = base_name(file.location).lower()
        return bool(re.search(r"\.(nd)?jsonl?\b", name) or re.match(r"\s*(\[\s*)?\{", first_text(file)))

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        if re.match(r"\s*\[\s*\{", first_text(file)):
            yield from batched(_array(file, job))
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
    """The block's records, and its number of lines, blank ones included."""
    data = np.frombuffer(block, np.uint8)
    edges = np.r_[0, np.flatnonzero(data == ord("\n")) + 1].astype(np.int32)
    count = len(edges) - 1
    is_record = data[edges[:-1]] == ord("{")
    for at in np.flatnonzero(~is_record):
        is_record[at] = bool(block[edges[at] : edges[at + 1]].strip(b" \t\r\n\x1a"))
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


def _array(file: File, job: Job) -> Iterator[Record]:
    text = bytearray()
    for block in blocks(file, job):
        text += block
        if len(text) > LARGEST_ARRAY_BYTES:
            raise InspectorError(f"{file.name}: is one JSON array of over {LARGEST_ARRAY_BYTES >> 20} MB. {ADVICE}")
    try:
        items = json.loads(text)
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        raise InspectorError(f"{file.name}: line {line} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InspectorError(f"{file.name}: is not a whole JSON array ({cause(error)}). {ADVICE}") from None
    for item in items:
        yield Record(0, item) if isinstance(item, dict) else Record(0, {}, "is not a JSON object")
