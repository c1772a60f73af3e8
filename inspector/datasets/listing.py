"""A folder of media, a manifest or a dataset as numbered entries. `extract`, the map and the page all read these."""

import math
import os
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, cast

from inspector.datasets.metadata.field_names import FieldNames, SourceSpan
from inspector.datasets.metadata.formats.clip_fields import clip_fields, json_beside
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Manifest, Record
from inspector.datasets.stores.sidecars import METADATA_NAME
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.settings import LayoutOptions
from inspector.storage.files import name_inside, stamped_files, walk_files
from inspector.storage.locations import base_name, is_url

if TYPE_CHECKING:
    from inspector.datasets.dataset import Dataset

MANIFEST_STEMS = ("manifest", "metadata")  # of a file that describes the media in its folder


@dataclass(frozen=True, eq=False)
class Entry:
    """A row without its codes: what it is called, its record's fields, and where its sound is."""

    row: int
    id: str | None
    fields: dict[str, Any]
    source: SourceSpan | None
    fault: str | None = None  # why it has no source: its record's place, and what is wrong there
    line: int | None = None  # of its record
    size: int | None = None  # of its file in bytes, if it was listed from a folder

    @property
    def name(self) -> str:
        if self.id:
            return self.id
        return base_name(self.source.location) if self.source else f"Row {self.row}"


class Listing(ABC):
    name: str  # for messages
    noun = "clip"
    dataset: "Dataset | None" = None  # whose rows the entries are
    warnings: tuple[str, ...] = ()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, row: int) -> Entry: ...

    def __iter__(self) -> Iterator[Entry]:
        return (self[row] for row in range(len(self)))


class FolderListing(Listing):
    """A file's id is its path in the folder, without the suffix unless two files differ only in that."""

    def __init__(self, name: str, folder: str, sizes: Mapping[str, int | None], others: Collection[str] = ()) -> None:
        """`sizes` has the files to list, as `file_sizes` gives them. A `.json` among `others` describes its clip."""
        self.name, self._folder, self._sizes, self._others = name, folder, sizes, others
        self._files = list(sizes)
        self._stems = Counter(self.path_of(row).rpartition(".")[0] for row in range(len(self)))

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, row: int) -> Entry:
        file, path = self._files[row], self.path_of(row)
        stem = path.rpartition(".")[0]
        fields = next((clip_fields(each) for each in json_beside(file) if each in self._others), {})
        return Entry(row, stem if self._stems[stem] == 1 else path, fields, SourceSpan(file), size=self._sizes[file])

    def path_of(self, row: int) -> str:
        """The file's path inside the folder."""
        return name_inside(self._folder, self._files[row])


class DescribedFolder(FolderListing):
    """Each file has its path and its subfolder as fields, and those of its record in a manifest."""

    def __init__(self, name: str, folder: str, sizes: Mapping[str, int | None], others: Collection[str] = ()) -> None:
        super().__init__(name, folder, sizes, others)
        self._described: dict[str, Entry] = {}  # by file

    def describe_by(self, manifest: str, options: LayoutOptions, job: Job) -> None:
        """Several records for one file describe its parts, and so none of them describes the file."""
        by_file = defaultdict(list)
        try:
            listing = ManifestListing(manifest, options, job)
            for entry in listing:
                if entry.source:
                    by_file[normal(entry.source.location)].append(entry)
        except InspectorError as error:
            self.warnings = (f"The files have no metadata. {error}",)
            return
        self._described = {file: entries[0] for file, entries in by_file.items() if len(entries) == 1}
        self.warnings = listing.warnings
        if not by_file:
            self.warnings += (f"The files have no metadata. {listing.name}: names no source. See --source-field.",)
        elif others := len(listing) - len(self._described.keys() & set(map(normal, self._files))):
            what = f"{others:,} of its records name no file here, or parts of one"
            self.warnings += (f"{listing.name}: {what}. Open it, and not its folder, to see every record.",)

    def __getitem__(self, row: int) -> Entry:
        entry, path = super().__getitem__(row), PurePosixPath(self.path_of(row))
        id_, fields = entry.id, {"path": str(path)} | entry.fields
        if path.parent.name:
            fields["folder"] = str(path.parent)
        if self._described and (described := self._described.get(normal(self._files[row]))):
            id_ = described.id or id_
            fields |= described.fields
        return replace(entry, id=id_, fields=fields)


class ManifestListing(Listing):
    def __init__(self, manifest: str | Manifest, options: LayoutOptions, job: Job) -> None:
        self.metadata = Metadata(manifest, job)
        self.name = self.metadata.name
        self.warnings = self.metadata.warnings
        self._count = self.metadata.count(job)
        self._field_names = FieldNames(options, self.metadata.location)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> Entry:
        return _entry(row, self.metadata[row], self.name, self._field_names)

    def __iter__(self) -> Iterator[Entry]:
        """Reads whole pages of records, which is quicker than asking for each."""
        return (_entry(row, record, self.name, self._field_names) for row, record in enumerate(self.metadata))


class DatasetListing(Listing):
    dataset: "Dataset"
    noun = "row"

    def __init__(self, dataset: "Dataset", name: str, job: Job) -> None:
        self.dataset, self.name, self.warnings = dataset, name, dataset.check(job)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, row: int) -> Entry:
        return entry_of(self.dataset, row)


def entry_of(dataset: "Dataset", row: int) -> Entry:
    record = dataset.record(row)
    if dataset.metadata is None or record is None:
        return Entry(row, None, {}, None, f"Row {row}: has no record")
    return _entry(row, record, dataset.metadata.name, dataset.field_names, dataset.layout.max_seconds)


def manifest_in(folder: str, files: Iterable[str]) -> str | None:
    """The file at the top of a folder that describes its media, as `metadata.csv` does for Hugging Face."""
    for file in files:
        name = name_inside(folder, file)
        if name.partition(".")[0].lower() in MANIFEST_STEMS and METADATA_NAME.fullmatch(name):
            return file
    return None


def normal(location: str) -> str:
    return location if is_url(location) else os.path.normpath(Path(location).expanduser().absolute())


def file_sizes(folder: str) -> dict[str, int]:
    """The bytes of each file under a folder, media or not, in the order of their paths."""
    stamps = cast(dict[str, list[int]], stamped_files(folder))  # each begins with the size
    return {file: stamp[0] for file, stamp in stamps.items()}


def media_files(folder: str) -> Iterator[str]:
    """The media among a local folder's `file_sizes`. It reads no more of a large folder than is asked for."""
    return (file.path for file in walk_files(folder, skip_unreadable=True) if is_media(file.name))


def _entry(row: int, record: Record, file: str, field_names: FieldNames, row_seconds: float = math.inf) -> Entry:
    source, fault = None, record.fault
    if not fault:
        try:
            source = field_names.source(record, row_seconds)
        except ValueError as error:
            fault = str(error)
    if fault:
        fault = f"{record.where(file)}: {fault}"
    return Entry(row, field_names.id(record), record.fields, source, fault, record.line)
