"""Ways to see many-dimensional embeddings in two dimensions."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

FIT_FRAMES = 4000  # enough to find the first two components of any track
SHOWN_DIMENSIONS = 96  # about the pixels in a lane
SHOWN_DEVIATIONS = 3.0


@dataclass(frozen=True, eq=False)
class Projection:
    mean: np.ndarray  # [D]
    axes: np.ndarray  # [D, 2]
    explained: tuple[float, float]  # each axis's share of the variance

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.axes


def pca(vectors: np.ndarray) -> Projection:
    """The first two principal components of [T, D]. Axes that the data lacks are zero."""
    sample = _sample(vectors)
    mean = sample.mean(axis=0)
    covariance = (sample - mean).T @ (sample - mean)
    width = len(covariance)
    variances, found = scipy.linalg.eigh(covariance, subset_by_index=[max(0, width - 2), width - 1])
    axes, shares = np.zeros((width, 2), np.float32), np.zeros(2)
    axes[:, : len(variances)] = found[:, ::-1]
    shares[: len(variances)] = variances[::-1].clip(0) / (np.trace(covariance) or 1)
    return Projection(mean, axes, (float(shares[0]), float(shares[1])))


@dataclass(frozen=True, eq=False)
class Heatmap:
    """How to draw embeddings as a picture: each dimension standardised, and similar ones side by side."""

    order: np.ndarray  # [rows] the dimension that each row shows; only some are shown if there are many
    mean: np.ndarray  # [rows]
    spread: np.ndarray  # [rows]

    def standardised(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors[:, self.order] - self.mean) / self.spread


def heatmap(vectors: np.ndarray) -> Heatmap:
    sample = _sample(vectors)
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    spread[spread < 1e-6] = 1
    shown = np.linspace(0, len(mean) - 1, min(len(mean), SHOWN_DIMENSIONS)).round().astype(int)
    loadings = pca(((sample - mean) / spread)[:, shown]).axes
    order = shown[np.argsort(np.arctan2(loadings[:, 1], loadings[:, 0]), kind="stable")]
    return Heatmap(order, mean[order], spread[order])


def pooled(vectors: np.ndarray, stride: int) -> np.ndarray:
    """The mean of each `stride` frames of [T, D]; the last group may be shorter."""
    if stride == 1:
        return vectors
    starts = np.arange(0, len(vectors), stride)
    sizes = np.diff([*starts, len(vectors)]).astype(np.float32)
    return np.add.reduceat(vectors, starts, dtype=np.float32) / sizes[:, None]


def self_similarity(vectors: np.ndarray) -> np.ndarray:
    """[T, T] cosines after removing the mean, which otherwise makes every frame look like every other."""
    centred = vectors - vectors.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return unit @ unit.T


def _sample(vectors: np.ndarray) -> np.ndarray:
    return vectors[:: math.ceil(len(vectors) / FIT_FRAMES)].astype(np.float32)
