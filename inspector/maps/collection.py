"""Opens what a map is made from: a folder of media, a manifest or a dataset."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.file import VERSION_KEY, is_layout_file
from inspector.datasets.listing import (
    DatasetListing,
    DescribedFolder,
    Listing,
    ManifestListing,
    file_sizes,
    manifest_in,
    normal,
)
from inspector.datasets.metadata.formats import companions
from inspector.datasets.metadata.formats.parquet import is_parquet
from inspector.datasets.stores.locate import UNFINISHED
from inspector.datasets.stores.registry import store_suffixes
from inspector.datasets.stores.sidecars import METADATA_NAME
from inspector.datasets.stores.token_lines import has_codes
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.settings import LayoutOptions
from inspector.storage.files import File, is_folder, name_inside
from inspector.storage.locations import base_name, shown

RECORDS_TRIED = 100  # for a source, before a file is taken for a manifest


class SingleFile(DescribedFolder):
    def __init__(self, location: str) -> None:
        self._name = base_name(location)
        super().__init__(shown(location), "", {location: None})

    def path_of(self, row: int) -> str:
        return self._name


@dataclass(frozen=True)
class Opener:
    """Tells the three kinds apart. The caller says how a dataset is opened, and which files may be listed."""

    options: LayoutOptions
    open_dataset: Callable[[str], Dataset]
    job: Job
    allows: Callable[[str], bool] = lambda _: True

    def open(self, location: str) -> Listing:
        name, found = base_name(location).lower(), None
        if is_folder(location):
            found = self._folder(location)
        elif is_media(name):
            found = SingleFile(location)
        elif METADATA_NAME.fullmatch(name):
            found = self._table(location)
        return self.dataset(location) if found is None else found

    def dataset(self, location: str) -> Listing:
        return DatasetListing(self.open_dataset(location), shown(location), self.job)

    def _folder(self, location: str) -> Listing | None:
        """None if the folder holds a dataset, even one with its sources beside it."""
        self.job.step(f"Listing {shown(location)}")
        folder = normal(location).rstrip("/") + "/"
        sizes = file_sizes(folder)
        if not sizes:
            raise InspectorError(f"{shown(location)}: is empty. Name a folder of media, a manifest or a dataset.")
        top_level = {name: file for file in sizes if "/" not in (name := name_inside(folder, file))}
        if any(is_layout_file(name) or name == UNFINISHED or name.endswith(store_suffixes()) for name in top_level):
            return None
        media = {file: size for file, size in sizes.items() if is_media(file) and self.allows(file)}
        if not media:
            return None
        descriptions = {file for file in sizes if file.endswith(".json") and self.allows(file)}
        listing = DescribedFolder(shown(location), folder, media, descriptions)
        if (manifest := manifest_in(folder, sizes)) and all(map(self.allows, [manifest, *companions(manifest)])):
            listing.describe_by(manifest, self.options, self.job)
        return listing

    def _table(self, location: str) -> Listing | None:
        """Parquet and JSON are a manifest unless they hold codes, or a layout."""
        file = File(location)
        if is_parquet(file):
            with suppress(InspectorError):
                return self.dataset(location)
        elif has_codes(file) or VERSION_KEY.encode() in file.read(0, 1 << 16):
            return None
        return self._manifest(location)

    def _manifest(self, location: str) -> ManifestListing:
        for companion in companions(location):
            if not self.allows(companion):
                raise InspectorError(f"{shown(companion)}: links outside the folders that this app may open. Copy it.")
        manifest = ManifestListing(location, self.options, self.job)
        tried = list(islice(manifest, RECORDS_TRIED))
        if not any(entry.source for entry in tried):
            fault = tried[0].fault if tried else f"{manifest.name}: has no records"
            raise InspectorError(f"{fault}. A manifest names an audio or video file in each record.")
        return manifest
