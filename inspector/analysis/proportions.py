"""What a few trials say about a rate."""

import math
from dataclasses import dataclass

import numpy as np

Z_95 = 1.959964


@dataclass(frozen=True)
class Estimate:
    rate: float
    low: float  # of the 95% interval
    high: float


def estimate_rate(hits: np.ndarray, trials: np.ndarray, sizes: np.ndarray) -> Estimate:
    """The rate over groups of these sizes, from a sample of each, with Wilson's interval."""
    weights = sizes / sizes.sum()
    rate = float(weights @ (hits / trials))
    count = float(1 / (weights**2 / trials).sum())  # Kish's effective sample size
    pull = Z_95**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(max(0, pull * rate * (1 - rate)) + pull**2 / 4) / (1 + pull)
    return Estimate(rate, max(0, centre - reach), min(1, centre + reach))


def chance_of_guessing(right: int, trials: int) -> float:
    """The chance that coin tosses give this many right answers or more: the one-sided binomial p-value."""
    return sum(math.comb(trials, count) for count in range(right, trials + 1)) / 2**trials
