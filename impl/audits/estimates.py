"""Intervals and quantiles of what the sampled audits measure."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from neuralese.spec.interventions import Distribution, Estimate

CONFIDENCE = 0.95

_QUANTILES = {"min": 0, "p1": 0.01, "p10": 0.1, "median": 0.5, "p90": 0.9, "p95": 0.95, "max": 1}


def interval(successes: int, trials: int, level: float = CONFIDENCE) -> tuple[float, float]:
    """The two-sided Clopper–Pearson interval, which never covers less often than `level`."""
    tail, failures = (1 - level) / 2, trials - successes
    low = betaincinv(successes, failures + 1, tail) if successes else 0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1
    return float(low), float(high)


def estimate(outcomes: ArrayLike, level: float) -> Estimate:
    """The share of true values among at least one independent outcome."""
    flags = np.asarray(outcomes)
    successes, trials = int(flags.sum()), flags.size
    low, high = interval(successes, trials, level)
    return Estimate(
        successes=successes, trials=trials, value=successes / trials, low=low, high=high
    )


def distribution(values: ArrayLike | None) -> Distribution | None:
    """Quantiles of the finite values; None if there are none."""
    numbers = np.asarray([] if values is None else values)
    finite = numbers[np.isfinite(numbers)].astype(float)
    if not finite.size:
        return None
    quantiles = np.quantile(finite, list(_QUANTILES.values())).tolist()
    counts = {"finite": finite.size, "non_finite": numbers.size - finite.size}
    return Distribution(**counts, **dict(zip(_QUANTILES, quantiles, strict=True)))
