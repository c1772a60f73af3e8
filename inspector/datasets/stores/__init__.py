"""A reader for each kind of store, behind one interface. A file is known by its content."""

from inspector.datasets.metadata.formats.lines import UNPACKERS
from inspector.datasets.metadata.formats.parquet import is_parquet
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.clips import CLIP_SUFFIXES, ClipStore
from inspector.datasets.stores.fixed import NPY_MAGIC, open_npy, open_raw
from inspector.datasets.stores.parquet import ParquetStore
from inspector.datasets.stores.shards import shards_among
from inspector.datasets.stores.token_lines import TokenLines, is_token_lines
from inspector.jobs import Job
from inspector.settings import NamedDataset
from inspector.storage.files import Concatenation, File, is_folder, parent, stamped_files
from inspector.storage.locations import base_name


def open_store(stated: NamedDataset, job: Job) -> Store:
    if is_folder(stated.path):
        job.step(f"Listing {base_name(stated.path)}")
        files = stamped_files(stated.path)
        parts = [File(name) for name in files if name.endswith(".bin") and not stated.codes_field]
        if parts and stated.max_frames and stated.columns:
            return open_raw(Concatenation(stated.path, parts), stated)
        if not any(name.endswith(CLIP_SUFFIXES) for name in files) and (shards := shards_among(files)):
            return (ParquetStore if is_parquet(shards[0]) else TokenLines)(shards, stated, job)
        return ClipStore(stated.path, files, stated)
    file = File(stated.path)
    head = file.read(0, 64)
    if head.startswith(NPY_MAGIC):
        return open_npy(file, stated)
    if is_parquet(file):
        return ParquetStore([file], stated, job)
    if base_name(stated.path).endswith(CLIP_SUFFIXES):
        return ClipStore(parent(stated.path), {file.location: file.version}, stated)
    if (head.startswith(tuple(UNPACKERS)) or b"{" in head) and is_token_lines(file):
        return TokenLines([file], stated, job)
    return open_raw(file, stated)
