"""What a map is made from: a folder of media, a manifest or a dataset, each as numbered items."""

import math
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.file import VERSION_KEY, is_layout_file
from inspector.datasets.metadata.field_names import FieldNames, SourceSpan
from inspector.datasets.metadata.formats import kaldi
from inspector.datasets.metadata.formats.parquet import is_parquet
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Record
from inspector.datasets.stores.locate import UNFINISHED
from inspector.datasets.stores.sidecars import METADATA_NAME, STORE_SUFFIXES
from inspector.datasets.stores.token_lines import has_codes
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.settings import LayoutOptions
from inspector.storage.files import File, is_folder, list_files
from inspector.storage.locations import base_name, is_url, shown

MANIFEST_STEMS = ("manifest", "metadata")  # of a file that describes the media in its folder
RECORDS_TRIED = 100  # for a source, before a file is taken for a manifest


@dataclass(frozen=True, eq=False)
class MapItem:
    row: int
    id: str | None
    fields: dict[str, Any]
    source: SourceSpan | None
    fault: str | None = None  # why it has no source: its record's place, and what is wrong there

    @property
    def name(self) -> str:
        return self.id or (self.source and base_name(self.source.location)) or f"Row {self.row}"


@dataclass(frozen=True, eq=False)
class Collection:
    name: str
    size: int
    item: Callable[[int], MapItem]
    dataset: Dataset | None = None
    warnings: tuple[str, ...] = ()

    @property
    def noun(self) -> str:
        return "clip" if self.dataset is None else "row"


@dataclass(frozen=True)
class Opener:
    """Tells the three kinds apart. The caller says how a dataset is opened, and which files may be listed."""

    options: LayoutOptions
    open_dataset: Callable[[str], Dataset]
    job: Job
    allows: Callable[[str], bool] = lambda _: True

    def open(self, location: str) -> Collection:
        name = base_name(location).lower()
        if is_folder(location):
            found = self._folder(location)
        elif is_media(name):
            found = _of_files(shown(location), {location: base_name(location)}, {})
        else:
            found = self._table(location) if METADATA_NAME.fullmatch(name) else None
        return found or self.dataset(location)

    def dataset(self, location: str) -> Collection:
        return of_dataset(self.open_dataset(location), shown(location), self.job)

    def _folder(self, location: str) -> Collection | None:
        """None if it is a dataset's, though that may have its sources in it."""
        self.job.step(f"Listing {shown(location)}")
        folder = _normal(location).rstrip("/") + "/"
        files = {file: file.removeprefix(folder) for file in list_files(folder)}
        if not files:
            raise InspectorError(f"{shown(location)}: is empty. Name a folder of media, a manifest or a dataset.")
        beside = {name: file for file, name in files.items() if "/" not in name}
        if any(is_layout_file(name) or name == UNFINISHED or name.endswith(STORE_SUFFIXES) for name in beside):
            return None
        media = {it: name for it, name in files.items() if is_media(name) and self.allows(it)}
        if not media:
            return None
        for name, file in beside.items():
            if name.partition(".")[0].lower() in MANIFEST_STEMS and METADATA_NAME.fullmatch(name) and self.allows(file):
                try:
                    return _of_files(shown(location), media, _by_file(self._manifest(file)))
                except InspectorError as error:
                    return _of_files(shown(location), media, {}, f"The files have no metadata. {error}")
        return _of_files(shown(location), media, {})

    def _table(self, location: str) -> Collection | None:
        """Parquet and JSON are a manifest unless they hold codes, or a layout."""
        file = File(location)
        if is_parquet(file):
            with suppress(InspectorError):
                return self.dataset(location)
        elif has_codes(file) or VERSION_KEY.encode() in file.read(0, 1 << 16):
            return None
        return self._manifest(location)

    def _manifest(self, location: str) -> Collection:
        for companion in kaldi.companions(location).values():
            if not self.allows(companion):
                raise InspectorError(f"{shown(companion)}: links outside the folders that this app may open. Copy it.")
        metadata = Metadata(location, self.job)
        field_names = FieldNames(self.options, metadata.location)
        found = Collection(metadata.name, metadata.count(self.job), lambda row: _item(row, metadata, field_names))
        tried = [found.item(row) for row in range(min(found.size, RECORDS_TRIED))]
        if not any(item.source for item in tried):
            fault = tried[0].fault if tried else f"{metadata.name}: has no records"
            raise InspectorError(f"{fault}. A manifest names an audio or video file in each record.")
        return found


def of_dataset(dataset: Dataset, name: str, job: Job) -> Collection:
    return Collection(name, len(dataset), lambda row: item_of(dataset, row), dataset, dataset.check(job))


def item_of(dataset: Dataset, row: int) -> MapItem:
    return _item(row, dataset.metadata, dataset.field_names, dataset.layout.max_seconds)


def _item(row: int, metadata: Metadata | None, field_names: FieldNames, row_seconds: float = math.inf) -> MapItem:
    record: Record | None = None if metadata is None else metadata.get(row)
    if metadata is None or record is None:
        return MapItem(row, None, {}, None, f"Row {row}: has no record")
    fault = record.fault
    if not fault:
        try:
            return MapItem(row, field_names.id(record), record.fields, field_names.source(record, row_seconds))
        except ValueError as why:
            fault = str(why)
    return MapItem(row, field_names.id(record), record.fields, None, f"{record.where(metadata.name)}: {fault}")


def _of_files(name: str, relative: dict[str, str], described: dict[str, MapItem], *warnings: str) -> Collection:
    """`relative` holds each file's path in the folder."""
    files = list(relative)

    def item(row: int) -> MapItem:
        path, known = PurePosixPath(relative[files[row]]), described.get(files[row])
        fields = {"path": str(path)} | ({"folder": str(path.parent)} if path.parent.name else {})
        id_ = (known and known.id) or str(path.with_suffix(""))
        return MapItem(row, id_, fields | (known.fields if known else {}), SourceSpan(files[row], 0.0, math.inf))

    return Collection(name, len(files), item, warnings=warnings)


def _by_file(manifest: Collection) -> dict[str, MapItem]:
    """Several records for one file describe its parts, and so none describes the file."""
    sourced = [(_normal(it.source.location), it) for it in map(manifest.item, range(manifest.size)) if it.source]
    uses = Counter(location for location, _ in sourced)
    return {location: item for location, item in sourced if uses[location] == 1}


def _normal(location: str) -> str:
    return location if is_url(location) else os.path.normpath(Path(location).expanduser().absolute())
