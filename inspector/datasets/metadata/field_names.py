"""Which of a record's fields name its clip and its source."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass

from inspector.datasets.metadata.records import Record, as_text, fold
from inspector.settings import LayoutOptions
from inspector.storage.locations import redacted, resolve

ID_FIELDS = ("id", "key", "utt", "uid", "utt_id")
SOURCE_FIELDS = (
    *("s3_filepath", "audio_filepath", "path", "file_name", "filepath"),
    *("audio_path", "wav", "url", "audio", "filename"),
)
TEXT_FIELDS = ("text", "transcript", "transcription", "sentence", "caption", "lyrics")
COMMAND_FIELD = "shell_command"  # in place of a source, in a wav.scp


@dataclass(frozen=True)
class SourceSpan:
    location: str
    offset: float  # seconds
    duration: float  # at most this many seconds belong to the row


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
        """None if it has none that can be read."""
        with suppress(ValueError):
            return _seconds(record, self.options.offset_field or "offset")
        return None

    def named_source(self, record: Record) -> object:
        """As the record has it."""
        more = [] if self.options.source_field else [key for key in record.folded if key.endswith("_file_name")]
        value = record.find(*self.source_fields, *more)
        return value.get("path") if isinstance(value, dict) else value  # a Hugging Face audio column

    def source(self, record: Record, row_seconds: float = math.inf) -> SourceSpan:
        """Raises ValueError with what is wrong with the record."""
        location = self.named_source(record)
        if location is None and COMMAND_FIELD in record.fields:
            raise ValueError("gives a shell command for its source, which is never run")
        if location is None:
            present = [name for name in self.source_fields if fold(name) in record.folded]
            advice = f"no field {self.source_fields[0]}: name the right one with --source-field"
            raise ValueError(f"names no source ({f'{present[0]} is empty' if present else advice})")
        if not isinstance(location, str) or len(location) > 4096:
            raise ValueError("has a source that is not a path or URL")
        offset = _seconds(record, self.options.offset_field or "offset") or 0.0
        duration = _seconds(record, self.options.duration_field or "duration") or row_seconds
        return SourceSpan(self._located(location), offset, min(duration, row_seconds))

    def _located(self, location: str) -> str:
        """The longest prefix that fits is rewritten, as the record has it or else once it is resolved."""
        rules = self.options.rewrite or {}
        resolved = resolve(location, self.beside)
        for text in (location, resolved):
            if old := max(filter(text.startswith, rules), key=len, default=None):
                return rules[old] + text.removeprefix(old)
        return resolved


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
