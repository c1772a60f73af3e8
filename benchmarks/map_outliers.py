"""The cost of listing outliers and near-duplicates by the number of points, and how many planted ones are found."""

import sys
import time

import numpy as np

from inspector.analysis.neighbours import VectorSpace
from inspector.maps.neighbourhoods import DUPLICATE_SIMILARITY, Neighbourhoods

SMALL, LARGE, DIMENSIONS = 50_000, 200_000, 512
MOST_GROWTH = 6  # for four times the points; comparing all pairs would cost 16 times as much
PAIRS, ODD = 1000, 20


def measure(count: int) -> tuple[float, bool]:
    """CPU seconds, and whether nearly all were found. The pairs lie just inside the threshold."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((count, DIMENSIONS), np.float32)
    vectors[:-ODD] += rng.standard_normal((50, DIMENSIONS), np.float32)[rng.integers(0, 50, count - ODD)]
    vectors[PAIRS : 2 * PAIRS] = vectors[:PAIRS] + 0.265 * rng.standard_normal((PAIRS, DIMENSIONS), np.float32)
    unit, start = VectorSpace(vectors).unit, time.process_time()
    found = Neighbourhoods(unit, np.arange(count))
    pairs, odd = len(found.duplicates()), int((found.outliers(ODD) >= count - ODD).sum())
    seconds = time.process_time() - start
    planted = int(((unit[:PAIRS] * unit[PAIRS : 2 * PAIRS]).sum(axis=1) >= DUPLICATE_SIMILARITY).sum())
    print(f"{count:,} points: {seconds:.1f} CPU seconds, {pairs} of {planted} pairs, {odd} of {ODD} outliers")
    return seconds, pairs >= 0.99 * planted and odd == ODD


def main() -> bool:
    (small, small_found), (large, large_found) = measure(SMALL), measure(LARGE)
    return small_found and large_found and large / small <= MOST_GROWTH


if __name__ == "__main__":
    sys.exit(not main())
