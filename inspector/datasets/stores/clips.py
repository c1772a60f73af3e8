"""A folder with a .npy, .npz or .pt file for each clip. No pickle is loaded unrestricted."""

import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.base import Store, as_row, choose_field
from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.media.containers import SUFFIXES
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File, child, name_inside, parent
from inspector.storage.locations import Unreachable, base_name, is_url, shown

CLIP_SUFFIXES = (".npy", ".npz", ".pt")
TRANSCRIPT_SUFFIXES = (".lab", ".txt")
LARGEST_CLIP_BYTES = 1 << 30


class ClipStore(Store):
    kind = "a file for each clip"
    shared_suffixes = CLIP_SUFFIXES

    def __init__(self, folder: str, files: Mapping[str, object], stated: NamedDataset) -> None:
        self.files = ()  # there are too many to watch
        self.name = shown(folder)
        self.is_remote = is_url(folder)
        self.version = cache.digest(list(files.items()))
        self._stated = stated
        self._clips = [location for location in files if location.endswith(CLIP_SUFFIXES)]
        self.rows = len(self._clips)
        self._beside = {location for location in files if location.lower().endswith((*SUFFIXES, *TRANSCRIPT_SUFFIXES))}
        self._prefix = child(folder, "_").removesuffix("_")
        self.manifest = Manifest(child(folder, "*"), self.version, lambda _: batched(self._records()))
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return base_name(file.location).endswith(CLIP_SUFFIXES)

    @classmethod
    def recognizes_folder(cls, locations: Collection[str], stated: NamedDataset) -> bool:
        return any(location.endswith(CLIP_SUFFIXES) for location in locations)

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Self:
        return cls(parent(stated.path), {file.location: file.version for file in files}, stated)

    @classmethod
    def open_folder(cls, files: Mapping[str, object], stated: NamedDataset, job: Job) -> Self:
        return cls(stated.path, files, stated)

    def row_name(self, row: int) -> str:
        return shown(self._clips[row])

    def read(self, row: int) -> np.ndarray:
        name = self.row_name(row)
        try:
            file = File(self._clips[row])
            if file.size > LARGEST_CLIP_BYTES:
                raise BadRow(f"{name}: is over 1 GB, too large for one clip. If it is a store, name it alone.")
            content = _load(io.BytesIO(file.read(0, file.size)), name)
        except Unreachable:
            raise
        except InspectorError as error:
            raise BadRow(str(error)) from None
        except Exception as error:
            if re.search("pickle|weights.only", str(error), re.IGNORECASE):
                raise BadRow(
                    f"{name}: is damaged, or holds Python objects, which are never loaded. Save plain arrays."
                ) from None
            raise BadRow(f"{name}: cannot be read ({cause(error)}). Write or copy it again.") from None
        if isinstance(content, dict):
            arrays = {str(key): value for key, value in content.items() if getattr(value, "ndim", 0)}
            content = arrays[choose_field(arrays, self._stated, name)]
        return as_row(content, name)

    def _records(self) -> Iterator[Record]:
        """`a/x.qnt.npy` is named `a/x`, and `a/x.wav` beside it is its source."""
        endings = [*sorted(SUFFIXES), ""]
        for location in self._clips:
            stem = re.sub(r"(\.(qnt|codes|tokens|stoks|atoks))?\.\w+$", "", location)
            fields = {"id": name_inside(self._prefix, stem)}
            if self._beside:
                if source := next((stem + ending for ending in endings if stem + ending in self._beside), None):
                    fields["path"] = name_inside(self._prefix, source)
                for transcript in self._beside.intersection(stem + ending for ending in TRANSCRIPT_SUFFIXES):
                    with suppress(InspectorError):
                        fields["text"] = first_text(File(transcript)).strip()
            yield Record(0, fields)


def _load(stream: io.BytesIO, name: str) -> Any:
    """An array, or a dictionary with arrays in it."""
    if not name.endswith(".pt"):
        content = np.load(stream, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        arrays = {}
        for key in content:
            with suppress(ValueError):  # an array of objects, which the codes never are
                arrays[key] = content[key]
        return arrays

    import torch

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        return [plain(each) for each in value] if isinstance(value, list | tuple) else value

    content = torch.load(stream, map_location="cpu", weights_only=True)
    return {key: plain(value) for key, value in content.items()} if isinstance(content, dict) else plain(content)
