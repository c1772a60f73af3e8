"""Which of a record's fields name its clip and its source."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field

from inspector.datasets.metadata.records import Record, as_text, fold
from inspector.jobs import UNWATCHED, Job
from inspector.media.clip import Clip
from inspector.media.spans import open_span
from inspector.settings import LayoutOptions
from inspector.storage.locations import redacted, resolve

ID_FIELDS = ("id", "key", "utt", "uid", "utt_id")
SOURCE_FIELDS = (
    *("s3_filepath", "audio_filepath", "path", "file_name", "filepath"),
    *("audio_path", "wav", "url", "audio", "filename"),
)
TEXT_FIELDS = ("text", "transcript", "transcription", "sentence", "caption", "lyrics")
CHANNEL_FIELDS = ("file_channel", "channel", "channel_selector")
CHANNEL_NAMES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}  # A and B are the sides of a telephone call
COMMAND_FIELD = "shell_command"  # in place of a source, in a wav.scp


@dataclass(frozen=True)
class SourceSpan:
    """Where a row's sound is. With an offset, the record names that part of its file. With none, it names the file."""

    location: str
    offset: float = 0.0  # seconds
    duration: float = math.inf  # at most this many seconds belong to the row
    has_offset: bool = field(default=False, repr=False)  # the record states one, which may be 0
    channels: tuple[int, ...] = field(default=(), repr=False)  # counted from 0; none means all

    def open(self, job: Job = UNWATCHED) -> Clip:
        """Reads only this span, and only its channels."""
        return open_span(self.location, self.offset, self.duration, job, self.channels)


@dataclass(frozen=True)
class FieldNames:
    options: LayoutOptions
    beside: str  # the metadata's location

    @property
    def id_fields(self) -> tuple[str, ...]:
        return (self.options.id_field,) if self.options.id_field else ID_FIELDS

    @property
    def source_fields(self) -> tuple[str, ...]:
        return (self.options.source_field,) if self.options.source_field else SOURCE_FIELDS

    def id(self, record: Record) -> str | None:
        value = record.find(*self.id_fields)
        return None if value is None else as_text(value)

    def label(self, record: Record) -> str | None:
        """Its id, or else its source."""
        source = self.named_source(record)
        return self.id(record) or (redacted(source) if isinstance(source, str) else None)

    def offset(self, record: Record) -> float | None:
        """In seconds. None if the record has no offset, or one that is not a number."""
        with suppress(ValueError):
            return _seconds(record, self.options.offset_field or "offset")
        return None

    def named_source(self, record: Record) -> object:
        """The source as it is written in the record: not checked, resolved or rewritten."""
        more = [] if self.options.source_field else [key for key in record.folded if key.endswith("_file_name")]
        value = record.find(*self.source_fields, *more)
        return value.get("path") if isinstance(value, dict) else value  # a Hugging Face audio column

    def source(self, record: Record, row_seconds: float = math.inf) -> SourceSpan:
        """Raises ValueError with what is wrong with the record."""
        location = self.named_source(record)
        if location is None and COMMAND_FIELD in record.fields:
            raise ValueError("gives a shell command for its source, which is never run")
        if location is None:
            if present := [name for name in self.source_fields if fold(name) in record.folded]:
                raise ValueError(f"names no source ({present[0]} is empty)")
            advice = "name the right one with --source-field"
            raise ValueError(f"names no source (no field {self.source_fields[0]}: {advice})")
        if not isinstance(location, str) or len(location) > 4096:
            raise ValueError("has a source that is not a path or URL")
        offset = _seconds(record, self.options.offset_field or "offset")
        duration = _seconds(record, self.options.duration_field or "duration") or row_seconds
        duration = min(duration, row_seconds)
        return SourceSpan(self._located(location), offset or 0.0, duration, offset is not None, channels_of(record))

    def _located(self, location: str) -> str:
        """Applies the longest --rewrite prefix that fits the location as written, or else its resolved form."""
        rules = self.options.rewrite or {}
        resolved = resolve(location, self.beside)
        for text in (location, resolved):
            if old := max(filter(text.startswith, rules), key=len, default=None):
                return rules[old] + text.removeprefix(old)
        return resolved


def channels_of(record: Record) -> tuple[int, ...]:
    """The channels that a record names. Other text in that field, such as a broadcaster's name, names none."""
    value = record.find(*CHANNEL_FIELDS)
    if value is None:
        return ()
    words = as_text(value).strip("[]() ").lower().replace(",", " ").split()
    words = [str(CHANNEL_NAMES.get(word, word)).removesuffix(".0") for word in words]
    return tuple(map(int, words)) if all(word.isdecimal() and len(word) < 3 for word in words) else ()


def _seconds(record: Record, name: str) -> float | None:
    if (value := record.find(name)) in (None, "NA", "N/A", "NaN", "nan", "null"):
        return None
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ValueError(f"has {name} {json.dumps(value)[:40]}, which is not a number of seconds")
    return seconds
