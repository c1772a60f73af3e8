"""What to score, and with which models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from inspector.datasets.dataset import Dataset
from inspector.datasets.row import Row
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.runtime.runner import Runner
from inspector.models.specs import ModelSpec
from inspector.scene import Reconstruction
from inspector.tracks import Track


@dataclass(frozen=True)
class ScorePlan:
    where: str = ""  # a filter; empty for all rows
    own: ModelSpec | None = None  # decodes the stored codes. If there are none, it is one more to try
    codecs: Sequence[ModelSpec] = ()  # each encodes the sources, and decodes that
    asr: ModelSpec | None = None
    for_report: bool = False  # also measure each codec with fewer codebooks


@dataclass(frozen=True)
class Codec:
    name: str  # with which its columns begin
    spec: ModelSpec
    is_stored: bool

    def reconstruction(self, row: Row, encoded: Track | None, runner: Runner, job: Job) -> Reconstruction:
        """Of what it has `encoded`, or else of the row's stored codes."""
        if encoded is None:
            row.check_playable()
        track = row.codes if encoded is None else encoded
        return Reconstruction(self.spec, runner.decoder(self.spec, job), track, row.name)


def codecs_of(plan: ScorePlan, dataset: Dataset) -> list[Codec]:
    codecs, tried = [], list(plan.codecs)
    if plan.own and dataset.has_codes:
        codecs.append(Codec(plan.own.name, plan.own, True))
    elif plan.own and plan.own not in tried:
        tried.insert(0, plan.own)
    taken = [codec.name for codec in codecs]
    for spec in tried:
        if not (spec.info.decodes and spec.info.extracts):
            raise InspectorError(f"{spec.name}: does not both encode and decode. `inspector models` lists the codecs.")
        codecs.append(Codec(f"{spec.name}-reencoded" if spec.name in taken else spec.name, spec, False))
    for name, times in Counter(codec.name for codec in codecs).items():
        if times > 1:
            raise InspectorError(f"{name}: is given twice. To compare checkpoints, name each in inspector.toml.")
    return codecs


def fewer_codebooks(most: int | None) -> list[int]:
    """1, 2, 4 and so on, under `most`. None stands for a codec that takes only all of its codebooks."""
    return [2**power for power in range((most - 1).bit_length())] if most else []
