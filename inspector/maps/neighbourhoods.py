"""Outliers and near-duplicates among N unit vectors, in time that grows about as N does."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from inspector.analysis.neighbours import highest
from inspector.jobs import UNWATCHED, Job

NEIGHBOURS = 5
DUPLICATE_SIMILARITY = 0.98
UNKNOWN = -2.0  # below any cosine
MOST_EXACT = 20_000  # vectors
TREES, LEAF_VECTORS = 12, 512
LONELIEST = 1000  # vectors that are then compared with all, since a missed neighbour would make a false outlier
BLOCK_PAIRS = 1 << 24  # compared between two chances to cancel


class Neighbourhoods:
    """Each vector's nearest neighbours in other clips. The windows of one clip would vouch for each other.

    Exact up to MOST_EXACT vectors. Among more, each is compared with those near it, and only the loneliest with all.
    """

    def __init__(self, unit: np.ndarray, owners: np.ndarray, job: Job = UNWATCHED) -> None:
        count, everyone = len(unit), np.arange(len(unit))
        self._unit, self._is_one_clip = unit, not np.ptp(owners)
        self._owners = everyone if self._is_one_clip else owners
        kept = min(NEIGHBOURS, count - np.unique(self._owners, return_counts=True)[1].max())
        self.indices = np.zeros((count, kept), np.int64)  # the nearest first
        self.similarities = np.full((count, kept), UNKNOWN, np.float32)
        self._exact = everyone
        if count > MOST_EXACT:
            rng = np.random.default_rng(0)
            for tree in range(TREES):
                for leaf in _leaves(unit, rng):
                    job.step("Comparing each point with those near it", tree / TREES)
                    self._compare(leaf, leaf)
            self._exact = highest(-self.closeness(), LONELIEST)
        block = max(1, BLOCK_PAIRS // count)
        for first in range(0, len(self._exact), block):
            job.step("Comparing with all the other points", first / len(self._exact))
            self._compare(self._exact[first : first + block], everyone)

    def closeness(self) -> np.ndarray:
        """[N] mean similarity to the neighbours."""
        return self.similarities.mean(axis=1) if self.indices.size else np.ones(len(self.indices))

    def outliers(self, most: int) -> np.ndarray:
        """The loneliest first. Where there are many owners, one for each, or a long clip would fill the list."""
        ranked = self._exact[highest(-self.closeness()[self._exact], len(self._exact))]
        if len(np.unique(self._owners)) > most:
            ranked = ranked[np.sort(np.unique(self._owners[ranked], return_index=True)[1])]
        return ranked[:most]

    def duplicates(self) -> list[np.ndarray]:
        """Groups that are nearly the same, the closest first."""
        if self._is_one_clip:
            return []
        ones, ranks = np.nonzero(self.similarities >= DUPLICATE_SIMILARITY)
        others, count = self.indices[ones, ranks], len(self.indices)
        _, groups = connected_components(coo_array((np.ones(len(ones)), (ones, others)), (count, count)), False)
        members = np.union1d(ones, others)
        members = members[np.argsort(groups[members], kind="stable")]
        found = np.split(members, np.flatnonzero(np.diff(groups[members])) + 1) if len(members) else []
        return sorted(found, key=lambda group: -self.similarities[group, 0].max())

    def _compare(self, asking: np.ndarray, among: np.ndarray) -> None:
        """Improves the neighbours of `asking`. `among` ascends, and ties go to the first, so copies link up."""
        unit, rows, kept = self._unit, np.arange(len(asking)), self.indices.shape[1]
        scores = unit[asking] @ (unit if len(among) == len(unit) else unit[among]).T
        scores[self._owners[asking, None] == self._owners[among]] = UNKNOWN
        indices, similarities = (np.tile(each[asking], 2) for each in (self.indices, self.similarities))
        for rank in range(kept):
            best = scores.argmax(axis=1)
            is_known = ((indices[:, kept:] == among[best, None]) & (similarities[:, kept:] > UNKNOWN)).any(axis=1)
            indices[:, rank], similarities[:, rank] = among[best], np.where(is_known, UNKNOWN, scores[rows, best])
            scores[rows, best] = UNKNOWN
        order = np.lexsort((indices, -similarities.round(5)))[:, :kept]
        self.indices[asking] = np.take_along_axis(indices, order, axis=1)
        self.similarities[asking] = np.take_along_axis(similarities, order, axis=1)


def _leaves(unit: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """A random projection tree. Its cuts are at medians, so that even equal vectors make small leaves."""
    depth = math.ceil(math.log2(len(unit) / LEAF_VECTORS))
    ones, others = unit[rng.integers(len(unit), size=(2, depth))]
    leaves = [rng.permutation(len(unit))]
    for along in (ones - others) @ unit.T:
        leaves = [half for leaf in leaves for half in np.array_split(leaf[np.argsort(along[leaf], kind="stable")], 2)]
    return [np.sort(leaf) for leaf in leaves]
