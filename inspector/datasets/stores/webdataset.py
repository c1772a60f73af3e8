"""WebDataset tars: each sample's codes are a member such as `KEY.atoks.npy`."""

import gzip
import json
import re
import tarfile
import threading
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
from cachetools import LRUCache, cached

from inspector.datasets.layout.layout import BadRow
from inspector.datasets.metadata.formats.tars import sample_record
from inspector.datasets.metadata.records import Manifest, Record, batched
from inspector.datasets.stores.arrays import as_bad_row, codes_in, is_number_list, load
from inspector.datasets.stores.base import CODES_FIELDS
from inspector.datasets.stores.shards import ShardedStore
from inspector.datasets.stores.unpacked import Unpacked
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.settings import NamedDataset
from inspector.storage import cache
from inspector.storage.containers.members import tar_fragments
from inspector.storage.containers.tar import Member, is_tar
from inspector.storage.files import File
from inspector.storage.locations import base_name

ARRAY_ENDING = re.compile(r"(?:(.+)\.)?(npy|npz|pth|pt)(\.gz)?")
COMPRESSED = (".tar.gz", ".tgz")
SHARDS_KEPT = 32  # whose lists of samples stay in memory

Sample = dict[str, Member]  # by the fragment that follows the tar in a member's location


class WebDatasetStore(ShardedStore):
    kind = "WebDataset"
    shared_suffixes = (".tar", *COMPRESSED)
    shard_name = re.compile(r".*\.(tar|tar\.gz|tgz)")

    def __init__(self, files: Sequence[File], stated: NamedDataset, job: Job) -> None:
        self._stated = stated
        super().__init__(files, stated, job)
        endings = code_endings(_readable(files[0]), job)
        if not endings:
            raise InspectorError(f"{files[0].name}: has no .npy, .npz or .pth members. Name a tar of codes.")
        # With one kind of member, --codes-field names an array inside it.
        is_inner = len(endings) == 1 and stated.codes_field not in endings
        self._ending = endings[next(iter(endings)) if is_inner else self.choose_codes(endings, stated, self.name)]
        self._inner = stated if is_inner else stated.model_copy(update={"codes_field": None})
        self.manifest = Manifest(files[0].location, cache.digest(self.kind, self.version), self._batches)
        self.version = cache.digest(self.version, self._ending, stated.codes_field)
        self.infer_from_rows(stated)

    @classmethod
    def recognizes(cls, file: File) -> bool:
        return is_tar(file) or _is_compressed(file)

    @classmethod
    def holds_codes(cls, file: File) -> bool:
        if not _is_compressed(file):
            return is_tar(file) and bool(code_endings(file, UNWATCHED))
        # Only its start is read, as a tar of audio is not worth decompressing.
        with (
            suppress(tarfile.TarError, EOFError, zlib.error),
            file.open() as stream,
            tarfile.open(fileobj=stream, mode="r|gz") as tar,
        ):
            return any(ARRAY_ENDING.fullmatch(member.name) for member in islice(tar, 20))
        return False

    def part_sizes(self, file: File, job: Job) -> list[int]:
        return [len(_samples(_readable(file), job))]

    def read(self, row: int) -> np.ndarray:
        file, _, place = self.place_of(row)
        tar = _readable(file)
        members = list(_samples(tar, UNWATCHED)[place].values())
        member = next((each for each in members if each.ending == self._ending), None)
        if member is None:
            raise BadRow(f"{file.name}: has no member {members[0].key}.{self._ending}. Write the sample again.")
        name = f"{file.name}, {member.name}"
        with as_bad_row(name):
            data = member.read(tar)
            if member.ending == "json":
                return codes_in(json.loads(data), self._inner, name)
            data = gzip.decompress(data) if member.name.endswith(".gz") else data
            return codes_in(load(data, member.name.removesuffix(".gz")), self._inner, name)

    def _batches(self, job: Job) -> Iterator[pa.Table]:
        for done, file in enumerate(self.files):
            job.step(f"Indexing {base_name(file.location)}", done / len(self.files))
            yield from batched(self._records(file, job))

    def _records(self, file: File, job: Job) -> Iterator[Record]:
        tar = _readable(file)
        for sample in _samples(tar, job):
            # Audio is played from its place in the tar, which a compressed one does not have.
            fields = sample_record(tar, sample, with_audio=tar is file).fields
            yield Record(0, {key: value for key, value in fields.items() if not is_number_list(value)})


def _is_compressed(file: File) -> bool:
    return base_name(file.location).lower().endswith(COMPRESSED) and file.read(0, 2) == b"\x1f\x8b"


def _readable(file: File) -> File:
    return _unpacked(file) if _is_compressed(file) else file


@cached(LRUCache(SHARDS_KEPT), key=lambda file: file.version, lock=threading.Lock())
def _unpacked(file: File) -> File:
    return Unpacked(file)


@cached(LRUCache(SHARDS_KEPT), key=lambda tar, job: tar.version, lock=threading.Lock())
def _samples(tar: File, job: Job) -> list[Sample]:
    """A name that comes again begins another sample. A file such as a README is none."""
    samples = defaultdict[tuple[str, str], Sample](dict)
    for fragment, member in tar_fragments(tar, job).items():
        samples[member.key, fragment.removesuffix(member.name)][fragment] = member
    endings = Counter(member.ending for sample in samples.values() for member in sample.values())
    usual = {ending for ending, count in endings.items() if count * 2 > len(samples) or ARRAY_ENDING.fullmatch(ending)}
    return [sample for sample in samples.values() if any(member.ending in usual for member in sample.values())]


def code_endings(tar: File, job: Job) -> dict[str, str]:
    """The endings of the members that may hold codes, by their names for --codes-field: `atoks` for `atoks.npy`."""
    members = [member for sample in _samples(tar, job)[:100] for member in sample.values()]
    found = {match[1] or match[2]: it.ending for it in members if (match := ARRAY_ENDING.fullmatch(it.ending))}
    if not found and (described := next((each for each in members if each.ending == "json"), None)):
        with suppress(ValueError, AttributeError, RecursionError):
            fields = json.loads(described.read(tar))
            if any(is_number_list(fields.get(name)) for name in CODES_FIELDS):
                return {"json": "json"}
    return found
