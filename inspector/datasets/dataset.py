"""A store and its metadata, paired: record i describes row i. A dataset of audio alone has rows with no tracks.

A dataset alone decides its frame rate and vocabulary. All other code reads them from `Dataset.layout`.
"""

import copy
import operator
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from inspector.datasets.audio_only import AudioStore, open_audio
from inspector.datasets.layout.inference import REFERENCE
from inspector.datasets.layout.layout import Basis, Codes
from inspector.datasets.metadata.field_names import FieldNames
from inspector.datasets.metadata.index import ParquetIndex
from inspector.datasets.metadata.joining import joined, record_keys, row_keys
from inspector.datasets.metadata.metadata import Metadata
from inspector.datasets.metadata.records import Record
from inspector.datasets.row import OnInvalid, Row
from inspector.datasets.search.fields import Fields, fields_index, sorting_index
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.hints import Hints
from inspector.datasets.stores.sidecars import metadata_beside, named_alike
from inspector.datasets.streams.presets import with_preset
from inspector.datasets.streams.rows import open_streams, with_faults
from inspector.datasets.streams.store import STANDARD_INPUT, TOKEN_TEXT
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED, Job
from inspector.models.decoding import format_of
from inspector.models.info import CodeFormat
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.settings import NamedDataset, for_digest
from inspector.storage import cache
from inspector.storage.locations import base_name
from inspector.text import counted, listed
from inspector.tracks import Tokens

RECORDS_CHECKED = 1000  # on opening; any other is checked when its row is read


class Dataset:
    def __init__(self, stated: NamedDataset, job: Job = UNWATCHED, store: Store | None = None) -> None:
        """`store` is given for ids that are in memory."""
        self.stated = stated = with_preset(stated)
        self.path = stated.path
        self.codec = stated.codec
        self._folder_stamp = _stamp(stated.path)
        self.metadata: Metadata | None  # one record for each row
        self.metadata_choices: list[str]
        self._given: Metadata | None  # from a metadata file
        if store is None and stated.path != STANDARD_INPUT:
            store = open_audio(stated, job)
        store = store if isinstance(store, AudioStore) else open_streams(stated, job, store)
        self._as_opened = store  # before its metadata has any say in its shape
        self._use(store)

        if isinstance(store, AudioStore):  # its records are its rows, so nothing is paired
            self.metadata_choices, self.meta, self._given = [], stated.meta, None
            self.metadata, self.field_names = store.metadata, store.field_names
        else:
            self._pair(store, job)

        self._index_fields()
        self._opening_warnings = (*self.store.warnings, *self._pairing_warnings())
        self._codec_warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.store.rows

    def __bool__(self) -> bool:
        """Without this, `if dataset` would call `__len__`, which waits until every shard is counted."""
        return self.store.has_row(0)

    def __iter__(self) -> Iterator[Row]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Row:
        return self.row(operator.index(index))

    @property
    def version(self) -> str:
        """For cache keys. It changes with the files and with the layout, so also with a codec's frame rate."""
        codes = cache.digest(self.store.version, for_digest(asdict(self.layout)))
        return cache.digest(codes, self.metadata and self.metadata.version, for_digest(self.stated.model_dump()))

    @property
    def has_codes(self) -> bool:
        return not isinstance(self.store, AudioStore)

    @property
    def needs_codec(self) -> bool:
        """Whether the user left the frame rate or the codebook size for a codec to tell."""
        return self.has_codes and bool(self._unstated())

    def with_codec(self, codec: ModelSpec, runner: Runner, job: Job = UNWATCHED) -> Self:
        """A copy with the codec's frame rate and codebook size, where none is stated. It shares the indexes.

        A codec that cannot be loaded only adds a warning, as the tokens and the sources are still of use.
        """
        if not self.needs_codec:
            return self
        *_, codes = self.layout.tracks(np.zeros((0, self.layout.columns))).values()
        try:
            found = codec.code_format or format_of(runner.decoder(codec, job)(), codes)
        except InspectorError as error:
            return self.without_codec(error)
        return self._with_format(found)

    def with_metadata(self, metadata: Metadata) -> Self:
        """A copy whose rows have these records."""
        dataset = copy.copy(self)
        dataset.metadata = metadata
        dataset._index_fields()
        return dataset

    def without_codec(self, error: InspectorError | None = None) -> Self:
        """A copy with no codec's figures. If a codec's `error` leaves the frame rate a guess, it warns of that."""
        dataset = self._with_format(CodeFormat(None))
        if error and dataset.basis.get("frame_rate") == "assumed":
            rate = dataset.layout.frame_rate
            dataset._codec_warnings = (f"{self.store.name}: is assumed to have {rate:g} frames a second. {error}",)
        return dataset

    def row(self, index: int, record: int | None = None, job: Job = UNWATCHED, on_invalid: OnInvalid = "stop") -> Row:
        """A row with its own record, or paired with record number `record`."""
        number = index if record is None else record
        row = self._row(index, self.frames(index), self.record(number, job))
        return with_faults(row, self.store, self.layout, self.stated.tokenizer, on_invalid)

    def record(self, number: int, job: Job = UNWATCHED) -> Record | None:
        return None if self.metadata is None else self.metadata.get(number, job)

    def frames(self, index: int) -> np.ndarray:
        """[T, K] values as they are stored, offsets included."""
        if not self.store.has_row(index):
            raise InspectorError(f"{self.store.name}: has no row {index}. Choose from 0 to {len(self) - 1}.")
        return self.store.frames(index)

    def lengths(self, job: Job = UNWATCHED) -> np.ndarray:
        """Frames in each row, or seconds if it has no codes. The first call reads the whole store."""
        return self._lengths.read(lambda folder: np.load(folder / "lengths.npy"), job)

    def seconds(self, job: Job = UNWATCHED) -> np.ndarray:
        """Each row's duration."""
        return self.lengths(job) / (self.layout.frame_rate if self.has_codes else 1)

    def fields(self, job: Job = UNWATCHED) -> Fields | None:
        return Fields(self._fields, job) if self._fields else None

    def start_indexing(self) -> None:
        """Starts the indexes. A large or remote store is measured only on request, as all of it has to be read."""
        indexes = [self._fields, self._sorting, None if self.store.is_large else self._lengths]
        for index in indexes:
            if index and not index.has_failed:
                index.start()

    def stop_measuring(self) -> None:
        self._lengths.cancel()

    @property
    def has_fields(self) -> bool:
        """Whether `fields` can return without waiting for its index."""
        return self._fields is None or self._fields.is_built

    @property
    def is_measured(self) -> bool:
        return self._lengths.is_built

    @property
    def indexing(self) -> list[tuple[str, float | None]]:
        """Progress of the background indexing: each step's name, and the fraction that is done."""
        indexes = [self.metadata.index if self.metadata else None, self._fields, self._sorting, self._lengths]
        return list(dict(index.progress for index in indexes if index and index.progress).items())

    @property
    def is_stale(self) -> bool:
        """Whether its files have changed since it was opened."""
        files = filter(None, [*self.store.files, self._given.file if self._given else None])
        return self._folder_stamp != _stamp(self.path) or any(file.has_changed for file in files)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.check(UNWATCHED)

    def check(self, job: Job) -> tuple[str, ...]:
        """All of its warnings. This waits until the records are counted."""
        return (
            *self._count_warnings(None if self.metadata is None else self.metadata.count(job)),
            *self._opening_warnings,
            *self._codec_warnings,
        )

    @property
    def warnings_so_far(self) -> tuple[str, ...]:
        if self.metadata is None or self.metadata.is_counted:
            return self.warnings
        return (*self._opening_warnings, *self._codec_warnings)

    def _pair(self, store: Store, job: Job) -> None:
        """Finds the store's metadata, and joins it with the rows' own fields."""
        stated = self.stated
        self.metadata_choices = [] if stated.meta or store.kind == TOKEN_TEXT else metadata_beside(stated.path)
        if store.manifest:  # its rows have fields already, so only metadata that is named like it is added
            self.metadata_choices = [each for each in self.metadata_choices if named_alike(stated.path, each)]
        self.meta = meta = self.metadata_choices.pop() if len(self.metadata_choices) == 1 else stated.meta
        self._given = Metadata(meta, job) if meta else None  # from a metadata file
        self.metadata = self._given  # one record for each row, perhaps joined with the store's own fields
        self.field_names = FieldNames(stated, meta or (store.manifest.location if store.manifest else stated.path))
        store = self._settled(stated.frame_rate, job)
        self._use(store)
        if store.manifest and not self._given:
            self.metadata = Metadata(store.manifest, job)
        elif store.manifest and self._given and not stated.made_by:  # `extract` writes both in one order
            self.metadata = Metadata(joined(store.manifest, self._given, self.field_names), job)

    def _index_fields(self) -> None:
        self._fields = fields_index(self.metadata) if self.metadata else None
        self._sorting = sorting_index(self.metadata, self._fields) if self.metadata and self._fields else None

    def _settled(self, frame_rate: float | None, job: Job = UNWATCHED) -> Store:
        if self._given is None:
            return self._as_opened
        return self._as_opened.settled_by(Hints(self._given, self.field_names, job, frame_rate))

    def _use(self, store: Store) -> None:
        self.store: Store = store
        self.layout = store.layout
        self.basis = store.basis
        key = cache.digest(store.version, store.layout)  # it counts frames, so every codec shares it
        self._lengths = ParquetIndex("lengths", key, lambda to, job: np.save(to / "lengths.npy", store.lengths(job)))

    def _unstated(self) -> list[str]:
        layout = self.store.layout
        has_codebooks = not layout.holds_floats and layout.semantic_columns < layout.columns
        keys = ["frame_rate", "codebook_size"] if has_codebooks else ["frame_rate"]
        return [key for key in keys if self.store.basis.get(key) != "stated"]

    def _with_format(self, found: CodeFormat) -> Self:
        """A copy with these figures. It starts from the store's layout, so nothing is left of an earlier codec."""
        figures: dict[str, Any] = {key: value for key in self._unstated() if (value := getattr(found, key))}
        codebooks = self.store.layout.columns - self.store.layout.semantic_columns
        if found.strides and not self.store.layout.strides and 0 < codebooks <= len(found.strides):
            figures["strides"] = found.strides[:codebooks]
        basis: dict[str, Basis] = dict.fromkeys(figures, "inferred")
        dataset = copy.copy(self)
        if self._as_opened.doubt:  # the codec's frame rate and the durations may settle it
            dataset._use(self._settled(self.stated.frame_rate or found.frame_rate))
        dataset.layout = replace(dataset.store.layout, **figures)
        dataset.basis = dataset.store.basis | basis
        dataset._codec_warnings = ()
        return dataset

    def _row(self, index: int, frames: np.ndarray, record: Record | None) -> Row:
        tracks = self.layout.tracks(frames) if self.has_codes else {}
        warnings = list(_row_warnings(tracks)) if tracks else []
        source = None
        if self.metadata is not None and record is None:
            warnings.append(f"The row has no record: {self.metadata.name} holds only {len(self.metadata):,}.")
        elif self.metadata is not None and record:
            where = record.where(self.metadata.name)
            if record.fault:
                warnings.append(f"{where}: {record.fault}. Correct it; no other row is affected.")
            elif self._given is not None or not tracks or self.field_names.named_source(record) is not None:
                try:
                    source = self.field_names.source(record, self.layout.max_seconds)
                except ValueError as fault:
                    lack = "compare the row with" if tracks else "play"
                    warnings.append(f"{where}: {fault}, so there is nothing to {lack}.")
        record = record or Record(0, {})
        return Row(index, self.field_names.id(record), record.fields, tracks, source, tuple(warnings), self.codec)

    def _count_warnings(self, records: int | None) -> Iterator[str]:
        if not self.has_codes:
            return
        # The record count confirms the size of a row, but not how that divides into frames.
        usual = self.layout.columns == REFERENCE.columns or self.basis["columns"] != "assumed"
        if self.store.doubt:
            yield self.store.doubt
        elif self.basis["max_frames"] == "assumed" and not (usual and records == len(self)) and not self.store.warnings:
            yield f"{self.store.name}: too few rows are padded to be sure of the shape {self.layout.shape}. Check it."
        if self.metadata is not None and records is not None and records != len(self):
            yield (
                f"{self.metadata.name}: has {counted(records, 'record')}, but the store has "
                f"{counted(len(self), 'row')}. Rows may be paired with the wrong records: check that both "
                "come from one run."
            )

    def _pairing_warnings(self) -> Iterator[str]:
        name, metadata, own = self.store.name, self.metadata, self.store.manifest
        if metadata is None and self.store.kind == TOKEN_TEXT:  # a generation has no source
            return
        if self.metadata_choices:
            names = listed(map(base_name, self.metadata_choices))
            yield f"{name}: several metadata files fit ({names}). Choose one with --meta."
        elif metadata is None or (
            self.has_codes and self._given is None and not any(map(self.field_names.named_source, metadata.first(20)))
        ):
            yield f"{name}: no metadata of its name lies beside it, so rows have no source. Give --meta."
        if metadata is None:
            return
        if self._given:
            yield from self._given.warnings
        first = metadata.first(RECORDS_CHECKED)
        if self._given is not None and not self.stated.meta and not named_alike(self.path, metadata.location):
            yield f"{metadata.name}: was taken as the only metadata beside the store. Confirm it with --meta."
        if own and self._given not in (None, metadata) and first and not first[0].fault:
            keys = row_keys(next(own.records(UNWATCHED)), self.field_names)
            if keys and not record_keys(first[0], self.field_names).intersection(keys):
                yield f"{metadata.name}: names no row, such as {keys[0]}, so it is paired by position. Check it."
        if lines := [record.line for record in first if record.fault and record.line]:
            noun = "line" if len(lines) == 1 else "lines"
            yield f"{metadata.name}: malformed {noun} {listed(lines)}. Each keeps its place, so no row is shifted."


def _stamp(location: str) -> int | None:
    """A local folder's modification time, which changes when a file is added to it."""
    return Path(location).stat().st_mtime_ns if Path(location).is_dir() else None


def _row_warnings(tracks: dict[str, Codes]) -> Iterator[str]:
    codes = [*tracks.values()][-1].values
    if not len(codes):
        yield "The row is empty: it has no frame but for padding. Check the job that wrote it."
    elif not codes.any():
        yield "Every id is zero: the row was never written, or is silent. Check the job that wrote it."
    elif len(codes) > 1 and (codes == codes[0]).all():
        yield "Every frame is the same: the row is silent, or the encoder was stuck. Check its source."
    for name, track in tracks.items():
        if isinstance(track, Tokens) and (fault := track.describe_out_of_range()):
            yield f"The {name} tokens have {fault}. Check the layout's pad, offsets and codebook size."
        if isinstance(track, Tokens) and (fault := track.describe_broken_repeats()):
            yield f"In the {name} tokens, {fault}. Check the layout's strides, the order of columns, and the codec."
