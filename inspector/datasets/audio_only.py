"""A dataset with no codes: a manifest, a folder of audio, or containers that hold audio."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import numpy as np

from inspector.datasets.layout.layout import Layout
from inspector.datasets.listing import DescribedFolder, manifest_in
from inspector.datasets.metadata.field_names import FieldNames, SourceSpan
from inspector.datasets.metadata.formats import open_manifest, parquet
from inspector.datasets.metadata.formats.shards import COMPRESSED_TARS, SUFFIXES, shard_sets, shards_manifest
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Manifest, Record, batched, fold
from inspector.datasets.row import seconds_of
from inspector.datasets.stores.base import CODES_FIELDS, Store
from inspector.datasets.stores.clips import CLIP_SUFFIXES
from inspector.datasets.stores.plugins import reader_for
from inspector.datasets.stores.registry import STORES, holds_codes, store_suffixes
from inspector.datasets.stores.shards import FEW_SHARDS
from inspector.datasets.stores.sidecars import METADATA_NAME, metadata_beside
from inspector.datasets.stores.webdataset import WebDatasetStore, code_endings
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.settings import LayoutOptions, NamedDataset
from inspector.storage import cache
from inspector.storage.containers.arrow import is_arrow
from inspector.storage.containers.members import audio_leaf, open_table, tar_fragments
from inspector.storage.containers.tar import is_tar
from inspector.storage.files import File, child, is_folder, stamped_files, walk_files
from inspector.storage.locations import base_name, is_url, shown

NO_CODES = "none"  # as --codes-field, for a table whose lists of numbers are something else
RECORDS_TRIED = 100  # for a source, before a file is taken for a manifest
MOST_MEASURED = 1000  # rows whose files are opened for their lengths, unasked
SPEAKER_VECTOR = re.compile(r"(spk|speaker|utt)[_.]?emb\w*|[xdi]_?vectors?", re.IGNORECASE)  # one for a whole clip
MOST_SETS = 100  # of shards in a folder. The first of each is opened, to see what it holds


class AudioStore(Store):
    """Its rows have no columns. It is not in the registry: `open_audio` is asked before that."""

    def __init__(
        self, kind: str, manifest: Manifest, stated: NamedDataset, job: Job, files: Sequence[File] = ()
    ) -> None:
        self.kind, self.files, self.manifest = kind, files, manifest
        self.name = shown(stated.path)
        self.metadata = Metadata(manifest, job)
        self.field_names = FieldNames(stated, manifest.location)
        self.version = cache.digest(manifest.version, stated.model_dump(exclude_none=True, exclude={"path", "codec"}))
        if manifest.shards <= FEW_SHARDS:
            self.count(job)
        self.layout = Layout(max_frames=None, columns=0, semantic_columns=0, pad=None)
        self.basis = {}
        self.warnings = manifest.warnings
        self.is_remote = is_url(stated.path) or bool((first := self._source(0)) and is_url(first.location))

    @property
    def rows(self) -> int:  # type: ignore[override]
        return len(self.metadata)

    def count(self, job: Job) -> int:
        return self.metadata.count(job)

    @property
    def first_rows(self) -> int | None:
        return None if self.metadata.is_counted else len(self.metadata.first(RECORDS_TRIED))

    def has_row(self, row: int) -> bool:
        return self.metadata.get(row) is not None

    @property
    def is_large(self) -> bool:
        return self.is_remote or not self.metadata.is_counted or self.rows > MOST_MEASURED

    def read(self, row: int) -> np.ndarray:
        return np.zeros((0, 0), np.int64)

    def frames(self, row: int) -> np.ndarray:
        return self.read(row)

    def lengths(self, job: Job) -> np.ndarray:
        """In seconds, as it has no frames."""
        seconds = np.zeros(self.rows)
        with ThreadPoolExecutor(8 if self.is_remote else 1) as pool:
            for first in range(0, self.rows, 64):
                job.step("Measuring rows", first / self.rows)
                sources = [self._source(row) for row in range(first, min(first + 64, self.rows))]
                seconds[first : first + 64] = list(pool.map(seconds_of, sources))
        return seconds

    def _source(self, row: int) -> SourceSpan | None:
        with suppress(ValueError):
            return self.field_names.source(self.metadata[row])
        return None


def open_audio(stated: NamedDataset, job: Job) -> AudioStore | None:
    """None if it is a store of codes, or may be one."""
    if reader_for(stated):
        return None
    if stated.made_by or stated.dtype or stated.max_frames or stated.codes_field not in (None, NO_CODES):
        return None
    if is_folder(stated.path):
        return _open_folder(stated, job)
    file = File(stated.path)
    if (manifest := audio_manifest(file, stated, job)) is None:
        return None
    _refuse_metadata(stated)
    return AudioStore(_kind(manifest, stated, job), manifest, stated, job, [file])


def audio_manifest(file: File, stated: LayoutOptions, job: Job) -> Manifest | None:
    """The file's records, if they have sources and no codes."""
    name = base_name(file.location).lower()
    if name.endswith((*store_suffixes(), *CLIP_SUFFIXES)) and not name.endswith(SUFFIXES):
        return None
    if stated.codes_field != NO_CODES and not is_tar(file) and WebDatasetStore.holds_codes(file):
        return None
    is_container = _is_container(file)
    if is_container and _container_has_codes(file, stated, job):
        return None
    try:
        manifest = open_manifest(file)
        first = list(islice(manifest.records(job), RECORDS_TRIED))
    except InspectorError:
        if is_container or name.endswith(COMPRESSED_TARS) or (METADATA_NAME.fullmatch(name) and not holds_codes(file)):
            raise
        return None
    if not is_container and _text_has_codes(file, first, stated):
        return None
    field_names = FieldNames(stated, manifest.location)
    if any(map(field_names.named_source, first)):
        return manifest
    if _lists_in(file, first, job):  # its store says how to choose among them
        return None
    if first and (is_container or METADATA_NAME.fullmatch(name)):
        try:
            field_names.source(first[0])
        except ValueError as fault:
            raise InspectorError(
                f"{file.name}: holds no list of numbers, and its first record {first[0].fault or fault}. If it is "
                "metadata, give it with --meta, and name its store."
            ) from None
    return None


def holds_audio(file: File, job: Job) -> bool:
    """Whether it is a container with audio inside it."""
    if is_tar(file) or not _is_container(file):
        return is_tar(file)
    return any(map(audio_leaf, open_table(file, job).schema))


def audio_shards(folder: str, files: Mapping[str, object], stated: LayoutOptions, job: Job) -> Manifest | None:
    """The records of a folder's containers, with or without codes. None if none of them has audio."""
    field_names = FieldNames(stated, folder)

    def has_audio(location: str) -> bool:
        return any(map(field_names.named_source, islice(open_manifest(File(location)).records(job), RECORDS_TRIED)))

    sets = [each for at, each in enumerate(shard_sets(files)) if at >= MOST_SETS or has_audio(each[0])]
    return shards_manifest(folder, {it: files[it] for each in sets for it in each}) if sets else None


def shards_have_codes(locations: Collection[str], stated: LayoutOptions, job: Job) -> bool:
    return any(_container_has_codes(File(each[0]), stated, job) for each in shard_sets(locations)[:MOST_SETS])


def _open_folder(stated: NamedDataset, job: Job) -> AudioStore | None:
    folder = stated.path
    may_be_codes = stated.codes_field != NO_CODES
    # A folder of a million arrays is told by its first few, so that it is not listed twice.
    early = () if is_url(folder) else islice(walk_files(folder, skip_unreadable=True), 1000)
    if may_be_codes and any(file.name.endswith(CLIP_SUFFIXES) for file in early):
        return None
    job.step(f"Listing {base_name(folder)}")
    files = stamped_files(folder)
    if may_be_codes and _folder_has_codes(files, stated, job):
        return None
    if any(map(is_media, files)):
        return AudioStore("audio files", _folder_manifest(files, stated, job), stated, job)
    if manifest := audio_shards(folder, files, stated, job):
        _refuse_metadata(stated)
        return AudioStore(_kind(manifest, stated, job), manifest, stated, job)
    if len(choices := [stated.meta] if stated.meta else metadata_beside(folder)) == 1:  # such as a Kaldi data folder
        return open_audio(stated.model_copy(update={"path": choices[0], "meta": None}), job)
    return None


def _folder_has_codes(files: Mapping[str, object], stated: NamedDataset, job: Job) -> bool:
    if any(kind.recognizes_folder(files, stated) for kind in STORES) or shards_have_codes(files, stated, job):
        return True
    stems = {it.rpartition(".")[0] for it in files if is_media(it)}  # what shares a clip's name only describes it
    others = (it for it in files if it.rpartition(".")[0] not in stems and not it.lower().endswith(SUFFIXES))
    tried = map(File, islice({re.sub(r"[0-9]+", "*", it): it for it in others}.values(), MOST_SETS))
    return any(holds_codes(file) and not _is_manifest(file, stated, job) for file in tried)


def _is_manifest(file: File, stated: LayoutOptions, job: Job) -> bool:
    with suppress(InspectorError):
        return audio_manifest(file, stated, job) is not None
    return True  # it is faulty, but it holds no codes


def _folder_manifest(files: Mapping[str, object], stated: NamedDataset, job: Job) -> Manifest:
    """A record for each file, with the fields that the folder's manifest gives it."""
    folder = child(stated.path, "_").removesuffix("_")
    listing = DescribedFolder(shown(stated.path), folder, dict.fromkeys(filter(is_media, files)), files)
    if described_by := stated.meta or manifest_in(folder, files):
        listing.describe_by(described_by, stated, job)
    warnings = listing.warnings
    if left_out := [base_name(it) for it in files if it.lower().endswith(".tar") or it.endswith(".arrow")]:
        warnings += (f"{listing.name}: only its audio files are listed. To open {left_out[0]}, name it.",)
    field_names = FieldNames(stated, folder)
    sources = set(map(fold, field_names.source_fields))

    def records() -> Iterator[Record]:
        for entry in listing:
            fields = {key: value for key, value in entry.fields.items() if fold(key) not in sources}
            yield Record(0, {"id": entry.id, stated.source_field or "path": listing.path_of(entry.row)} | fields)

    options = stated.model_dump(exclude_none=True, exclude={"codec"})
    version = cache.digest(files, options, described_by and File(described_by).version)
    return Manifest(child(folder, "*"), version, lambda _: batched(records()), warnings)


def _refuse_metadata(stated: NamedDataset) -> None:
    if stated.meta:
        raise InspectorError(f"{shown(stated.path)}: holds no codes, and is its own metadata. Leave out --meta.")


def _kind(manifest: Manifest, stated: LayoutOptions, job: Job) -> str:
    is_held = any(map(FieldNames(stated, manifest.location).held_audio, islice(manifest.records(job), RECORDS_TRIED)))
    return "audio inside shards" if is_held else "a manifest"


def _is_container(file: File) -> bool:
    return parquet.is_parquet(file) or is_arrow(file) or is_tar(file)


def _container_has_codes(file: File, stated: LayoutOptions, job: Job) -> bool:
    if stated.codes_field or not _is_container(file):
        return stated.codes_field not in (None, NO_CODES)
    lists = list(code_endings(file, job)) if is_tar(file) else _lists_in(file, [], job)
    if lists and all(map(SPEAKER_VECTOR.fullmatch, lists)) and _has_audio_inside(file, job):
        return False
    return bool(lists) if is_tar(file) else _are_codes(lists)


def _has_audio_inside(file: File, job: Job) -> bool:
    if is_tar(file):
        return any(is_media(member.name) for member in tar_fragments(file, job).values())
    return holds_audio(file, job)


def _lists_in(file: File, first: list[Record], job: Job) -> list[str]:
    """The columns or fields that hold lists of numbers."""
    if parquet.is_parquet(file) or is_arrow(file):
        schema = open_table(file, job).schema
        return [it.name for it in schema if parquet.holds_numbers(getattr(it.type, "storage_type", it.type))]
    return list({key for record in first for key, value in record.fields.items() if _is_numbers(value)})


def _text_has_codes(file: File, first: list[Record], stated: LayoutOptions) -> bool:
    lists = {key for record in first for key, value in record.fields.items() if _is_numbers(value)}
    lists -= {"channel", "channels", "channel_ids"}
    if stated.codes_field == NO_CODES:
        return False
    return any(fold(key) in CODES_FIELDS for key in lists) or (len(lists) == 1 and holds_codes(file))


def _are_codes(lists: list[str]) -> bool:
    """As a store chooses among lists of numbers: one with a usual name, or the only one."""
    return len(lists) == 1 or any(fold(name) in CODES_FIELDS for name in lists)


def _is_numbers(value: object) -> bool:
    return isinstance(value, list) and bool(value) and (type(value[0]) in (int, float) or _is_numbers(value[0]))
