"""Descript's `.dac` files. Each is a pickle, from which only plain values and the bytes of arrays are taken."""

import io
import json
import pickle
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.arrays import as_bad_row, whole
from inspector.datasets.stores.base import Store, as_row
from inspector.datasets.stores.clips import clip_records
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File, child, list_files, parent
from inspector.storage.locations import is_url, shown
from inspector.text import counted

INDEX_VERSION = 1


class DacFiles(Store):
    """DAC encodes each audio channel on its own, so each is a row."""

    kind = ".dac files"
    shared_suffixes = (".dac",)

    def __init__(
        self, folder: str, clips: Mapping[str, object], beside: Collection[str], stated: NamedDataset, job: Job
    ) -> None:
        self.files = ()  # there are too many to watch
        self.name = shown(stated.path)
        self.is_remote = is_url(folder)
        self.version = cache.digest(list(clips.items()))
        index = cache.entry(
            "dac",
            cache.digest(INDEX_VERSION, self.version),
            lambda to: (to / "rows.json").write_text(json.dumps(list(_rows(list(clips), job))), encoding="utf-8"),
        )
        self._rows: list[tuple[str, dict[str, Any]]] = json.loads((index / "rows.json").read_bytes())
        self.rows = len(self._rows)
        named = clip_records(folder, [location for location, _ in self._rows], beside)
        records = [Record(0, _fields(record, own)) for record, (_, own) in zip(named, self._rows, strict=True)]
        self.manifest = Manifest(child(folder, "*"), cache.digest(records), lambda _: batched(records))
        if windowed := {location for location, own in self._rows if own.get("padding") is False}:
            self.warnings = (
                f"{shown(min(windowed))}: was encoded in overlapping windows ({counted(len(windowed), 'such file')}), "
                "so its frames last longer than its audio, and it stutters when decoded here. To hear it as it is, "
                "decode it with DAC's own command, or encode it with a --win_duration that is longer than the clip.",
            )
        self.infer_from_rows(stated.model_copy(update={"axes": "codebook-major", "made_by": None}))
        self.basis["axes"] = "inferred"

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return file.location.lower().endswith(".dac")

    @classmethod
    def recognizes_folder(cls, locations: Collection[str], stated: NamedDataset) -> bool:
        return any(location.lower().endswith(".dac") for location in locations)

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Self:
        folder, beside = parent(stated.path), []
        if not is_url(folder):
            beside = list_files(folder, recursive=False)
        return cls(folder, {file.location: file.version for file in files}, beside, stated, job)

    @classmethod
    def open_folder(cls, files: Mapping[str, object], stated: NamedDataset, job: Job) -> Self:
        clips = {location: stamp for location, stamp in files.items() if location.lower().endswith(".dac")}
        return cls(stated.path, clips, files, stated, job)

    def row_name(self, row: int) -> str:
        location, own = self._rows[row]
        return shown(location) + (f", channel {own['channel']}" if "channel" in own else "")

    def read(self, row: int) -> np.ndarray:
        location, own = self._rows[row]
        with as_bad_row(self.row_name(row)):
            return as_row(_read(location)[0][own.get("channel", 0)], self.row_name(row))


def _fields(record: Record, own: dict[str, Any]) -> dict[str, Any]:
    channel = {"id": f"{record.fields['id']}-{own['channel']}"} if "channel" in own else {}
    return record.fields | channel | own


def _rows(locations: list[str], job: Job) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's file and fields. A file that cannot be read is one row, which says why when it is visited."""
    for done, location in enumerate(locations):
        job.step("Opening .dac files", done / len(locations))
        channels = 1
        fields: dict[str, Any] = {}
        with suppress(BadRow), as_bad_row(location):
            codes, fields = _read(location)
            channels = len(codes)
        for channel in range(channels):
            yield location, fields | ({"channel": channel} if channels > 1 else {})


def _read(location: str) -> tuple[np.ndarray, dict[str, Any]]:
    """The codes as [channels, K, T], and what the file says of its source."""
    stream = io.BytesIO(whole(File(location)))
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    read_header(stream)
    content = _plain(_Unpickler(stream).load())
    codes = _plain(content.get("codes")) if isinstance(content, dict) else None
    if not isinstance(codes, np.ndarray) or codes.ndim != 3 or not len(codes):
        raise BadRow(f"{shown(location)}: has no codes of [channels, codebooks, frames]. Write it again with DAC.")
    fields = {}
    for key, stored in content.get("metadata", {}).items():
        value = _plain(stored)
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        if isinstance(value, int | float | str) and key != "channel":
            fields[str(key)] = value
    if fields.get("sample_rate") and "original_length" in fields:
        fields["duration"] = float(fields["original_length"]) / float(fields["sample_rate"])
    return codes, fields


class _Inert:
    """Stands in for NumPy's arrays, numbers and types. It only keeps what the pickle would have built them from."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("ndarray", "dtype", "_reconstruct", "scalar"):
            return _Inert
        raise pickle.UnpicklingError(f"the pickle names {module}.{name}")


def _plain(value: Any) -> Any:
    """The array that a stand-in describes. For an array of one object, that object."""
    if not isinstance(value, _Inert):
        return value
    if value.state is None:  # a single number
        (kind, data), shape, is_fortran = value.arguments, (), False
    else:
        _, shape, kind, is_fortran, data = value.state
    if isinstance(data, list):
        return data[0]
    dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")
