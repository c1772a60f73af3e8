"""The public Python API, described in docs/python.md."""

import functools
import json
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt, PositiveInt

from inspector.datasets import opening
from inspector.datasets.dataset import Dataset
from inspector.datasets.row import OnInvalid, Row
from inspector.datasets.streams.batches import frames_of_codebooks, has_several_lengths, is_token_text, open_generations
from inspector.datasets.streams.silence import SilencedAudio
from inspector.describe import describe_models, describe_path
from inspector.errors import InspectorError
from inspector.jobs import UNWATCHED
from inspector.media import clip as clips
from inspector.media.arrays import clip_from_array, clip_from_audio
from inspector.media.audio import Audio
from inspector.media.clip import Clip
from inspector.models.decoding import DecodedAudio
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec, resolve_model, told_apart
from inspector.scene import Reconstruction, Scene, row_scenes
from inspector.settings import Compute, LayoutOptions, Section, load_settings, validated
from inspector.storage import track_files
from inspector.tracks import Extraction, Track, decodable_track

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.figure import Figure

Location = str | os.PathLike[str]


Sound = Location | Clip | Audio | ArrayLike

# What the latest results of `run` were made from, by the result's id, so that a notebook can play them. A result does
# not hold its clip, or a loop that keeps its results would keep all their sound too.
_origins: LRUCache[int, tuple[Extraction, Clip, ModelSpec, Runner]] = LRUCache(8)
_origins_lock = threading.Lock()


def open_clip(location: Sound, *, sample_rate: int | None = None) -> Clip:
    """Open audio or video from a path, an `s3://` or an `https://` URL; or take decoded audio, an array or a tensor."""
    if isinstance(location, str | os.PathLike | Clip | Audio) and sample_rate is not None:
        raise InspectorError("sample_rate: is only for an array, as other audio tells its own rate. Leave it out.")
    if isinstance(location, str | os.PathLike):
        return clips.open_clip(os.fspath(location))
    if isinstance(location, Clip):
        return location
    if isinstance(location, Audio):
        return clip_from_audio(location)
    if isinstance(location, Row):
        raise InspectorError(f"{location.name}: is not audio. Give its open_source(), or what decode() makes of it.")
    return clip_from_array(_numbers(location, "The audio"), sample_rate)


def open_dataset(location: Location | ArrayLike, **layout: Any) -> Dataset:
    """Open a store, its folder or its layout file; or generated ids. Keywords such as `preset` state the layout."""
    paths_as_text = {key: os.fspath(it) if isinstance(it, os.PathLike) else it for key, it in layout.items()}
    stated = validated(LayoutOptions, paths_as_text, "open_dataset")
    settings = load_settings()
    runner = _runner(settings.overridden_by())
    if isinstance(location, os.PathLike) or (isinstance(location, str) and not is_token_text(location)):
        return opening.open_dataset(os.fspath(location), stated, settings, runner, UNWATCHED)
    return opening.with_own_codec(open_generations(location, stated), settings, runner, UNWATCHED)


def run(
    clip: Sound,
    model: str,
    *,
    sample_rate: int | None = None,
    prompts: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    dtype: str | None = None,
) -> Extraction:
    """The tracks that a model makes of a clip. `model` is `NAME` or `NAME=CHECKPOINT`."""
    spec, runner = _prepare(model, options, device, dtype)
    opened = open_clip(clip, sample_rate=sample_rate)
    result = runner.extract(spec, opened, prompts=_prompts(spec, prompts))
    with _origins_lock:
        _origins[id(result)] = (result, opened, spec, runner)
    return result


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
    codes: Row | Track | Location | ArrayLike,
    codec: Any = None,
    *,
    on_invalid: OnInvalid = "stop",
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    dtype: str | None = None,
    **layout: Any,
) -> Audio:
    """The audio of a row, a track or bare ids. With a codec's name, each part is decoded when it is first read."""
    if on_invalid not in get_args(OnInvalid):
        raise InspectorError(f"on_invalid: is {on_invalid!r}. Choose from {', '.join(get_args(OnInvalid))}.")
    if isinstance(codes, Row | Track) and (layout or on_invalid == "resync"):
        unused = min(layout, default="resync")
        raise InspectorError(f"decode: {unused} is for bare ids, but these are frames already. Leave it out.")
    if codec is not None and not layout and has_several_lengths(codes):
        spec, runner = _prepare_codec(codec, options, device, dtype)
        if strides := getattr(runner.decoder(spec)(), "strides", None):
            codes = frames_of_codebooks(codes, strides, spec.name)
            layout = {"columns": len(strides), "axes": "time-major", "strides": strides}
    found = codes if isinstance(codes, Row | Track) else _open_with(codes, codec, layout)
    codec = getattr(found, "codec", None) if codec is None else codec
    if codec is None:
        raise InspectorError("decode: ids do not tell which codec made them. Give codec, or a preset that names one.")
    spec, runner = _prepare_codec(codec, options, device, dtype)
    if isinstance(found, Dataset):
        if len(found) != 1:
            raise InspectorError(f"{found.store.name}: has {len(found):,} rows. Decode one at a time.")
        found = found.with_codec(spec, runner).row(0, on_invalid=on_invalid)
    if isinstance(found, Row):
        replace(found, on_invalid=on_invalid).check_playable()
    track, name = (found.codes, found.name) if isinstance(found, Row) else (found, "The track")
    audio = (DecodedAudio if on_invalid == "stop" else SilencedAudio)(runner.decoder(spec), track, name)
    if not isinstance(codec, str):
        audio.decode_all()  # now, before the next training step changes the weights
    return audio


def audit(
    dataset: Dataset | Location | ArrayLike,
    *,
    codec: Any = None,
    rows: str | None = None,
    sample: int | None = None,
    listen: int | Literal["all"] = 0,
    reencode: int | Literal["all"] = 0,
    **layout: Any,
) -> list[dict[str, Any]]:
    """The findings that `inspector audit --json` prints, with the errors first."""
    from inspector.audit import run as audits

    asked = validated(_AuditOptions, {"rows": rows, "sample": sample, "listen": listen, "reencode": reencode}, "audit")
    dataset = _open_with(dataset, codec, layout)
    if codec is None and (listen or reencode):
        codec = dataset.codec
        if codec is None:
            raise InspectorError(f"{dataset.store.name}: has no codec to listen through. Give codec.")
    spec = None if codec is None else _prepare_codec(codec, None, None, None)[0]
    heard, again = (None if count == "all" else count for count in (asked.listen, asked.reencode))
    plan = audits.AuditPlan(asked.rows, asked.sample, heard, spec, reencode=again)
    result = audits.audit(dataset, plan, _runner(load_settings().overridden_by()), UNWATCHED)
    return json.loads(result.as_json())["findings"]


def clean(
    dataset: Dataset | Location,
    output: Location,
    *,
    where: str = "",
    keep: Sequence[str] = (),
    dry_run: bool = False,
    **layout: Any,
) -> dict[str, Any]:
    """Write a copy of a store without its faulty rows. Returns what `inspector clean --json` prints."""
    from inspector.curate import cleaning

    kinds = [keep] if isinstance(keep, str) else keep
    folder, runner = None if dry_run else os.fspath(output), _runner(load_settings().overridden_by())
    return cleaning.clean(_open_with(dataset, None, layout), folder, where, kinds, runner, UNWATCHED)


def diff(a: Dataset | Location, b: Dataset | Location, **layout: Any) -> dict[str, Any]:
    """What changed between two tokenizations: what `inspector diff --json` prints."""
    from inspector.curate import diffing

    first = _open_with(a, None, layout)
    if not isinstance(b, Dataset):
        flags = LayoutOptions(**first.stated.model_dump(include=set(layout)))
        b = open_dataset(b, **diffing.layout_for_second(os.fspath(b), flags, load_settings()).model_dump())
    return json.loads(json.dumps(diffing.diff(first, b, UNWATCHED).model_dump()))


def score(
    dataset: Dataset | Location,
    *,
    codec: Any = None,
    models: Sequence[Any] = (),
    asr: str | None = None,
    where: str = "",
    output: Location | None = None,
    report: Location | None = None,
    by: Sequence[str] = (),
    **layout: Any,
) -> "pa.Table":
    """The table that `inspector score -o` writes. `codec` decodes stored codes; `models` are codecs to try."""
    from inspector.models.transcribers import resolve_transcriber
    from inspector.scoring import run as scoring
    from inspector.scoring.outputs import Outputs
    from inspector.scoring.plan import ScorePlan

    dataset = _open_with(dataset, codec, layout)
    outputs = Outputs(Path(output) if output else None, Path(report) if report else None, _several(by))
    outputs.check(dataset, UNWATCHED)
    settings = load_settings()
    own = dataset.codec if codec is None else codec
    plan = ScorePlan(
        where,
        None if own is None else _prepare_codec(own, None, None, None)[0],
        told_apart([_prepare_codec(each, None, None, None)[0] for each in _several(models)]),
        resolve_transcriber(asr, settings) if asr else None,
        for_report=bool(report),
    )
    runner = _runner(settings.overridden_by())
    result = scoring.score(dataset, plan, runner, UNWATCHED)
    outputs.write(result, dataset, runner, UNWATCHED)
    return result.table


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


def scene_of(shown: Row | Extraction) -> Scene:
    """The timeline that a notebook shows. It is not part of the public API."""
    if isinstance(shown, Row):
        settings = load_settings()
        codec = resolve_model(shown.codec, settings) if shown.codec else None
        playable = replace(shown, on_invalid="silence")
        *_, scene = row_scenes(playable, codec, _runner(settings.overridden_by()), UNWATCHED)
        return scene
    with _origins_lock:
        origin = _origins.get(id(shown))
    if origin is None:
        return Scene(shown.model, extractions=(shown,))
    _, clip, spec, runner = origin
    scene = Scene(clip.name, tuple(clip.description()), clip, extractions=(shown,), warnings=clip.warnings)
    if not spec.info.decodes:
        return scene
    track = shown.tracks[decodable_track(shown.tracks)]
    return replace(scene, reconstructions=(Reconstruction(spec, runner.decoder(spec), track, clip.name),))


class _AuditOptions(Section):
    rows: str | None
    sample: PositiveInt | None
    listen: NonNegativeInt | Literal["all"]
    reencode: NonNegativeInt | Literal["all"]


def _open_with(source: Dataset | Location | ArrayLike, codec: Any, layout: Mapping[str, Any]) -> Dataset:
    if not isinstance(source, Dataset):
        return open_dataset(source, **layout, **({"codec": codec} if isinstance(codec, str) else {}))
    if layout:
        raise InspectorError(f"{source.store.name}: is open already. Give {min(layout)} to open_dataset.")
    return source


def _prepare_codec(
    codec: Any, options: Mapping[str, Any] | None, device: str | None, dtype: str | None
) -> tuple[ModelSpec, Runner]:
    if isinstance(codec, str):
        return _prepare(codec, options, device, dtype)
    from inspector.models.plugins.in_memory import borrowed_codec

    spec = borrowed_codec(codec).with_options(options or {})
    if device or dtype:
        raise InspectorError(f"{spec.name}: is in memory, and runs where it is. Leave out device and dtype.")
    return spec, _runner(load_settings().overridden_by())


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


def _several(given: Sequence[Any]) -> Sequence[Any]:
    return [given] if isinstance(given, str) else given


def _array(values: Any) -> np.ndarray | None:
    return None if values is None else _numbers(values, "The features")


def _numbers(values: Any, name: str) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor
        values = (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
    with suppress(ValueError, TypeError):
        if (array := np.asarray(values)).dtype.kind in "iuf":
            return array
    raise InspectorError(f"{name}: cannot be read from this {type(values).__name__}. Give an array or a tensor.")


@functools.cache
def _runner(compute: Compute) -> Runner:
    """Runners are cached, so that each model loads only once in a process."""
    return Runner(compute)
