"""All that decides a dataset's content, worked out before anything is written."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from inspector.errors import InspectorError
from inspector.extract.columns import StoredTrack, choose_columns
from inspector.extract.inputs import absolute, manifest_hash
from inspector.extract.request import ExtractionRequest
from inspector.extract.writers import MemmapWriter, StoreWriter, choose_stores
from inspector.jobs import Job
from inspector.models.runtime.group import ModelGroup
from inspector.models.runtime.provenance import Provenance
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec, resolve_model
from inspector.settings import Compute, Settings
from inspector.storage.locations import shown

ENCODING_ONLY = {"codebooks": None, "centroids": None, "window": None}  # options that do not change how codes decode
FIELD_OPTIONS = {"id_field", "source_field", "offset_field", "duration_field"}


@dataclass(frozen=True)
class ExtractionPlan:
    request: ExtractionRequest
    output: str  # absolute
    manifest_sha256: str | None
    models: dict[str, Provenance]  # by name
    stores: tuple[StoreWriter, ...]
    codecs: frozenset[str]  # the models whose name alone loads the same decoder

    @property
    def columns(self) -> list[StoredTrack]:
        return [column for store in self.stores for column in store.columns]

    @property
    def options(self) -> dict[str, Any]:
        """Every choice but the models. A run resumes only if these are the same."""
        request, first = self.request, self.stores[0]
        pads = {"pad": first.pad, "semantic_pad": first.semantic_pad} if isinstance(first, MemmapWriter) else {}
        return {
            "source": shown(absolute(request.source)),
            "manifest_sha256": self.manifest_sha256,
            "tracks": [column.name for column in self.columns],
            "max_frames": request.stated.max_frames,
            "dtype": first.dtype,
            **pads,
            "precision": request.settings.dtype,
            "batch_size": request.settings.batch_size,
            "shard_size": request.shard_size,
            "keep_shards": request.keep_shards,
            **request.stated.model_dump(include={*FIELD_OPTIONS, "root", "rewrite"}, exclude_none=True),
        }


def make_plan(request: ExtractionRequest, models: ModelGroup, job: Job) -> ExtractionPlan:
    specs = request.specs()
    job.step("Trying the models")
    columns = choose_columns(specs, request.tracks, models, bool(request.stated.max_frames))
    return ExtractionPlan(
        request,
        absolute(request.output),
        manifest_hash(request.source, job),
        provenances(specs, job),
        tuple(choose_stores(columns, request.stated, request.semantic_pad)),
        frozenset(spec.name for spec in specs if _loads_by_name(spec, request.settings)),
    )


def provenances(specs: Sequence[ModelSpec], job: Job) -> dict[str, Provenance]:
    runner = Runner(Compute(device="cpu"))
    return {spec.name: runner.provenance(spec, job) for spec in specs}


def _loads_by_name(spec: ModelSpec, settings: Settings) -> bool:
    """A layout file holds only a codec's name, and with other weights that would play noise."""
    with suppress(InspectorError):
        plain = resolve_model(spec.name, settings)
        decoding = [(it.info.version, it.checkpoint, {**it.options, **ENCODING_ONLY}) for it in (plain, spec)]
        return decoding[0] == decoding[1]
    return False
