"""Open the dataset that the user named, with the frame rate of its codec."""

from collections.abc import Mapping
from typing import Any

from inspector.datasets.dataset import Dataset
from inspector.datasets.stores.locate import locate
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.models.specs import resolve_model
from inspector.settings import LayoutOptions, Settings


def open_dataset(
    location: str,
    stated: LayoutOptions,
    settings: Settings,
    runner: Runner,
    job: Job,
    options: Mapping[str, Mapping[str, Any]] | None = None,
) -> Dataset:
    """`options` holds models' options by name, as `--set` gives them."""
    dataset = Dataset(locate(location, settings, stated.reader).overridden_by(stated), job)
    return with_own_codec(dataset, settings, runner, job, options)


def with_own_codec(
    dataset: Dataset,
    settings: Settings,
    runner: Runner,
    job: Job,
    options: Mapping[str, Mapping[str, Any]] | None = None,
) -> Dataset:
    if dataset.codec is None or not dataset.needs_codec:
        return dataset
    try:
        codec = resolve_model(dataset.codec, settings)
        codec = codec.with_options((options or {}).get(codec.name, {}))
    except InspectorError as error:
        return dataset.without_codec(error)
    return dataset.with_codec(codec, runner, job)
