"""Kaldi's `wav.scp`, with the `text`, `utt2spk` and `segments` beside it. Its commands are never run."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from inspector.datasets.metadata.field_names import COMMAND_FIELD
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import fault_of, numbered_lines
from inspector.datasets.metadata.records import Record, batched
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.storage import cache
from inspector.storage.files import File
from inspector.storage.locations import base_name, resolve

COMPANIONS = {"text": "text", "utt2spk": "speaker"}  # each file, and the field that it fills


class Kaldi(MetadataFormat):
    suffixes = (".scp",)

    def recognizes(self, file: File) -> bool:
        return bool(self.companions(file.location))

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        return batched(_records(file, self._beside(file), job))

    def companions(self, location: str) -> list[str]:
        if not re.search(r"\.scp(\.gz)?$", base_name(location).lower()):
            return []
        return [resolve(name, location) for name in ("segments", *COMPANIONS)]

    def version(self, file: File) -> str:
        return cache.digest(file.version, [each.version for each in self._beside(file).values()])

    def _beside(self, file: File) -> dict[str, File]:
        """The companions that exist, by name."""
        beside = {}
        for location in self.companions(file.location):
            with suppress(InspectorError):
                beside[base_name(location)] = File(location)
        return beside


def _records(file: File, beside: dict[str, File], job: Job) -> Iterator[Record]:
    tables = {
        field: {key: rest for _, key, rest in _entries(beside[name], job) if not fault_of(rest)}
        for name, field in COMPANIONS.items()
        if name in beside
    }
    records = _recordings(file, job)
    for record in _segments(beside["segments"], records, job) if "segments" in beside else records:
        key = record.fields.get("id")
        record.fields.update({field: table[key] for field, table in tables.items() if key in table})
        yield record


def _entries(file: File, job: Job) -> Iterator[tuple[int, str, str]]:
    for number, line in numbered_lines(file, job):
        if (words := line.strip().split(None, 1)) and not (words[0] in ("#", "//") or words[0].startswith("##")):
            yield number, words[0], "".join(words[1:])


def _recordings(file: File, job: Job) -> Iterator[Record]:
    for number, key, rest in _entries(file, job):
        if fault := fault_of(key + rest):
            yield Record(number, {}, fault)
        elif not rest:
            yield Record(number, {}, "is not a key, a space and a path")
        else:
            yield Record(number, {"id": key, COMMAND_FIELD if rest.endswith("|") else "path": rest})


def _segments(file: File, recordings: Iterator[Record], job: Job) -> Iterator[Record]:
    by_key = {record.fields.get("id"): record for record in recordings}
    for number, key, rest in _entries(file, job):
        try:
            name, start, end, *channel = rest.split()
            recording = by_key[name]
            duration = round(float(end) - float(start), 6) if float(end) >= 0 else None  # -1 is the file's end
            span = {"id": key, "recording": name, "offset": float(start), "duration": duration}
            if channel and channel[0].isdecimal():
                span["channel"] = int(channel[0])
            yield Record(recording.line, recording.fields | span)
        except (ValueError, KeyError):
            yield Record(0, {}, f"line {number} of its segments is not a key, a listed recording, a start and an end")
