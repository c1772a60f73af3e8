"""Which seconds and which channels of its source a record names."""

import json
import math
import re
from contextlib import suppress

from inspector.datasets.metadata.records import Record, as_text, fold
from inspector.settings import LayoutOptions

_UNITS = ("", "_s", "_sec", "_secs", "_seconds", "_ms")
OFFSET_FIELDS = tuple(f"offset{unit}" for unit in _UNITS)
START_FIELDS = tuple(f"{name}{unit}" for name in ("start", "start_time", "begin", "begin_time") for unit in _UNITS)
END_FIELDS = tuple(f"{name}{unit}" for name in ("end", "end_time", "stop", "stop_time") for unit in _UNITS)
DURATION_FIELDS = tuple(f"{name}{unit}" for name in ("duration", "dur") for unit in _UNITS)
TIME_FIELDS = frozenset({*OFFSET_FIELDS, *START_FIELDS, *END_FIELDS, *DURATION_FIELDS})
CHANNEL_FIELDS = ("file_channel", "channel", "channel_selector")
CHANNEL_NAMES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}  # A and B are the sides of a telephone call
EMPTY = (None, "NA", "N/A", "NaN", "nan", "null", "None", "<NA>")
COUNTS_A_SECOND = (1000, 8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 96000)  # milliseconds, or samples


def span_of(record: Record, options: LayoutOptions) -> tuple[float | None, float | None]:
    """Its offset and its duration in seconds, each None if it has none. Raises ValueError with what is wrong."""
    duration = duration_of(record, options)
    if options.offset_field:
        start_field = options.offset_field if record.has(options.offset_field) else None
    else:
        start_field = record.first_of(OFFSET_FIELDS) or record.first_of(START_FIELDS)
    if start_field is None:
        return None, duration
    end_field = record.first_of(END_FIELDS)
    is_offset = bool(options.offset_field) or start_field in OFFSET_FIELDS
    # A start alone may be a label's onset, and a date says when the recording was made.
    if not is_offset and (not (end_field or duration) or _is_date(record.find(start_field))):
        return None, duration
    if (start := _seconds(record, start_field)) is None:
        raise ValueError(f"has an empty or NaN {start_field}, where its start in the file should be")
    if end_field is None or (is_offset and duration):
        return start, duration
    end = None if record.find(end_field) in (-1, "-1") else _seconds(record, end_field)  # -1 is the file's end
    if end is None:
        return start, duration
    if end <= start:
        raise ValueError(f"has {end_field} {end:g}, which is not after its {start_field} of {start:g}")
    # SpeechBrain counts its start and stop in samples. Only the duration beside them shows that.
    counts = (end - start) / duration if duration else 1
    unit = next((each for each in COUNTS_A_SECOND if abs(counts / each - 1) < 0.03), 1)
    return start / unit, round((end - start) / unit, 9)


def duration_of(record: Record, options: LayoutOptions) -> float | None:
    return _seconds(record, options.duration_field or record.first_of(DURATION_FIELDS)) or None


def channels_of(record: Record) -> tuple[int, ...]:
    """The channels that a record names. Other text in that field, such as a broadcaster's name, names none."""
    value = record.find(*CHANNEL_FIELDS)
    if value is None:
        return ()
    words = as_text(value).strip("[]() ").lower().replace(",", " ").split()
    words = [str(CHANNEL_NAMES.get(word, word)).removesuffix(".0") for word in words]
    return tuple(map(int, words)) if all(word.isdecimal() and len(word) < 3 for word in words) else ()


def units_a_second(field: str) -> int:
    """A time is in seconds, unless its field's name says milliseconds."""
    return 1000 if fold(field).endswith("_ms") else 1


def _seconds(record: Record, name: str | None) -> float | None:
    """A number, which may have a decimal comma, or a time such as 01:02:03.5."""
    if name is None or (value := record.find(name)) in EMPTY:
        return None
    seconds = math.nan
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, str):
            seconds = float(value)
        elif len(parts := value.replace(",", ".").split(":")) <= 3:
            seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
    if not 0 <= seconds < math.inf:
        raise ValueError(f"has {name} {json.dumps(value)[:40]}, which is not a number of seconds")
    return seconds / units_a_second(name)


def _is_date(value: object) -> bool:
    if isinstance(value, int | float):
        return value > 1e9  # seconds since 1970
    return isinstance(value, str) and re.match(r"\d+[-/.]\d+[-/.]\d", value) is not None
