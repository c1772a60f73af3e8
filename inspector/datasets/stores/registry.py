"""The kinds of store, and which of them a file or a folder is."""

import re
from collections.abc import Collection

from inspector.datasets.stores.arrow import ArrowStore
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.clips import ClipStore
from inspector.datasets.stores.dac_files import DacFiles
from inspector.datasets.stores.fixed import RawStore
from inspector.datasets.stores.keyed import KeyedStore
from inspector.datasets.stores.megatron import MegatronStore
from inspector.datasets.stores.npy import NpyStore
from inspector.datasets.stores.parquet import ParquetStore
from inspector.datasets.stores.plugins import PluginStore, installed_readers, reader_for
from inspector.datasets.stores.token_lines import TokenLines
from inspector.datasets.stores.unit_lines import UnitLines
from inspector.datasets.stores.webdataset import WebDatasetStore
from inspector.datasets.streams.store import TokenTextStore
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage.files import File, is_folder, stamped_files
from inspector.storage.locations import base_name, shown
from inspector.text import listed

# The first kind that recognizes a file or a folder opens it, so add a new kind at the front.
STORES: list[type[Store]] = [
    MegatronStore,
    RawStore,
    DacFiles,
    NpyStore,
    ClipStore,
    KeyedStore,
    ParquetStore,
    ArrowStore,
    WebDatasetStore,
    UnitLines,
    TokenLines,
    TokenTextStore,
]
MOST_SHARD_GROUPS = 100  # the first file of each group is opened, to see whether it holds codes


def open_store(stated: NamedDataset, job: Job) -> Store:
    if reader := reader_for(stated):
        return PluginStore(reader, stated)
    if not is_folder(stated.path):
        return _open_files([File(stated.path)], stated, job)
    job.step(f"Listing {base_name(stated.path)}")
    files = stamped_files(stated.path)
    for kind in STORES:
        if kind.recognizes_folder(files, stated):
            return kind.open_folder(files, stated, job)
    if shards := _shards(files):
        return _open_files(shards, stated, job)
    kinds = "; ".join([*(kind.kind for kind in STORES), *installed_readers()])
    raise InspectorError(f"{shown(stated.path)}: holds no store ({kinds}). Name the file itself, or give --reader.")


def store_suffixes() -> tuple[str, ...]:
    """The endings of files that are each a whole store."""
    own = [suffix for kind in STORES for suffix in kind.suffixes]
    return (*own, *(suffix for reader in installed_readers().values() for suffix in reader.suffixes))


def is_named_like_a_store(name: str) -> bool:
    shared = (suffix for kind in STORES for suffix in kind.shared_suffixes)
    return name.lower().endswith((*store_suffixes(), *shared))


def holds_codes(file: File) -> bool:
    return any(kind.holds_codes(file) for kind in STORES)


def only_store(folder: str, locations: Collection[str]) -> list[str]:
    """The one file that is the folder's whole store. Empty if the store is spread over files, or there is none."""
    for kind in STORES:
        if whole := kind.alone_among(locations):
            return whole
    if any(kind.recognizes_folder(locations, NamedDataset(path=folder)) for kind in STORES):
        return []
    shards = _shards(locations)
    return [shards[0].location] if len(shards) == 1 else []


def _open_files(files: list[File], stated: NamedDataset, job: Job) -> Store:
    """Any bytes may be a headerless memmap, so that is what a file is if no kind recognizes it."""
    kind = next((kind for kind in STORES if kind.recognizes(files[0])), RawStore)
    return kind.open(files, stated, job)


def _shards(locations: Collection[str]) -> list[File]:
    """The files of codes whose names differ only in numbers. Shards of different splits are never joined."""
    groups: dict[str, list[str]] = {}
    for location in locations:
        name = base_name(location)
        if not name.startswith("meta") and any(kind.shard_name and kind.shard_name.fullmatch(name) for kind in STORES):
            groups.setdefault(re.sub(r"[0-9a-f-]{12,}|[0-9]+", "*", location), []).append(location)
    stores = [group for group in list(groups.values())[:MOST_SHARD_GROUPS] if _is_shard(File(group[0]))]
    if len(stores) > 1:
        raise InspectorError(f"{listed(shown(group[0]) for group in stores)}: are different stores. Name one.")
    return [File(location) for group in stores for location in group]


def _is_shard(file: File) -> bool:
    return any(kind.shard_name and kind.holds_codes(file) for kind in STORES)
