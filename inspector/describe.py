"""What `inspector info` and `inspector models` report. Scripts depend on these keys."""

from dataclasses import asdict
from typing import Any

from inspector.datasets.dataset import Dataset
from inspector.datasets.opening import open_dataset
from inspector.datasets.stores.locate import is_dataset
from inspector.datasets.streams.rows import convention_of, holds_generations
from inspector.jobs import Job
from inspector.media.clip import Clip, open_clip
from inspector.models.loading.download import download_status
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec, model_names, resolve_model, shown_model
from inspector.settings import LayoutOptions, Settings
from inspector.storage.locations import shown


def describe_path(text: str, stated: LayoutOptions, settings: Settings, runner: Runner, job: Job) -> dict[str, Any]:
    if is_dataset(text, settings) or stated.model_dump(exclude_none=True):
        dataset = open_dataset(text, stated, settings, runner, job)
        warnings = list(dataset.check(job))
        report = {"path": shown(text), "kind": "dataset", **_describe_dataset(dataset), "warnings": warnings}
        return report | _describe_generations(dataset, warnings) if holds_generations(dataset.store) else report
    clip = open_clip(text, job)
    return {"path": shown(text), "kind": "media", **_describe_clip(clip), "warnings": list(clip.warnings)}


def describe_models(settings: Settings) -> list[dict[str, Any]]:
    return [_describe_model(resolve_model(name, settings)) for name in model_names(settings)]


def _describe_clip(clip: Clip) -> dict[str, Any]:
    audio, video = clip.audio, clip.video
    return {
        "duration_s": round(clip.duration, 6),
        "sample_rate": audio.sample_rate if audio else None,
        "channels": audio.channels if audio else None,
        "has_audio": audio is not None,
        "has_video": video is not None,
        "width": video.width if video else None,
        "height": video.height if video else None,
        "video_frames": len(video) if video else None,
    }


def _describe_dataset(dataset: Dataset) -> dict[str, Any]:
    keys = ("max_frames", "columns", "semantic_columns", "dtype", "axes", "pad", "frame_rate", "codebook_size")
    metadata = dataset.metadata
    return {
        "store": dataset.store.kind,
        "rows": len(dataset),
        "has_codes": dataset.has_codes,
        **{key: getattr(dataset.layout, key) if dataset.has_codes else None for key in keys},
        "basis": {key: dataset.basis[key] for key in keys if key in dataset.basis},
        "codec": dataset.codec and shown_model(dataset.codec),
        "metadata": None if metadata is None else metadata.name,
        "metadata_rows": None if metadata is None else len(metadata),
    }


def _describe_generations(dataset: Dataset, warnings: list[str]) -> dict[str, Any]:
    """A single generation is also read, as its length and its faults are what its user wants to know."""
    stored = convention_of(dataset.store, dataset.layout).stored
    report = {key: getattr(stored, key) for key in ("columns", "semantic_columns", "axes", "pad")}
    report["preset"] = dataset.stated.preset
    if len(dataset) > 1:
        return report
    row = dataset.row(0, on_invalid="resync")
    faults = [asdict(fault) for fault in row.faults]
    report |= {"frames": row.frames, "duration_s": round(row.duration, 6), "text": row.text, "faults": faults}
    return report | {"warnings": [*warnings, *row.warnings]}


def _describe_model(spec: ModelSpec) -> dict[str, Any]:
    published = spec.published
    return {
        "name": spec.name,
        "gives": spec.info.gives,
        "extracts": spec.info.extracts,
        "decodes": spec.info.decodes,
        "prompted": spec.info.prompted,
        "checkpoint": spec.checkpoint and shown(spec.checkpoint),
        "download": download_status(spec),
        "download_mb": published.megabytes if published else None,
        "licence": published.licence if published else None,
        "verified": spec.info.verified,
        "options": spec.shown_options,
    }
