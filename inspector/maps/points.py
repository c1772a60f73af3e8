"""A collection as points: one for each entry, or for each window of a long one."""

import math
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from inspector.analysis.neighbours import VectorSpace
from inspector.analysis.projections import pca
from inspector.analysis.tsne import tsne
from inspector.datasets.listing import Entry, Listing
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.maps.embedders import ByModel, Embedded, Embedder
from inspector.maps.vector_cache import VectorCache
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.preparing import or_its_fault
from inspector.text import counted, listed

WINDOW_SECONDS = 30.0
MOST_POINTS = 20_000
PILOT = 32  # entries that are embedded first, to learn how many points each gives
PATIENCE = 200  # entries that may fail before any has worked
LOT = 2000  # entries that are looked up in the cache, before the missing ones are embedded together

ProjectionName = Literal["pca", "tsne"]


@dataclass(frozen=True, eq=False)
class Points:
    """N points, in the order of their rows."""

    collection: Listing
    embedder: Embedder
    track: str
    entries: list[Entry]  # one for each point
    spans: np.ndarray  # [N, 2] seconds in the entry
    space: VectorSpace
    skipped: list[str]  # why each entry that was tried has no point
    notes: list[str]

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def rows(self) -> np.ndarray:
        return np.array([entry.row for entry in self.entries])

    def places(self, projection: ProjectionName, job: Job) -> np.ndarray:
        """[N, 2]"""
        unit = self.space.unit
        places = tsne(unit, job) if projection == "tsne" else pca(unit)(unit)
        return places.round(6)  # on some CPUs, equal vectors come out a rounding error apart

    def field_names(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.fields))


def embed(
    collection: Listing, embedder: Embedder, job: Job, window: float = WINDOW_SECONDS, most: int = MOST_POINTS
) -> Points:
    """A collection that would give more than `most` points is sampled, by whole entries and the same way each time."""
    found: dict[int, tuple[Entry, Embedded]] = {}
    skipped: dict[int, str] = {}
    order = np.random.default_rng(0).choice(len(collection), min(len(collection), 2 * most + PATIENCE), False).tolist()
    points = tried = 0

    def step() -> None:
        done = len(found) + len(skipped)
        share = max(done / len(collection), points / most)
        job.step(f"Mapping with {embedder.about}: {counted(done, collection.noun)} done", share)

    watched = Job(lambda *_: step(), parent=job)  # whatever is being done, the bar shows the whole map's progress
    with closing(VectorCache(embedder.identity, window)) as kept, Cores() as cores:
        while points < most and tried < len(order) and (found or tried < PATIENCE):
            # The first few show how many more are needed. Stores are quickest to read in order.
            count = math.ceil((most - points) * tried / points) if points else min(PILOT, most)
            rows = sorted(order[tried : tried + count])
            tried += len(rows)
            for first in range(0, len(rows), LOT):
                entries = (collection[row] for row in rows[first : first + LOT])
                with closing(_cached(kept, embedder, entries, window, cores, watched)) as results:
                    for entry, embedded in results:
                        if isinstance(embedded, InspectorError):
                            skipped[entry.row] = str(embedded)
                        else:
                            found[entry.row] = entry, embedded
                            points += len(embedded.spans)
    if not found:
        reason = skipped[min(skipped)] if skipped else "It is empty. Choose another."
        if embedder.audio.has_codes and isinstance(embedder, ByModel):
            reason += " With no model, a dataset is mapped by what it stores."
        raise InspectorError(f"{collection.name}: no {collection.noun} could be mapped. {reason}")
    for row in reversed(order[:tried]):
        if points > most and len(found) > 1 and row in found:
            points -= len(found.pop(row)[1].spans)
    return _assembled(collection, embedder, found, skipped)


def _cached(
    kept: VectorCache, embedder: Embedder, entries: Iterator[Entry], window: float, cores: Cores, job: Job
) -> Generator[tuple[Entry, Embedded | InspectorError], None, None]:
    """First the entries that the cache holds, and then the others."""
    missing: dict[Entry, str] = {}  # each with its key
    for entry in entries:
        job.step("Mapping")
        key = or_its_fault(embedder.key, entry)
        if isinstance(key, InspectorError):
            yield entry, key
        elif embedded := kept.get(key):
            yield entry, embedded
        else:
            missing[entry] = key
    if not missing:
        return
    with closing(embedder.embed(list(missing), window, cores, job)) as results:
        for (entry, key), result in zip(missing.items(), results, strict=True):
            if isinstance(result, Embedded):
                kept.put(key, result)
            yield entry, result
            job.step("Mapping")


def _assembled(
    collection: Listing, embedder: Embedder, found: dict[int, tuple[Entry, Embedded]], skipped: dict[int, str]
) -> Points:
    notes = list(_notes(collection, embedder, [found[row] for row in sorted(found)], len(skipped)))
    ((track, _),) = Counter(embedded.track for _, embedded in found.values()).most_common(1)
    for row, (entry, embedded) in found.items():
        if embedded.track != track:
            skipped[row] = f"{entry.name}: has no {track} track, as the others have, so it cannot be placed among them."
    pairs = [found[row] for row in sorted(found.keys() - skipped.keys())]
    entries = [entry for entry, embedded in pairs for _ in embedded.spans]
    spans = np.concatenate([embedded.spans for _, embedded in pairs])
    space = VectorSpace(np.concatenate([embedded.vectors for _, embedded in pairs]))
    if len(space) > 1 and np.ptp(space.unit, axis=0).max() < 1e-4:
        notes.append(f"All {len(space):,} points are the same, so they lie in one place.")
    return Points(collection, embedder, track, entries, spans, space, [skipped[row] for row in sorted(skipped)], notes)


def _notes(collection: Listing, embedder: Embedder, pairs: list[tuple[Entry, Embedded]], skipped: int) -> Iterator[str]:
    yield from collection.warnings
    noun = collection.noun
    if len(pairs) + skipped < len(collection):
        yield f"This is a random sample: {len(pairs):,} of {counted(len(collection), noun)}."
    if silent := [entry.name for entry, embedded in pairs if embedded.silent]:
        yield f"{counted(len(silent), f'silent {noun}')}: {listed(silent)}."
    decoded = sum(entry.source is None for entry, _ in pairs)
    if decoded and isinstance(embedder, ByModel):
        yield f"{counted(decoded, noun)} with no source had to be decoded, which may set them apart."
