"""The folder chooser's route. It lists what lies under the operator's folders, and nothing else."""

import os
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from fastapi import APIRouter, Query, Response

from inspector.datasets.layout.file import is_layout_file
from inspector.datasets.stores.registry import is_named_like_a_store, store_suffixes
from inspector.datasets.stores.sidecars import METADATA_NAME
from inspector.errors import InspectorError, cause
from inspector.media.containers import is_media
from inspector.storage.files import natural_order
from inspector.ui.app.access import Folders
from inspector.ui.http import ThisWorkspace, json_response

PAGE = 200  # entries in a reply
NAMES_TRIED = 100  # of a subfolder, to tell what it holds

Wanted = Literal["clip", "dataset"]

router = APIRouter()


class Entry(TypedDict):
    name: str
    path: str
    isFolder: bool
    opensAs: str | None  # judged by names alone; None if it does not look like what is wanted


class FolderPage(TypedDict):
    trail: list[tuple[str, str]]  # names and paths, from the operator's folder down to this one
    entries: list[Entry]
    total: int  # of the names that fit
    next: int | None  # where the next page starts


@router.get("/folders")
def folder_page(
    workspace: ThisWorkspace, wanted: Wanted, path: str = "", narrow: str = "", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    return json_response(list_folder(workspace.folders, wanted, path, narrow, start))


def list_folder(folders: Folders, wanted: Wanted, path: str, narrow: str = "", start: int = 0) -> FolderPage:
    """The names that hold each word of `narrow`. With no `path`, they are those of the operator's folders."""
    trail = _trail(folders, path) if path else []
    if trail:
        folder, names = trail[-1], _names(trail[-1])
    else:
        folder, names = Path(), [(str(root), True) for root in dict.fromkeys(folders.roots)]
    for word in narrow.casefold().split():
        names = [each for each in names if word in each[0].casefold()]
    # Links are followed only for the page that is sent, as a folder may hold 100,000 of them.
    page = [(folder / name, is_folder) for name, is_folder in names[start : start + PAGE]]
    return {
        "trail": [(each.name or str(each), str(each)) for each in trail],
        "entries": [_entry(each, is_folder, wanted) for each, is_folder in page if folders.allows(each)],
        "total": len(names),
        "next": start + PAGE if start + PAGE < len(names) else None,
    }


def _trail(folders: Folders, path: str) -> list[Path]:
    """The folders from the nearest of the operator's down to this one, with links and `..` resolved."""
    real = Path(folders.check(path)).expanduser().resolve()
    trail = [real]
    while trail[0] not in folders.roots and trail[0].parent != trail[0]:
        trail.insert(0, trail[0].parent)
    if trail[0] not in folders.roots or not folders.allows(real):
        raise InspectorError(f"{path}: is outside the folders that this app may open. Choose one from All folders.")
    return trail


def _names(folder: Path) -> list[tuple[str, bool]]:
    """Each name, and whether it is a folder's. Folders come first."""
    try:
        return _read_names(folder, folder.stat().st_mtime_ns)
    except OSError as error:
        raise InspectorError(f"{folder.name}: cannot be listed ({cause(error)}). Choose another folder.") from None


@lru_cache(maxsize=4)
def _read_names(folder: Path, _modified: int) -> list[tuple[str, bool]]:
    """Kept until the folder changes, because each key that narrows the list asks again."""
    names = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # a link in a loop
                if not entry.name.startswith("."):
                    names.append((entry.name, entry.is_dir()))
    return sorted(names, key=lambda each: (not each[1], natural_order(each[0].casefold())))


def _entry(path: Path, is_folder: bool, wanted: Wanted) -> Entry:
    if wanted == "clip":
        opens_as = "media" if not is_folder and is_media(path.name) else None
    else:
        opens_as = _folder_kind(path) if is_folder else _file_kind(path.name.lower())
    return {"name": path.name or str(path), "path": str(path), "isFolder": is_folder, "opensAs": opens_as}


def _file_kind(name: str) -> str | None:
    if is_layout_file(name):
        return "layout"
    if name.endswith(store_suffixes()):
        return "store"
    if METADATA_NAME.fullmatch(name):
        return "table"
    return "data" if is_named_like_a_store(name) else None


def _folder_kind(folder: Path) -> str | None:
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name.lower() for entry in islice(entries, NAMES_TRIED) if not entry.name.startswith(".")]
        kinds = set(map(_file_kind, names))
        if kinds & {"layout", "store"} or (folder / "layout.json").is_file():
            return "store"
        if any(map(is_media, names)):
            return "media"
        if any(is_named_like_a_store(name) and not name.endswith(".json") for name in names):
            return "data"
    return None
