"""Which vectors are alike, by their cosine once the collection's mean is removed. N vectors, D dimensions."""

import numpy as np


class VectorSpace:
    """The mean is removed because it otherwise makes every clip look like every other."""

    def __init__(self, vectors: np.ndarray) -> None:
        # As if a zero were among them, so that one vector, or many equal ones, keep a direction.
        self.mean = (vectors.sum(axis=0, dtype=np.float64) / (len(vectors) + 1)).astype(np.float32)
        self.unit = vectors - self.mean  # [N, D]
        self._lengths = np.sqrt(np.einsum("nd,nd->n", self.unit, self.unit))[:, None]
        self.unit /= np.maximum(self._lengths, 1e-20)

    def __len__(self) -> int:
        return len(self.unit)

    def originals(self) -> np.ndarray:
        return self.unit * self._lengths + self.mean

    def similarity(self, vector: np.ndarray) -> np.ndarray:
        """[N] cosines with a vector from outside. Its NaNs, which are dimensions it lacks, have no say."""
        centred = np.nan_to_num(vector - self.mean).astype(np.float32)
        lengths = np.sqrt(np.einsum("nd,nd,d->n", self.unit, self.unit, ~np.isnan(vector))) * np.linalg.norm(centred)
        return self.unit @ centred / np.maximum(lengths, 1e-20)


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    """Their indices, the highest first."""
    return np.argsort(-scores, kind="stable")[:count]
