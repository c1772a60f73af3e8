"""Files that hold their clips' audio, alone or as the shards of one set."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from inspector.datasets.metadata.formats import parquet
from inspector.datasets.metadata.formats.base import MetadataFormat
from inspector.datasets.metadata.formats.lines import first_text
from inspector.datasets.metadata.formats.tars import shar_files, shar_pair, shar_records, tar_records
from inspector.datasets.metadata.records import SCHEMA, Manifest, batched
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.storage import cache
from inspector.storage.containers.arrow import is_arrow
from inspector.storage.containers.tar import is_tar
from inspector.storage.files import File, child, name_inside, parent
from inspector.storage.locations import base_name, is_url, resolve, shown
from inspector.text import listed

SUFFIXES = (".tar", ".parquet", ".arrow")
COMPRESSED_TARS = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
SPLIT = re.compile(r"(?<![a-z])(train|validation|valid|val|dev|eval|test)(?![a-z])")


class Shards(MetadataFormat):
    """A tar, an Arrow file, either half of a Shar shard, or a `data.list` that names shards."""

    suffixes = ()
    is_text = False

    def recognizes(self, file: File) -> bool:
        if base_name(file.location).lower().endswith(COMPRESSED_TARS):
            raise InspectorError(f"{file.name}: is a compressed tar, which cannot be read in place. Decompress it.")
        return is_tar(file) or is_arrow(file) or bool(shar_files(file.location) or listed_shards(file.location))

    def open(self, file: File) -> Manifest:
        return replace(super().open(file), shards=len(listed_shards(file.location)) or 1)

    def batches(self, file: File, job: Job) -> Iterator[pa.Table]:
        for shard in map(File, listed_shards(file.location) or [file.location]):
            yield from _batches(shard, job)

    def companions(self, location: str) -> list[str]:
        named = [location, *listed_shards(location)]
        return [*named[1:], *(each for shard in named for each in shar_pair(shard) or ())]

    def version(self, file: File) -> str:
        others = listed_shards(file.location)
        return cache.digest([each.version for each in shar_files(file.location) or [file, *map(File, others)]])


def listed_shards(location: str) -> list[str]:
    """What CosyVoice's `data.list` names. A shard that is not where the list says is looked for beside it."""
    if not base_name(location).endswith(".list") or not (is_url(location) or Path(location).is_file()):
        return []
    file = File(location)
    if not re.match(r"[^|\t\n]+\.(tar|parquet|arrow)\s*(\n|$)", first_text(file)):
        return []
    shards = []
    for line in filter(None, map(str.strip, file.read(0, file.size).decode("utf-8-sig", "replace").splitlines())):
        places = [resolve(line, location), line, child(parent(location), base_name(line))]
        shards.append(next((each for each in places if is_url(each) or Path(each).is_file()), places[0]))
    return shards


def shard_sets(locations: Collection[str]) -> list[list[str]]:
    """A folder's containers, in sets whose names differ only in numbers."""
    sets = defaultdict[str, list[str]](list)
    for location in locations:
        if location.lower().endswith(SUFFIXES) and not base_name(location).startswith("meta"):
            sets[re.sub(r"[0-9a-f-]{12,}|[0-9]+", "*", location)].append(location)
    folders = {parent(each[0]) for each in sets.values()}
    saved = {it: _saved_files(state) for it in folders if (state := child(it, "state.json")) in locations}
    shar = {parent(each[0]) for each in sets.values() if (pair := shar_pair(each[0])) and pair[0] in locations}

    def is_wanted(location: str) -> bool:
        """`datasets` leaves caches beside its shards, and Shar has a tar for each of its other fields."""
        names = saved.get(parent(location))
        is_other_field = parent(location) in shar and not shar_pair(location)
        return not is_other_field and (not names or base_name(location) in names)

    return [wanted for each in sets.values() if (wanted := list(filter(is_wanted, each)))]


def shards_manifest(folder: str, shards: Mapping[str, object]) -> Manifest:
    """`shards` has a stamp for each location. Each is opened only when its records are reached."""
    splits = {it: found[1] for it in shards if (found := SPLIT.search(name_inside(folder, it).lower()))}
    warnings: tuple[str, ...] = ()
    if len(names := list(dict.fromkeys(splits.values()))) > 1:
        warnings = (f"{shown(folder)}: holds several splits ({listed(names)}). All are listed, with a field `split`.",)

    def batches(job: Job) -> Iterator[pa.Table]:
        for done, location in enumerate(shards):
            step = Job(lambda doing, _, done=done: job.step(doing, done / len(shards)))  # type: ignore[misc]
            for batch in _batches(File(location), step):
                yield _with_split(batch, splits[location]) if warnings and location in splits else batch

    location = child(parent(next(iter(shards))), "*")
    return Manifest(location, cache.digest(folder, shards), batches, warnings, shards=len(shards))


def _batches(file: File, job: Job) -> Iterator[pa.Table]:
    if shar := shar_files(file.location):
        return batched(shar_records(*shar, job))
    if parquet.is_parquet(file) or is_arrow(file):
        return parquet.batches([file], job)
    return batched(tar_records(file, job))


def _with_split(batch: pa.Table, split: str) -> pa.Table:
    """It goes first, so that a record's own field of that name replaces it."""
    texts = pc.replace_substring_regex(batch["json"], r'^\{"', f'{{"split":"{split}","')
    return pa.table([batch["line"], texts, batch["fault"]], schema=SCHEMA)


def _saved_files(state: str) -> set[str]:
    """The shards that `save_to_disk` listed."""
    with suppress(ValueError, LookupError, TypeError):
        return {each["filename"] for each in json.loads(File(state).read(0, 16 << 20))["_data_files"]}
    return set()
