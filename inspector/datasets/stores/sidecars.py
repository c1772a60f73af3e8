"""Find the layout file and the metadata that lie beside a store."""

import re
from contextlib import suppress
from pathlib import Path

from inspector.datasets.layout.file import is_preset_file, read_layout_file
from inspector.datasets.metadata.formats import FORMATS
from inspector.datasets.stores.clips import TRANSCRIPT_SUFFIXES, ClipStore
from inspector.datasets.stores.registry import store_suffixes
from inspector.datasets.stores.token_lines import has_codes
from inspector.errors import InspectorError
from inspector.settings import NamedDataset
from inspector.storage.files import File, is_folder, list_files, parent
from inspector.storage.locations import base_name, is_url

METADATA_SUFFIXES = [suffix for each in FORMATS for suffix in each.suffixes]
METADATA_NAME = re.compile(rf".*({'|'.join(map(re.escape, METADATA_SUFFIXES))})(\.gz)?")
SURELY_METADATA = re.compile(r".*\.(jsonl|csv|tsv|scp)(\.gz)?|.*(meta|manifest).*")
NEVER_METADATA = re.compile(r"(.*\.)?layout\.json|errors\.jsonl|.*(config|info|stats|state|verdicts).*")
SPLITS = {"train", "training", "tr", "val", "valid", "validation", "dev", "eval", "test"}
GENERIC_WORDS = {"data", "codes", "tokens", "latents", "meta", "metas", "metadata", "manifest", "wav"}


def files_in(location: str, *, beside: bool) -> list[str]:
    """The files beside a location, or inside it. Empty if the folder cannot be listed."""
    with suppress(InspectorError):
        return list_files(parent(location) if beside else location, recursive=False)
    return []


def read_with(store: str) -> list[str]:
    """The files of its name that opening it may read: the other half of a Megatron pair, or one clip's text."""
    stem = base_name(store).partition(".")[0] + "."
    endings = TRANSCRIPT_SUFFIXES if store.endswith(ClipStore.shared_suffixes) else (".bin", ".idx")
    return [it for it in files_in(store, beside=True) if base_name(it).startswith(stem) and it.endswith(endings)]


def layout_beside(store: str) -> NamedDataset | None:
    by_name = {base_name(location): location for location in files_in(store, beside=True)}
    for name in (layout_name(store), "layout.json"):
        if name in by_name and not is_preset_file(by_name[name]):
            saved = read_layout_file(by_name[name])
            if _is_same(saved.path, store):
                return saved
    return None


def layout_name(store: str) -> str:
    return "layout.json" if is_folder(store) else f"{base_name(store).partition('.')[0]}.layout.json"


def metadata_beside(store: str) -> list[str]:
    """The files that may be this store's: `metas_val.jsonl` for `data_val.bin`. A folder's are inside it."""
    in_folder = is_folder(store)
    names = {it: base_name(it).lower() for it in files_in(store, beside=not in_folder) if not _is_same(it, store)}
    files = [it for it, name in names.items() if METADATA_NAME.fullmatch(name) and not NEVER_METADATA.fullmatch(name)]
    sure = [location for location in files if SURELY_METADATA.fullmatch(names[location])]
    if in_folder:
        return [location for location in sure if not has_codes(File(location))]
    split = _split(store)
    endings = (*store_suffixes(), *Path(store).suffixes[-1:])
    others = [_split(it) for it, name in names.items() if name.endswith(endings)]  # the other stores' splits
    same_split = [it for it in sure if _split(it) == split] or [it for it in files if split and _split(it) == split]
    return same_split or [it for it in sure if _split(it) not in others and not _conflict(split, _split(it))]


def named_alike(store: str, metadata: str) -> bool:
    return _split(metadata) <= _split(store)


def _is_same(a: str, b: str) -> bool:
    return a == b or (base_name(a) == base_name(b) and not is_url(a) and Path(a).resolve() == Path(b).resolve())


def _conflict(ours: set[str], theirs: set[str]) -> bool:
    """Whether two names are of different splits or shards. Pairing those would give rows the wrong records."""
    splits = [words & SPLITS for words in (ours, theirs)]
    numbers = [set(filter(str.isdecimal, words)) for words in (ours, theirs)]
    return any(a and b and a != b for a, b in (splits, numbers))


def _split(location: str) -> set[str]:
    """The words and numbers that set a file's name apart: {"val", "3"} for `data_val_3.bin`."""
    stem = re.sub(r"(\.[a-z]+)?(\.gz|\.xz)?$", "", base_name(location).lower(), count=1)
    return set(re.findall(r"\d+|[^\W\d_]+", stem)) - GENERIC_WORDS
