"""Find the files in a folder that are parts of one store."""

import re
from collections.abc import Iterable

from inspector.datasets.metadata.formats.parquet import is_parquet
from inspector.datasets.stores.token_lines import has_codes
from inspector.errors import InspectorError
from inspector.storage.files import File
from inspector.storage.locations import base_name, shown
from inspector.text import listed

MAY_BE_A_SHARD = re.compile(r"(?!meta)([^.]+(\.(jsonl?(\.gz)?|tar))?|.*\.parquet)")


def shards_among(locations: Iterable[str]) -> list[File]:
    """Parquet files or token lines whose names differ only in numbers. Parts of several splits are never joined."""
    by_pattern: dict[str, list[str]] = {}
    for location in locations:
        if MAY_BE_A_SHARD.fullmatch(base_name(location)):
            by_pattern.setdefault(re.sub(r"[0-9a-f-]{12,}|[0-9]+", "*", location), []).append(location)
    stores = [parts for parts in list(by_pattern.values())[:100] if holds_codes(File(parts[0]))]
    if len(stores) > 1:
        raise InspectorError(f"{listed(shown(parts[0]) for parts in stores)}: are different stores. Name one.")
    return [File(location) for parts in stores for location in parts]


def holds_codes(file: File) -> bool:
    return is_parquet(file) or has_codes(file)
