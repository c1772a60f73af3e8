"""A folder with a .npy, .npz or .pt file for each clip, or one such file on its own."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.arrays import as_bad_row, codes_in, load, whole
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.keyed import KeyedStore, is_keyed_by_clip
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import SUFFIXES
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.files import File, child, name_inside, parent, stamped_files
from inspector.storage.locations import base_name, is_url, shown

CLIP_SUFFIXES = (".npy", ".npz", ".pt")
TRANSCRIPT_SUFFIXES = (".lab", ".txt")
MANY_CLIPS = 20_000


class ClipStore(Store):
    kind = "a file for each clip"
    shared_suffixes = (*CLIP_SUFFIXES, ".pth")  # a .pth that is only found in a folder is more often a model

    def __init__(self, folder: str, files: Mapping[str, object], stated: NamedDataset) -> None:
        self.files = ()  # there are too many to watch
        self.name = shown(stated.path)
        self.is_remote = is_url(folder)
        self.version = cache.digest(list(files.items()))
        self._stated = stated
        self._clips = [location for location in files if base_name(location).endswith(CLIP_SUFFIXES)]
        self._clips = self._clips or list(files)[:1]  # a .pth that was named
        self.rows = len(self._clips)
        self.manifest = Manifest(
            child(folder, "*"), self.version, lambda _: batched(clip_records(folder, self._clips, files))
        )
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return base_name(file.location).endswith(cls.shared_suffixes)

    @classmethod
    def holds_codes(cls, file: File) -> bool:
        return base_name(file.location).endswith(CLIP_SUFFIXES)

    @classmethod
    def recognizes_folder(cls, locations: Collection[str], stated: NamedDataset) -> bool:
        return any(location.endswith(CLIP_SUFFIXES) for location in locations)

    @classmethod
    def open(cls, files: Sequence[File], stated: NamedDataset, job: Job) -> Store:
        file, folder = files[0], parent(stated.path)
        with as_bad_row(file.name):
            content = load(whole(file), base_name(file.location))
        if is_keyed_by_clip(content, stated):
            return KeyedStore(files, stated, job, content)
        stem = base_name(_stem(file.location))
        beside = {} if is_url(folder) else stamped_files(folder, recursive=False)
        companions = {it: stamp for it, stamp in beside.items() if base_name(it).startswith(stem) and _is_companion(it)}
        store = cls(folder, {file.location: file.version} | companions, stated)
        store.files = files
        return store

    @classmethod
    def open_folder(cls, files: Mapping[str, object], stated: NamedDataset, job: Job) -> Store:
        clips = [location for location in files if location.endswith(CLIP_SUFFIXES)]
        if len(clips) == 1:
            file = File(clips[0])
            with as_bad_row(file.name):
                content = load(whole(file), clips[0])
            if is_keyed_by_clip(content, stated):
                return KeyedStore([file], stated, job, content)
        return cls(stated.path, files, stated)

    @property
    def is_large(self) -> bool:
        return self.is_remote or self.rows > MANY_CLIPS

    def row_name(self, row: int) -> str:
        return shown(self._clips[row])

    def read(self, row: int) -> np.ndarray:
        name, location = self.row_name(row), self._clips[row]
        with as_bad_row(name):
            return codes_in(load(whole(File(location)), base_name(location)), self._stated, name)


def clip_records(folder: str, clips: Iterable[str], locations: Iterable[str]) -> Iterator[Record]:
    """`a/x.qnt.npy` is named `a/x`. If `a/x.wav` is among the locations, that is its source."""
    prefix = child(folder, "_").removesuffix("_")
    beside = set(filter(_is_companion, locations))
    endings = [*sorted(SUFFIXES), ""]
    for stem in map(_stem, clips):
        fields = {"id": name_inside(prefix, stem)}
        if beside:
            if source := next((stem + ending for ending in endings if stem + ending in beside), None):
                fields["path"] = name_inside(prefix, source)
            for transcript in beside.intersection(stem + ending for ending in TRANSCRIPT_SUFFIXES):
                with suppress(InspectorError):
                    fields["text"] = first_text(File(transcript)).strip()
        yield Record(0, fields)


def _stem(location: str) -> str:
    path = location.partition("?")[0] if location.startswith(("http://", "https://")) else location
    return re.sub(r"(\.(qnt|codes|tokens|stoks|atoks))?\.\w+$", "", path)


def _is_companion(location: str) -> bool:
    return location.lower().endswith((*SUFFIXES, *TRANSCRIPT_SUFFIXES))
