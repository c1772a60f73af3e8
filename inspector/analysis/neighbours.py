"""Which vectors are alike, by their cosine once the collection's mean is removed. N vectors, D dimensions."""

import numpy as np


class VectorSpace:
    """The mean is removed because it otherwise makes every clip look like every other."""

    def __init__(self, vectors: np.ndarray) -> None:
        # The mean includes one extra zero vector. Otherwise a single vector, or equal ones, would all become zero.
        self.mean = (vectors.sum(axis=0, dtype=np.float64) / (len(vectors) + 1)).astype(np.float32)
        self.unit = vectors - self.mean  # [N, D]
        self._lengths = np.sqrt(np.einsum("nd,nd->n", self.unit, self.unit))[:, None]
        self.unit /= np.maximum(self._lengths, 1e-20)

    def __len__(self) -> int:
        return len(self.unit)

    def originals(self) -> np.ndarray:
        return self.unit * self._lengths + self.mean

    def similarity(self, vector: np.ndarray) -> np.ndarray:
        """[N] cosines with a vector from outside. A NaN marks a dimension that it lacks, and is left out."""
        centred = np.nan_to_num(vector - self.mean).astype(np.float32)
        lengths = np.sqrt(np.einsum("nd,nd,d->n", self.unit, self.unit, ~np.isnan(vector))) * np.linalg.norm(centred)
        return self.unit @ centred / np.maximum(lengths, 1e-20)


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The indices of the highest scores, in descending order of score."""
    return np.argsort(-scores, kind="stable")[:count]
