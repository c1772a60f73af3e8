"""A team's own reader of stores. The contract is in docs/plugins.md."""

import functools
import importlib.metadata
import inspect
import logging
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.arrays import is_number_list
from inspector.datasets.stores.base import Store, as_row
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.models.plugins.discovery import class_in_file
from inspector.settings import LayoutOptions, NamedDataset, validated
from inspector.storage import cache
from inspector.storage.files import File, child, is_folder, stamped_files
from inspector.storage.locations import base_name, fetch, is_url, shown
from inspector.text import listed

ENTRY_POINTS = "inspector.readers"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reader:
    name: str
    plugin: type
    version: str

    @property
    def suffixes(self) -> tuple[str, ...]:
        declared = getattr(self.plugin, "suffixes", ())
        return tuple(suffix.lower() for suffix in ([declared] if isinstance(declared, str) else declared))


def reader_for(stated: NamedDataset) -> Reader | None:
    """The one that is named, or else an installed one that claims the file's suffix."""
    installed = installed_readers()
    if stated.reader is None:
        name = base_name(stated.path).lower()
        return next((each for each in installed.values() if name.endswith(each.suffixes)), None)
    if ".py:" in stated.reader:
        file, _, name = stated.reader.rpartition(":")
        return Reader(name, *class_in_file(file, name))
    if stated.reader not in installed:
        others = f", or as one of {listed(installed)}" if installed else ""
        raise InspectorError(f"{stated.reader}: is not an installed reader. Name it as file.py:Class{others}.")
    return installed[stated.reader]


@functools.cache
def installed_readers() -> dict[str, Reader]:
    """A broken one is left out with a warning, so that every other store still opens."""
    readers = {}
    for point in importlib.metadata.entry_points(group=ENTRY_POINTS):
        try:
            plugin = point.load()
            version = cache.digest(Path(inspect.getfile(plugin)).read_bytes(), point.dist and point.dist.version)
            readers[point.name] = Reader(point.name, plugin, version)
        except Exception as error:
            log.warning("The reader %s cannot be loaded (%s). Repair or uninstall it.", point.value, cause(error))
    return readers


class PluginStore(Store):
    is_sequential = True  # a reader need not be safe for threads

    def __init__(self, reader: Reader, stated: NamedDataset) -> None:
        if not all(hasattr(reader.plugin, method) for method in ("__len__", "__getitem__")):
            raise InspectorError(f"{reader.name}: is not a reader. Give it the methods __len__ and __getitem__.")
        in_folder = is_folder(stated.path)
        if in_folder and is_url(stated.path):
            raise InspectorError(f"{shown(stated.path)}: is a remote folder. Copy it here for {reader.name} to read.")
        self.kind = reader.name
        self.name = shown(stated.path)
        self.is_remote = False  # a reader is given a local copy
        self.files = [] if in_folder else [File(stated.path)]
        stamps = stamped_files(stated.path) if in_folder else self.files[0].version
        self.version = cache.digest(reader.name, reader.version, stamps, stated.codes_field)
        self._stated = stated
        self._lock = threading.Lock()
        path = str(fetch(stated.path))
        try:
            self._reader = reader.plugin(path)
            self.rows = len(self._reader)
        except Exception as error:
            raise InspectorError(f"{self.name}: {reader.name} cannot open it ({cause(error)}). Check both.") from error
        declared = validated(LayoutOptions, getattr(self._reader, "layout", {}), f"{reader.name}.layout")
        self._stated = stated.overridden_by(declared.overridden_by(_options_of(stated)))
        self._has_fields = False
        self.infer_from_rows(self._stated)
        if self._has_fields:
            beside = child(stated.path, "*") if in_folder else stated.path
            self.manifest = Manifest(beside, self.version, lambda job: batched(self._records(job)))

    @property
    def is_large(self) -> bool:
        return not self.files or super().is_large  # a folder's size is not known

    def read(self, row: int) -> np.ndarray:
        item = self._item(row)
        if isinstance(item, Mapping):
            arrays = {str(key): value for key, value in item.items() if _is_array(value)}
            self._has_fields |= len(arrays) < len(item)
            item = arrays[self.choose_codes(arrays, self._stated, self.row_name(row))]
        return as_row(item, self.row_name(row))

    def _item(self, row: int) -> Any:
        try:
            with self._lock:
                return self._reader[row]
        except Exception as error:
            raise BadRow(f"{self.row_name(row)}: {self.kind} cannot read it ({cause(error)}). Check both.") from error

    def _records(self, job: Job) -> Iterator[Record]:
        for row in range(self.rows):
            job.step("Indexing the rows' fields", row / self.rows)
            try:
                item = self._item(row)
            except BadRow:
                yield Record(0, {}, f"row {row} cannot be read")
                continue
            pairs = item.items() if isinstance(item, Mapping) else ()
            yield Record(0, {str(key): _as_field(value) for key, value in pairs if not _is_array(value)})


def _options_of(stated: NamedDataset) -> LayoutOptions:
    return LayoutOptions(**stated.model_dump(include=set(LayoutOptions.model_fields)))


def _is_array(value: Any) -> bool:
    return bool(getattr(value, "ndim", 0)) or is_number_list(value) or (isinstance(value, list) and not value)


def _as_field(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value  # a NumPy or torch number
    return value if isinstance(value, str | int | float | None) else str(value)
