"""Given a store, its folder or its layout file, find the store and everything that is stated about it."""

from pathlib import Path

from inspector.datasets.audio_only import audio_manifest, shards_have_codes
from inspector.datasets.layout.file import VERSION_KEY, is_layout_file, read_layout_file
from inspector.datasets.metadata.formats.shards import COMPRESSED_TARS, SUFFIXES, shard_sets
from inspector.datasets.stores.registry import holds_codes, is_named_like_a_store, only_store, store_suffixes
from inspector.datasets.stores.sidecars import METADATA_NAME, files_in, layout_beside
from inspector.datasets.streams.presets import EXAMPLE_FILES
from inspector.datasets.streams.store import STANDARD_INPUT
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media.containers import is_media
from inspector.settings import ASSETS, LayoutOptions, NamedDataset, Settings
from inspector.storage.containers.members import is_member
from inspector.storage.files import File, child, is_folder, list_files
from inspector.storage.locations import base_name, is_url, shown
from inspector.text import listed

DEMOS = {file.parent.name: str(file.parent) for file in sorted(ASSETS.glob("demo*/layout.json"))}
UNFINISHED = "UNFINISHED"  # a file that a writer keeps in its folder until it is done


def locate(text: str, settings: Settings, reader: str | None = None) -> NamedDataset:
    """A plug-in `reader` is given the path as it was named, with no search for a store in it."""
    if text == STANDARD_INPUT:
        return NamedDataset(path=text)
    named = settings.datasets.get(text)
    if named is None and text in EXAMPLE_FILES and not Path(text).exists():
        return NamedDataset(path=str(EXAMPLE_FILES[text]), preset="demo")
    if named is None:
        named = NamedDataset(path=DEMOS[text] if text in DEMOS and not Path(text).exists() else text)
    path = named.path if is_url(named.path) else str(Path(named.path).expanduser())
    found = NamedDataset(path=path) if (reader or named.reader) and is_folder(path) else _at(path)
    return found.overridden_by(named).model_copy(update={"path": found.path})


def is_dataset(text: str, settings: Settings) -> bool:
    if text in (STANDARD_INPUT, *settings.datasets, *DEMOS, *EXAMPLE_FILES) or is_named_like_a_store(base_name(text)):
        return True
    if is_member(text):
        return False
    name = base_name(text).lower()
    if is_folder(text) or METADATA_NAME.fullmatch(name) or name.endswith((*SUFFIXES, *COMPRESSED_TARS)):
        return True
    if is_url(text) or not Path(text).is_file():
        return False
    file = File(text)
    return holds_codes(file) or (not is_media(name) and bool(audio_manifest(file, LayoutOptions(), UNWATCHED)))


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
    stores = [location for name, location in files.items() if name.lower().endswith(store_suffixes())]
    stores = stores or [location for name, location in files.items() if is_layout_file(name)]
    stores = stores or _only_store(folder, list(files.values()))
    if len(stores) > 1:
        raise InspectorError(f"{shown(folder)}: holds several stores ({listed(map(base_name, stores))}). Name one.")
    return _at(stores[0]) if stores else NamedDataset(path=folder)


def _only_store(folder: str, files: list[str]) -> list[str]:
    """Shards of audio are never taken for a store, and their splits open together."""
    if shard_sets(files) and not shards_have_codes(files, LayoutOptions(), UNWATCHED):
        is_audio = {each for shards in shard_sets(files) for each in shards}
        files = [each for each in files if each not in is_audio and not each.endswith(".arrow")]
    return only_store(folder, files)


def _refuse_unfinished(files: list[str]) -> None:
    for location in files:
        if base_name(location) == UNFINISHED:
            advice = File(location).read(0, 1000).decode(errors="replace").strip()
            raise InspectorError(f"{shown(location)}: this store is not finished. {advice}")
