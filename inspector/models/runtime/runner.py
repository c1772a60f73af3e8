"""The one place that loads and runs models: device, batching, progress, cancelling and caching."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast
from weakref import WeakValueDictionary

import numpy as np

from inspector.errors import InspectorError, cause
from inspector.jobs import UNWATCHED, Job
from inspector.limits import Limit
from inspector.media.clip import Clip
from inspector.models.base import Decoder, Extractor, Model, Prompted, Setup, TakesFeatures
from inspector.models.centroids import Centroids
from inspector.models.devices import memory_bytes, resolve_device, sole_use, usable_dtype
from inspector.models.loading.download import fetch_checkpoint, sidecars
from inspector.models.precision import Agreement, checked_agreement, trial_clip
from inspector.models.runtime.batching import Batcher
from inspector.models.runtime.pool import Pool
from inspector.models.runtime.provenance import Provenance, provenance
from inspector.models.specs import ModelSpec
from inspector.settings import Compute, FloatType
from inspector.storage import cache
from inspector.storage.locations import fetch, is_url, shown
from inspector.storage.track_files import load_tracks, save_tracks
from inspector.tracks import Extraction, Track

RESULT_FILE = "tracks.safetensors"


class Runner:
    def __init__(self, compute: Compute | None = None) -> None:
        self.compute = compute or Compute()
        self._pool = Pool(self._budget_bytes)
        self._in_use: WeakValueDictionary[tuple[str, str], Extraction] = WeakValueDictionary()

    def extract(self, spec: ModelSpec, clip: Clip, job: Job = UNWATCHED, prompts: Sequence[str] = ()) -> Extraction:
        """Cached. Prompts are scored against the cached embeddings, by a model that takes them."""
        setup = self._setup(spec, job)
        key = cache.digest(clip.digest, _identity(spec, setup))

        def build(folder: Path) -> None:
            save_tracks(folder / RESULT_FILE, self.extract_all(spec, [clip], job))

        if (result := self._in_use.get((spec.name, key))) is None:
            (result,) = load_tracks(cache.entry("tracks", key, build) / RESULT_FILE)
            result = self._in_use.setdefault((spec.name, key), replace(result, model=spec.name))
        return self._scored(spec, result, prompts, job)

    def extract_all(self, spec: ModelSpec, clips: Sequence[Clip], job: Job = UNWATCHED) -> list[Extraction]:
        """Not cached. Pieces of different clips share batches."""
        batcher = self.batcher(spec, job)
        results = zip(clips, batcher.extract(clips, job), strict=True)
        model, agreement = batcher.model, agreement_of(spec, batcher.model, job)
        notes = [str(agreement)] if agreement else []
        return [_extraction(spec, model.setup, tracks, model.notes(clip) + notes) for clip, tracks in results]

    def batcher(self, spec: ModelSpec, job: Job = UNWATCHED) -> Batcher:
        """For a long job. The batcher keeps the model in memory, and does not check its files again."""
        if not spec.info.extracts:
            raise InspectorError(f"{spec.name}: only decodes. Name it with --codec to listen to a dataset.")
        setup = self._setup(spec, job)
        model = cast(Extractor, self._loader(spec, setup, job)())
        agreement_of(spec, model, job)  # refuses a precision that gives nonsense
        file = setup.options.get("centroids") if spec.info.embeds else None
        free_memory = partial(self._pool.keep_only, _weights_key(spec, setup))
        centroids = Centroids(file, spec.info.decodes) if file else None
        return Batcher(model, self.compute.batch_size, free_memory, centroids)

    def provenance(self, spec: ModelSpec, job: Job = UNWATCHED) -> Provenance:
        setup = self._setup(spec, job)
        job.step(f"Hashing the weights of {spec.name}")
        return provenance(_as_recorded(spec), setup)

    def extract_from_features(
        self, spec: ModelSpec, codec: np.ndarray | None, frames: np.ndarray | None, prompts: Sequence[str]
    ) -> Extraction:
        setup = self._setup(spec, UNWATCHED)
        model = self._loader(spec, setup, UNWATCHED)()
        if not isinstance(model, TakesFeatures):
            raise InspectorError(f"{spec.name}: takes no precomputed features. Give it a clip.")
        tracks = _checked(model, "the features", partial(model.from_features, codec, frames))
        result = _extraction(spec, setup, tracks, ["run from precomputed features"])
        return self._scored(spec, result, prompts, UNWATCHED)

    def model(self, spec: ModelSpec, job: Job = UNWATCHED) -> Model:
        return self._loader(spec, self._setup(spec, job), job)()

    def decoder(self, spec: ModelSpec, job: Job = UNWATCHED) -> Callable[[], Decoder]:
        """Loads the decoder, and returns a getter. Call that for each use, so that the pool can evict the model."""
        if not spec.info.decodes:
            raise InspectorError(f"{spec.name}: is not a codec. `inspector models` lists those that decode.")
        setup = self._setup(spec, job)
        self._loader(spec, setup, job)()
        return cast(Callable[[], Decoder], self._loader(spec, setup, UNWATCHED))

    def identity(self, spec: ModelSpec, job: Job = UNWATCHED) -> str:
        """For cache keys. Fetches the checkpoint, but does not load it."""
        return _identity(spec, self._setup(spec, job))

    def score(self, spec: ModelSpec, tracks: Mapping[str, Track], prompts: Sequence[str], job: Job) -> dict[str, Track]:
        """Further tracks: how well each prompt fits tracks that this model made."""
        Limit.PROMPTS.check(len(prompts), f"The list of prompts for {spec.name}")
        Limit.PROMPT.check(max(map(len, prompts)), f"A prompt for {spec.name}")
        model = cast(Prompted, self.model(spec, job))
        job.step(f"Scoring prompts with {spec.name}")
        return _checked(model, "the prompts", partial(model.score, tracks, tuple(prompts)))

    def _scored(self, spec: ModelSpec, result: Extraction, prompts: Sequence[str], job: Job) -> Extraction:
        prompts = list(dict.fromkeys(prompt.strip() for prompt in prompts if prompt.strip()))
        if not (prompts and spec.info.prompted):
            return result
        return replace(result, tracks=result.tracks | self.score(spec, result.tracks, prompts, job))

    def _setup(self, spec: ModelSpec, job: Job) -> Setup:
        options = dict(spec.options)
        if spec.info.embeds and options.get("centroids") is not None:
            options["centroids"] = fetch(str(options["centroids"]), job)
        checkpoint = fetch_checkpoint(spec, job)
        if not spec.info.uses_torch:
            return Setup(spec.name, checkpoint, options)
        device = resolve_device(self.compute.device)
        return Setup(spec.name, checkpoint, options, device, usable_dtype(device, self.compute.dtype))

    def _loader(self, spec: ModelSpec, setup: Setup, job: Job) -> Callable[[], Model]:
        def load() -> Model:
            job.step(f"Loading {spec.name}")
            try:
                with sole_use(setup.device):
                    return spec.info.build(setup)
            except InspectorError as error:
                if spec.checkpoint and is_url(spec.checkpoint) and setup.checkpoint and setup.checkpoint.is_file():
                    alone = "was fetched alone; if it needs the files beside it, name their s3:// folder or a Hub id"
                    raise InspectorError(f"{error} ({shown(spec.checkpoint)} {alone}.)") from None
                raise
            except (Exception, SystemExit) as error:
                raise InspectorError(
                    f"{spec.label}: cannot be loaded ({cause(error)}). Check that the checkpoint is whole and is "
                    "one for this model, and that the device has room for it."
                ) from error

        key, expected_bytes = _weights_key(spec, setup), _file_bytes(setup.checkpoint)
        if not spec.info.uses_torch:  # it has nothing to load, so it need not wait behind a model that does
            light = load()
            return lambda: light
        return lambda: self._pool.get(key, load, expected_bytes).using(setup.options)

    def _budget_bytes(self) -> float:
        stated = self.compute.model_memory_gb
        return stated * 1e9 if stated else memory_bytes(resolve_device(self.compute.device)) / 2


def agreement_of(spec: ModelSpec, model: Extractor, job: Job = UNWATCHED) -> Agreement | None:
    """How near a lower precision is to float32. Each loaded model is tried once for each set of options."""
    setup = model.setup
    if setup.dtype == "float32":
        return None

    def run(dtype: FloatType) -> dict[str, Track]:
        job.step(f"Comparing {setup.dtype} with float32")
        batcher = Batcher(model.in_precision(dtype), 1, lambda: False)
        return batcher.extract([trial_clip(spec.info.watches)], UNWATCHED)[0]

    key = repr(setup.options)
    if key not in model.trials:
        model.trials[key] = checked_agreement(spec.name, setup.dtype, setup.device, run)
    return model.trials[key]


def _identity(spec: ModelSpec, setup: Setup) -> str:
    """All that a model's output depends on, apart from its input."""
    files = [setup.checkpoint, *sidecars(setup.checkpoint)] if setup.checkpoint else []
    options = {key: cache.fingerprint(it) if isinstance(it, Path) else it for key, it in setup.options.items()}
    weights = [cache.fingerprint(file) for file in files]
    return cache.digest(spec.info.name, spec.info.version, weights, options, setup.device, setup.dtype)


def _as_recorded(spec: ModelSpec) -> ModelSpec:
    """Without the later options that are at their defaults."""
    known = spec.info.options or {}
    unset = [key for key in spec.info.later_options if spec.options[key] == known[key].default]
    return replace(spec, options={key: value for key, value in spec.options.items() if key not in unset})


def _weights_key(spec: ModelSpec, setup: Setup) -> str:
    known = spec.info.options or {}
    options = {key: value for key, value in setup.options.items() if key not in known or known[key].reloads}
    return _identity(spec, replace(setup, options=options))


def _file_bytes(checkpoint: Path | None) -> int:
    """An estimate of the memory that a checkpoint needs: the size of its largest file."""
    if checkpoint is None:
        return 0
    files = checkpoint.iterdir() if checkpoint.is_dir() else [checkpoint]
    return max((file.stat().st_size for file in files if file.is_file()), default=0)


def _checked(model: Model, what: str, call: Callable[[], dict[str, Track]]) -> dict[str, Track]:
    try:
        with model.running():
            tracks = call()
    except InspectorError:
        raise
    except Exception as error:
        raise InspectorError(f"{model.setup.name}: failed on {what} ({cause(error)}). Check them.") from error
    if not all(np.isfinite(track.values).all() for track in tracks.values()):
        raise InspectorError(f"{model.setup.name}: gave NaN or infinity for {what}. Check them, and the checkpoint.")
    return tracks


def _extraction(spec: ModelSpec, setup: Setup, tracks: dict[str, Track], notes: Sequence[str]) -> Extraction:
    settings = {
        "model": spec.info.name,
        "version": spec.info.version,
        "checkpoint": spec.checkpoint and shown(spec.checkpoint),
        "options": _as_recorded(spec).shown_options,
        "device": setup.device,
        "dtype": setup.dtype,
    }
    return Extraction(spec.name, tracks, settings, tuple(notes))
