"""Fit k-means centroids to a sample of a model's frames."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from inspector.datasets.listing import Entry, Listing
from inspector.errors import InspectorError
from inspector.extract.pipeline import input_of
from inspector.jobs import Job
from inspector.models.runtime.cores import Cores
from inspector.models.runtime.feed import outcomes
from inspector.models.runtime.group import ModelGroup
from inspector.models.specs import ModelSpec
from inspector.settings import Compute

FEWEST_FILES = 1000  # that a sample is spread over, where there are that many
SMALLEST_BATCH = 4096


@dataclass
class FrameSample:
    blocks: list[np.ndarray] = field(default_factory=list)  # [T, D] from each file
    skipped: list[InspectorError] = field(default_factory=list)

    @property
    def frames(self) -> int:
        return sum(map(len, self.blocks))


def sample_frames(inputs: Listing, spec: ModelSpec, compute: Compute, frames: int, seed: int, job: Job) -> FrameSample:
    """Takes files in a random order, and random frames of each, so that no long file makes up the sample."""
    models, rng = ModelGroup([spec], compute, job), np.random.default_rng(seed)
    if "embeddings" not in models.trial(spec.name):
        raise InspectorError(f"{spec.name}: gives no embeddings to cluster. Choose a model that does.")
    sample, missing = FrameSample(), frames
    models.keep_only([(spec.name, "embeddings")])
    shuffled = (input_of(entry, models) for entry in _shuffled(inputs, frames, rng))
    with Cores() as cores, closing(outcomes(shuffled, models, cores, Job())) as results:
        for number, (_, outcome) in enumerate(results):
            job.step(f"Sampling the frames of {spec.name}", max(1 - missing / frames, number / len(inputs)))
            if isinstance(outcome, InspectorError):
                sample.skipped.append(outcome)
            elif states := outcome[1][spec.name].get("embeddings"):
                files_left = min(len(inputs) - number, FEWEST_FILES)
                share = min(missing, max(math.ceil(missing / files_left), frames // FEWEST_FILES))
                sample.blocks.append(states.values[rng.permutation(len(states))[:share]])
                missing -= len(sample.blocks[-1])
                if not missing:
                    break
    return sample


def fit_centroids(sample: FrameSample, clusters: int, seed: int, job: Job) -> tuple[np.ndarray, float]:
    """The centroids [K, D], and the share of the sample's variance that they explain."""
    from sklearn.cluster import MiniBatchKMeans

    frames = np.concatenate(sample.blocks) if sample.blocks else np.zeros((0, 1), np.float32)
    distinct = len({hash(frame.tobytes()) for frame in frames})
    if distinct < clusters:
        raise InspectorError(
            f"The sample has {distinct:,} different frames, too few for {clusters:,} clusters. Give more audio, more "
            "--frames or fewer --clusters."
        )
    job.step(f"Fitting {clusters:,} centroids to {len(frames):,} frames")
    kmeans = MiniBatchKMeans(clusters, batch_size=max(SMALLEST_BATCH, 4 * clusters), random_state=seed).fit(frames)
    variance = float(frames.var(axis=0).sum()) * len(frames)
    return kmeans.cluster_centers_.astype(np.float32), 1 - kmeans.inertia_ / (variance or 1)


def _shuffled(inputs: Listing, most: int, rng: np.random.Generator) -> Iterator[Entry]:
    order = rng.choice(len(inputs), min(len(inputs), most), replace=False).tolist()
    wanted = set(order)
    entries = {entry.row: entry for entry in inputs if entry.row in wanted}
    return (entries[number] for number in order)
