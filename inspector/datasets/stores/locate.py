"""From a store, its folder or its layout file, to the store and all that is stated about it."""

import re
from pathlib import Path

from inspector.datasets.layout.file import VERSION_KEY, is_layout_file, read_layout_file
from inspector.datasets.stores.clips import CLIP_SUFFIXES
from inspector.datasets.stores.shards import holds_codes, shards_among
from inspector.datasets.stores.sidecars import STORE_SUFFIXES, files_in, layout_beside
from inspector.errors import InspectorError
from inspector.settings import ASSETS, NamedDataset, Settings
from inspector.storage.files import File, child, is_folder, list_files
from inspector.storage.locations import base_name, is_url, shown
from inspector.text import listed

DEMOS = {file.parent.name: str(file.parent) for file in sorted(ASSETS.glob("demo*/layout.json"))}
UNFINISHED = "UNFINISHED"  # a file that a writer keeps in its folder until it is done
OTHER_SUFFIXES = (".json", ".jsonl", ".jsonl.gz", ".parquet", *CLIP_SUFFIXES)


def locate(text: str, settings: Settings) -> NamedDataset:
    named = settings.datasets.get(text)
    if named is None:
        named = NamedDataset(path=DEMOS[text] if text in DEMOS and not Path(text).exists() else text)
    found = _at(named.path if is_url(named.path) else str(Path(named.path).expanduser()))
    return found.overridden_by(named).model_copy(update={"path": found.path})


def is_dataset(text: str, settings: Settings) -> bool:
    if (
        text in settings.datasets
        or text in DEMOS
        or base_name(text).lower().endswith((*STORE_SUFFIXES, *OTHER_SUFFIXES))
    ):
        return True
    return is_folder(text) or (not is_url(text) and Path(text).is_file() and holds_codes(File(text)))


def _at(location: str) -> NamedDataset:
    if is_folder(location):
        return _in_folder(location)
    name = base_name(location)
    if is_layout_file(name) or (name.endswith(".json") and VERSION_KEY.encode() in File(location).read(0, 1 << 16)):
        return read_layout_file(location)
    _refuse_unfinished(files_in(location, beside=True))
    return layout_beside(location) or NamedDataset(path=location)


def _in_folder(folder: str) -> NamedDataset:
    if folder.startswith("http"):
        return read_layout_file(child(folder, "layout.json"))
    files = {base_name(location): location for location in list_files(folder, recursive=False)}
    _refuse_unfinished(list(files.values()))
    if "layout.json" in files:
        return read_layout_file(files["layout.json"])
    stores = [location for name, location in files.items() if name.lower().endswith(STORE_SUFFIXES)]
    stores = stores or [location for name, location in files.items() if is_layout_file(name)]
    arrays = [location for name, location in files.items() if name.endswith(CLIP_SUFFIXES)]
    if (
        not stores
        and len(arrays) == 1
        and re.search(rb"'shape': \((?!1,)\d+, \d+, \d+\)", File(arrays[0]).read(0, 256))
    ):
        stores = arrays
    if not (stores or arrays) and len(shards := shards_among(files.values())) == 1:
        stores = [shards[0].location]
    if len(stores) > 1:
        raise InspectorError(f"{shown(folder)}: holds several stores ({listed(map(base_name, stores))}). Name one.")
    return _at(stores[0]) if stores else NamedDataset(path=folder)


def _refuse_unfinished(files: list[str]) -> None:
    for location in files:
        if base_name(location) == UNFINISHED:
            advice = File(location).read(0, 1000).decode(errors="replace").strip()
            raise InspectorError(f"{shown(location)}: this store is not finished. {advice}")
