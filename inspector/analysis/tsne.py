"""t-SNE in bounded time: it arranges a sample, and puts each other point beside its nearest neighbours in that."""

import numpy as np

from inspector.analysis.projections import pca
from inspector.jobs import UNWATCHED, Job

MOST_ARRANGED = 5000
FEWEST_ARRANGED = 5  # with fewer there are no neighbourhoods to keep
DIMENSIONS = 50
BLOCK_VECTORS = 10_000


def tsne(vectors: np.ndarray, job: Job = UNWATCHED) -> np.ndarray:
    """[N, D] to [N, 2], the same on every run. Equal vectors get one place."""
    job.step("Arranging the points with t-SNE")
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.neighbors import KNeighborsRegressor

    chosen = np.random.default_rng(0).permutation(len(vectors))[:MOST_ARRANGED]
    sample, repeats = np.unique(vectors[chosen], axis=0, return_inverse=True)
    if len(sample) < FEWEST_ARRANGED:
        return pca(vectors)(vectors)
    reducer = PCA(min(DIMENSIONS, *sample.shape), random_state=0).fit(sample)
    reduced = reducer.transform(sample)
    start = pca(reduced)(reduced)
    start *= 1e-4 / (start[:, 0].std() or 1)
    arranged = TSNE(perplexity=min(30, (len(sample) - 1) / 3), init=start, random_state=0).fit_transform(reduced)

    places = np.zeros((len(vectors), 2), np.float32)
    if len(vectors) > len(chosen):
        placer = KNeighborsRegressor(3, weights="distance").fit(reduced, arranged)
        for first in range(0, len(vectors), BLOCK_VECTORS):
            job.step("Placing the other points", first / len(vectors))
            block = slice(first, first + BLOCK_VECTORS)
            places[block] = placer.predict(reducer.transform(vectors[block]))
    places[chosen] = arranged[repeats]
    return places
