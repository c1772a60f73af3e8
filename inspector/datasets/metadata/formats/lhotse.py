"""Lhotse's cuts and recordings. Each keeps its fields, and gains plain ones for its source, text and speaker."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from inspector.datasets.metadata.field_names import COMMAND_FIELD, NO_SOURCE_FIELD
from inspector.datasets.metadata.formats.json_lines import JsonLines
from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.records import batched, unbatched
from inspector.jobs import Job
from inspector.storage.files import File

MARKS = ('"sources"', '"supervisions"', '"PaddingCut"')
SAME_SOUND = ("Resample",)  # lhotse applies its other transforms as it loads, so the file's sound is not the cut's


class Lhotse(JsonLines):
    suffixes = ()

    def recognizes(self, file: File) -> bool:
        return super().recognizes(file) and any(mark in first_text(file) for mark in MARKS)

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        records = (record for batch in super().batches(file, job) for record in unbatched(batch))
        return batched(replace(record, fields=with_plain_fields(record.fields)) for record in records)


def with_plain_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields that are not shaped as lhotse's come back as they are."""
    plain: dict[str, Any] = {}
    for part in (_supervised, _source):
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            plain |= part(fields)
    return fields | {key: value for key, value in plain.items() if key not in fields}


def _supervised(cut: dict[str, Any]) -> dict[str, str]:
    supervisions = sorted(cut["supervisions"], key=lambda each: each.get("start", 0))
    plain = {"text": " ".join(each["text"] for each in supervisions if each.get("text"))}
    for name in ("speaker", "language", "gender"):
        plain[name] = ", ".join(dict.fromkeys(str(each[name]) for each in supervisions if each.get(name)))
    return {name: value for name, value in plain.items() if value}


def _source(fields: dict[str, Any]) -> dict[str, Any]:
    if fields.get("type") in ("MixedCut", "PaddingCut"):
        return {NO_SOURCE_FIELD: f"is a {fields['type']}, which no one file holds"}
    recording = fields.get("recording", fields)
    if changes := [each["name"] for each in recording.get("transforms") or () if each["name"] not in SAME_SOUND]:
        return {NO_SOURCE_FIELD: f"has the transform {changes[0]}, which is not in its file"}
    channels = fields.get("channel", [channel for each in recording["sources"] for channel in each["channels"]])
    channels = channels if isinstance(channels, list) else [channels]
    source = next((each for each in recording["sources"] if set(channels) <= set(each["channels"])), None)
    if source is None:
        return {NO_SOURCE_FIELD: f"has the channels {channels}, which no one file holds"}
    if source["type"] == "command":
        return {COMMAND_FIELD: source["source"]}
    if source["type"] not in ("file", "url"):
        return {}
    # A recording may have a file for each channel, so its channel 1 may be channel 0 of the second file.
    in_file = [source["channels"].index(channel) for channel in channels]
    return {"path": source["source"], **({"file_channel": in_file} if in_file != channels else {})}
