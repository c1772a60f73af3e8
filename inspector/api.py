"""The public Python API, described in docs/python.md."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from inspector.datasets import opening
from inspector.datasets.dataset import Dataset
from inspector.datasets.row import Row
from inspector.describe import describe_models, describe_path
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media import clip as clips
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.decoding import DecodedAudio
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec, resolve_model
from inspector.scene import Scene
from inspector.settings import Compute, LayoutOptions, load_settings, validated
from inspector.storage import track_files
from inspector.tracks import Extraction, Track

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Location = str | os.PathLike[str]


def open_clip(location: Location) -> Clip:
    """Open audio or video from a path, an `s3://` or an `https://` URL."""
    return clips.open_clip(os.fspath(location))


def open_dataset(location: Location, **layout: Any) -> Dataset:
    """Open a store, its folder or its layout file. Keywords such as `max_frames` override what is inferred."""
    paths_as_text = {key: os.fspath(it) if isinstance(it, os.PathLike) else it for key, it in layout.items()}
    stated = validated(LayoutOptions, paths_as_text, "open_dataset")
    settings = load_settings()
    return opening.open_dataset(os.fspath(location), stated, settings, _runner(settings.overridden_by()), UNWATCHED)


def run(
    clip: Clip | Location,
    model: str,
    *,
    prompts: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    dtype: str | None = None,
) -> Extraction:
    """The tracks that a model makes of a clip. `model` is `NAME` or `NAME=CHECKPOINT`."""
    spec, runner = _prepare(model, options, device, dtype)
    return runner.extract(spec, clip if isinstance(clip, Clip) else open_clip(clip), prompts=_prompts(spec, prompts))


def run_on_features(
    model: str,
    *,
    codec: ArrayLike | None = None,
    frames: ArrayLike | None = None,
    prompts: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    dtype: str | None = None,
) -> Extraction:
    """Like `run`, but PE-AV starts from one window's DAC-VAE means [T, 128] and picture features [F, 1024]."""
    spec, runner = _prepare(model, options, device, dtype)
    if codec is None and frames is None:
        raise InspectorError(f"{spec.name}: was given no features. Give codec, frames or both.")
    return runner.extract_from_features(spec, _array(codec), _array(frames), _prompts(spec, prompts))


def decode(
    codes: Row | Track,
    codec: str,
    *,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    dtype: str | None = None,
) -> Audio:
    """The audio of a row, of tokens or of latents. Each part is decoded when it is first read."""
    spec, runner = _prepare(codec, options, device, dtype)
    if isinstance(codes, Row):
        return DecodedAudio(runner.decoder(spec), codes.codes, codes.name)
    return DecodedAudio(runner.decoder(spec), codes, "The track")


def plot(clip: Clip, extractions: Sequence[Extraction] = (), *, start: float = 0, end: float | None = None) -> "Figure":
    """The clip and the models' tracks on one time axis, from `start` to `end` seconds."""
    from inspector.plots import View, figure

    return figure(Scene(clip.name, clip=clip, extractions=tuple(extractions)), View(start, end, clip.best_channel))


def save_tracks(path: Location, extractions: Sequence[Extraction]) -> None:
    """Write a .safetensors, .npz or .json file."""
    track_files.save_tracks(Path(path), extractions)


def load_tracks(path: Location) -> list[Extraction]:
    return track_files.load_tracks(Path(path))


def info(location: Location, **layout: Any) -> dict[str, Any]:
    """What `inspector info --json` prints for a file or a dataset that opens."""
    stated = validated(LayoutOptions, layout, "info")
    settings = load_settings()
    return describe_path(os.fspath(location), stated, settings, _runner(settings.overridden_by()), UNWATCHED)


def list_models() -> list[dict[str, Any]]:
    """What `inspector models --json` prints."""
    return describe_models(load_settings())


def _prepare(
    model: str, options: Mapping[str, Any] | None, device: str | None, dtype: str | None
) -> tuple[ModelSpec, Runner]:
    if not isinstance(model, str):
        raise InspectorError(f"The model is {model!r}. Name one, such as 'mel-codec'.")
    settings = load_settings()
    spec = resolve_model(model, settings).with_options(options or {})
    return spec, _runner(settings.overridden_by(device=device, dtype=dtype))


def _prompts(spec: ModelSpec, prompts: Sequence[str]) -> Sequence[str]:
    texts = [prompts] if isinstance(prompts, str) else [str(prompt) for prompt in prompts]
    if texts and not spec.info.prompted:
        raise InspectorError(f"{spec.name}: takes no prompts. `inspector models` lists those that do.")
    return texts


def _array(values: Any) -> np.ndarray | None:
    if hasattr(values, "detach"):  # a torch tensor
        values = values.detach().float().cpu()
    return None if values is None else np.asarray(values)


@functools.cache
def _runner(compute: Compute) -> Runner:
    """Runners are cached, so that each model loads only once in a process."""
    return Runner(compute)
