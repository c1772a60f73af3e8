"""The fields in a `.json` of a clip's own name, as audiocraft and Emilia keep them."""

from pathlib import PurePosixPath
from typing import Any

from inspector.datasets.metadata.field_names import ID_FIELDS, SOURCE_FIELDS
from inspector.datasets.metadata.formats.lines import whole_text
from inspector.datasets.metadata.records import fold, parse
from inspector.datasets.metadata.spans import CHANNEL_FIELDS, END_FIELDS, OFFSET_FIELDS, START_FIELDS
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.storage.files import File

MOST_BYTES = 1 << 20
# In such a file these tell where the clip was cut from, and audiocraft's `key` is the musical one.
NOT_OF_THE_CLIP = frozenset({*SOURCE_FIELDS, *OFFSET_FIELDS, *START_FIELDS, *END_FIELDS, *CHANNEL_FIELDS, *ID_FIELDS})


def json_beside(clip: str) -> list[str]:
    """Where it may be: `a.json` or `a.wav.json`, for `a.wav`."""
    return [clip.removesuffix(PurePosixPath(clip).suffix) + ".json", f"{clip}.json"]


def clip_fields(location: str) -> dict[str, Any]:
    """The fields of such a file. If it cannot be read, the one field `json_fault` says why."""
    try:
        text = whole_text(File(location), MOST_BYTES, UNWATCHED)
    except InspectorError as error:
        return {"json_fault": str(error)}
    if text is None:
        return {"json_fault": f"{location}: is over {MOST_BYTES >> 20} MB"}
    record = parse(0, text.decode(errors="replace"))
    if record.fault:
        return {"json_fault": f"{location}: {record.fault}"}
    return {f"json_{key}" if fold(key) in NOT_OF_THE_CLIP else key: value for key, value in record.fields.items()}
