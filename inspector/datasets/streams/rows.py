"""What a Dataset asks of this package: to open a store of generations, and to give a row its faults."""

from contextlib import suppress
from dataclasses import replace

from inspector.datasets.layout.layout import Layout
from inspector.datasets.row import OnInvalid, Row
from inspector.datasets.stores.base import Store
from inspector.datasets.stores.fixed import FixedStore
from inspector.datasets.stores.registry import open_store
from inspector.datasets.streams.convention import Convention
from inspector.datasets.streams.reading import Reading, out_of_range, read_generation
from inspector.datasets.streams.store import (
    STANDARD_INPUT,
    STREAM_SETTINGS,
    StreamStore,
    TokenTextStore,
    as_stored,
    first_row,
    suggestion_for,
)
from inspector.datasets.streams.words import as_words, load_tokenizer
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.settings import NamedDataset

MOST_SHOWN = 5  # faults, among a row's warnings


def open_streams(stated: NamedDataset, job: Job, store: Store | None = None) -> Store:
    """The dataset's store, seen through its convention if it has one. `store` is given if it is open already."""
    is_stream = any(getattr(stated, key) is not None for key in STREAM_SETTINGS)
    if stated.tokenizer:
        job.step("Loading the tokenizer")
        load_tokenizer(stated.tokenizer)  # so that a wrong name is refused now
    if store is None and stated.path == STANDARD_INPUT:
        store = TokenTextStore.from_standard_input(stated)
    if store is None and not is_stream and stated.offsets and stated.path.endswith((".npy", ".pt")):
        store = _one_flat_row(stated, job)
        is_stream = store is not None
    store = store or open_store(as_stored(stated) if is_stream else stated, job)
    if is_stream or isinstance(store, TokenTextStore):
        store = StreamStore(store, stated, job)
    is_plain = not (stated.preset or stated.offsets or stated.delays or stated.made_by or stated.codebook_size)
    if (
        is_plain
        and (store.layout.columns == 1 or not isinstance(store, FixedStore))
        and (name := suggestion_for(store))
    ):
        store.warnings += (f"{store.name}: its ids fit the preset {name}. To read it so, give --preset {name}.",)
    return store


def _one_flat_row(stated: NamedDataset, job: Job) -> Store | None:
    """A model's output of [1, N] would otherwise be taken for a single codebook."""
    with suppress(InspectorError):
        store = open_store(as_stored(stated), job)
        if store.rows == 1 and first_row(store).ndim == 2 and 1 in first_row(store).shape:
            return store
    return None


def holds_generations(store: Store) -> bool:
    """Whether its rows may be a language model's, and so may slip, stray, loop or break off."""
    if isinstance(store, StreamStore):
        return True
    layout = store.layout
    has_markers = layout.start_id is not None or layout.end_id is not None
    is_flat = layout.axes == "time-major" and not any(layout.delays or ()) and not layout.holds_floats
    return (
        is_flat and (has_markers or bool(layout.offsets)) and (layout.columns == 1 or not isinstance(store, FixedStore))
    )


def convention_of(store: Store, layout: Layout) -> Convention:
    """`layout` is the dataset's, which may have a frame rate and a codebook size from its codec."""
    convention = store.convention if isinstance(store, StreamStore) else Convention(layout)
    stored = replace(convention.stored, frame_rate=layout.frame_rate, codebook_size=layout.codebook_size)
    return replace(convention, stored=stored)


def read_row(store: Store, layout: Layout, index: int, on_invalid: OnInvalid) -> Reading:
    words = store.words if isinstance(store, StreamStore) else {}
    name = store.row_name(index)
    return read_generation(store.read(index), convention_of(store, layout), name, on_invalid, words)


def with_faults(row: Row, store: Store, layout: Layout, tokenizer: str | None, on_invalid: OnInvalid) -> Row:
    """The row with its faults and its text, and with its frames found again if `on_invalid` is "resync"."""
    row = replace(row, on_invalid=on_invalid)
    if not row.tracks or layout.holds_floats or layout.semantic_columns == layout.columns:
        return row
    if not holds_generations(store):
        return _with_bad_ids(row, layout) if row.silent_frames.any() else row
    reading = read_row(store, layout, row.index, on_invalid)
    tracks = replace(layout, offsets=None).tracks(reading.frames)
    text = as_words(reading.text, tokenizer)
    fields = {"text": text} | row.fields if text else row.fields
    warnings = row.warnings
    if any(fault.kind != "unfinished" for fault in reading.faults):  # these say it better
        warnings = tuple(each for each in warnings if not each.startswith("The acoustic tokens have"))
    offsets = convention_of(store, layout).stored.offsets
    if offsets and reading.text and not len(reading.frames):
        warnings = (f"The row has no audio, whose ids would begin at {min(offsets)}. Check the preset or the offsets.",)
    warnings += tuple(f"{fault.message}." for fault in reading.faults[:MOST_SHOWN])
    if len(reading.faults) > MOST_SHOWN:
        warnings += ("The row has more faults than these. If they are everywhere, check the preset or the offsets.",)
    return replace(row, tracks=tracks, fields=fields, warnings=warnings, faults=reading.faults, text=text)


def _with_bad_ids(row: Row, layout: Layout) -> Row:
    """An ordinary store's row can only have ids that are out of range."""
    offsets = layout.column_offsets[layout.semantic_columns :]
    codes = Layout("int64", None, len(offsets), 0, pad=None, offsets=tuple(offsets.tolist()))
    convention = Convention(replace(codes, frame_rate=layout.frame_rate, codebook_size=layout.codebook_size))
    return replace(row, faults=tuple(out_of_range(row.codes.values + offsets, convention)))
