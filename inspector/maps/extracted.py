"""Finds a model's embeddings in a store that `inspector extract` wrote, so that they are not computed again."""

from contextlib import suppress
from typing import Any

from inspector.datasets.dataset import Dataset
from inspector.datasets.layout.file import is_layout_file, read_layout_file
from inspector.datasets.listing import Listing
from inspector.datasets.stores.sidecars import files_in
from inspector.errors import InspectorError
from inspector.maps.collection import Opener
from inspector.models.specs import ModelSpec
from inspector.settings import NamedDataset
from inspector.storage.locations import base_name, shown

# The first of these tracks that a model gives is mapped. Where there is an "audio", prompts are compared with that.
TRACKS = ("audio", "embeddings", "video", "tokens")


def made_by(stated: NamedDataset) -> dict[str, Any]:
    """The record of the model that wrote the first column. `made_by` may be any JSON."""
    with suppress(LookupError, TypeError, ValueError):
        return dict((stated.made_by or {})["models"][0])
    return {}


def as_made(spec: ModelSpec, stated: NamedDataset) -> ModelSpec | None:
    """The model with the options that it had, if it wrote the store. A layout file never names a file to load."""
    made, known = made_by(stated), spec.info.options or {}
    with suppress(InspectorError, AttributeError):
        theirs = made.get("options", {})
        spec = spec.with_options({key: value for key, value in theirs.items() if key in known and known[key].on_page})
        checkpoint = spec.checkpoint and shown(spec.checkpoint)
        if made.get("model") == spec.info.name and made.get("checkpoint", checkpoint) == checkpoint:
            return spec
    return None


def holds_embeddings_of(dataset: Dataset, spec: ModelSpec) -> bool:
    """Whether this model wrote the store's vectors. An option that is left at None fits any value."""
    maker = as_made(spec, dataset.stated) if dataset.layout.holds_floats else None
    return maker is not None and all(value in (None, maker.options[key]) for key, value in spec.options.items())


def with_embeddings(collection: Listing, spec: ModelSpec | None, opener: Opener) -> Listing:
    """A store of several tracks has a layout file for each. This opens it by the one for the model's embeddings."""
    dataset = collection.dataset
    if dataset is None or spec is None or not dataset.stated.made_by:
        return collection
    by_track = {}
    for location in files_in(dataset.path, beside=True):
        with suppress(InspectorError):
            if is_layout_file(base_name(location)) and opener.allows(location):
                stated = read_layout_file(location)
                if stated.path == dataset.path and as_made(spec, stated):
                    by_track[str(made_by(stated).get("track"))] = location
    for track in (each for each in TRACKS if each in by_track):
        if track == made_by(dataset.stated).get("track") and holds_embeddings_of(dataset, spec):
            break
        other = opener.dataset(by_track[track])
        if other.dataset is not None and holds_embeddings_of(other.dataset, spec):
            return other
    return collection
