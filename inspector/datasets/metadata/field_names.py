"""Which of a record's fields name its clip and its source."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from inspector.datasets.metadata.records import Record, as_text
from inspector.datasets.metadata.source_paths import SourcePaths
from inspector.datasets.metadata.spans import channels_of, duration_of, span_of
from inspector.jobs import UNWATCHED, Job
from inspector.media.clip import Clip
from inspector.media.spans import open_span
from inspector.settings import LayoutOptions
from inspector.storage.containers.members import is_member, split_member
from inspector.storage.locations import base_name, redacted, shown

# The first release's names come first in each list, so that a record which has two of them keeps its meaning.
FIRST_ID_FIELDS = ("id", "key", "utt", "uid", "utt_id")
FIRST_SOURCE_FIELDS = (
    *("s3_filepath", "audio_filepath", "path", "file_name", "filepath"),
    *("audio_path", "wav", "url", "audio", "filename"),
)
ID_FIELDS = (*FIRST_ID_FIELDS, "uttid", "utterance_id", "segment_id", "sample_id", "clip_id", "__key__")
SOURCE_FIELDS = (
    *FIRST_SOURCE_FIELDS,
    *("audio_file", "audio_filename", "audio_file_path", "audio_url", "file", "file_path", "fname"),
    *("wav_path", "wav_file", "wav_filename", "wav_filepath", "video_path", "video"),
)
TEXT_FIELDS = (
    *("text", "transcript", "transcription", "sentence", "caption", "lyrics"),
    *("normalized_text", "text_normalized", "raw_text", "raw_transcription", "tgt_text", "txt", "wrd", "description"),
)
NEVER_NUMBERS = frozenset({*ID_FIELDS, *SOURCE_FIELDS, *TEXT_FIELDS})
AUDIO_COLUMN = re.compile(r"(.*_)?(audio|wav|speech|flac|mp3|ogg|opus|m4a|video|mp4)(_data|_bytes)?")
ROOT_FIELD = "source_root"  # the folder that a fairseq list states
NO_SOURCE_FIELD = "no_source"  # why a lhotse cut cannot be played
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
            return self._span(record)[0]
        return None

    def named_source(self, record: Record) -> object:
        """The source as it is written in the record: not checked, resolved or rewritten."""
        more = [] if self.options.source_field else [key for key in record.folded if key.endswith("_file_name")]
        value = record.find(*self.source_fields, *more)
        if isinstance(value, dict):  # a Hugging Face audio column, or SpeechBrain's part of a file
            value = value.get("path", value.get("file"))
        if value is None and (held := self.held_audio(record)):
            return base_name(held)
        return value

    def held_audio(self, record: Record) -> str | None:
        """The location of the audio that the record's own container holds. Readers give it as {"bytes": LOCATION}."""
        if self.options.source_field:
            return _held(record.find(self.options.source_field))
        cells = {key: value for key, value in record.folded.items() if isinstance(value, dict) and "bytes" in value}
        if not cells or is_member(str(record.find(SOURCE_FIELDS[0]))):  # `extract` has said which it read
            return None
        # The column is chosen by name, so that another never stands in where it is null.
        names = [key for key in ("audio", *cells) if key in cells and AUDIO_COLUMN.fullmatch(key)]
        names += [key for key, cell in cells.items() if len(cell) > 1 and not re.search("ima?g|pdf", key)]
        names += [key for key in ("bytes", "data") if key in cells]
        return _held(cells[names[0]]) if names else None

    def source(self, record: Record, row_seconds: float = math.inf) -> SourceSpan:
        """Raises ValueError with what is wrong with the record."""
        location = self.held_audio(record) or self.named_source(record)
        if location is None and COMMAND_FIELD in record.fields:
            raise ValueError("gives a shell command for its source, which is never run")
        if location is None and NO_SOURCE_FIELD in record.fields:
            raise ValueError(record.fields[NO_SOURCE_FIELD])
        if location is None:
            if present := [name for name in self.source_fields if record.has(name)]:
                raise ValueError(f"names no source ({present[0]} is empty)")
            advice = "name the right one with --source-field"
            raise ValueError(f"names no source (no field {self.source_fields[0]}: {advice})")
        if not isinstance(location, str) or len(location) > 4096:
            raise ValueError("has a source that is not a path or URL")
        offset, duration = self._span(self._with_part(record))
        root = record.fields.get(ROOT_FIELD)
        is_held = location in map(_held, record.fields.values())  # so it has only its own channels
        file, member = split_member(location)
        if member and file == shown(self.beside):  # a record never has the signature of its container's URL
            location = self.beside + member
        else:
            location = self._paths.locate(file, root if isinstance(root, str) else None) + member
        duration = min(duration or math.inf, row_seconds)
        return SourceSpan(location, offset or 0.0, duration, offset is not None, () if is_held else channels_of(record))

    def _span(self, record: Record) -> tuple[float | None, float | None]:
        """Audio in a container is cut already. Its times tell where from, and count only if a flag names them."""
        if self.held_audio(record) and not self.options.offset_field:
            return None, duration_of(record, self.options)
        return span_of(record, self.options)

    def _with_part(self, record: Record) -> Record:
        """SpeechBrain may put the start and the stop inside the source's field, and calls the duration `length`."""
        part = record.fields.get("wav")
        if isinstance(part, dict) and "file" in part:
            return Record(record.line, {"duration": record.find("length")} | part | record.fields)
        return record

    @cached_property
    def _paths(self) -> SourcePaths:
        return SourcePaths(self.options, self.beside)


def _held(value: object) -> str | None:
    location = value.get("bytes") if isinstance(value, dict) else None
    return location if isinstance(location, str) and is_member(location) else None
