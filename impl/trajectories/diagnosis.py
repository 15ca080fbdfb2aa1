"""Every diagnostic that trajectories alone allow."""

import math

import numpy as np

from neuralese.impl.linear.matrices import Array, converging
from neuralese.impl.progress import progress
from neuralese.impl.trajectories.fits import MAX_FEATURES, AffineFit, fit_affine, fit_lift
from neuralese.impl.trajectories.memory import cache, endpoints
from neuralese.impl.trajectories.motion import TOLERANCE, motions
from neuralese.impl.trajectories.states import Trajectories, blocks_of_runs
from neuralese.spec.errors import InputError
from neuralese.spec.trajectories import Diagnosis, Fit, Motion

MAX_COMPARED_RUNS = 1000
MAX_FIT_WORK = 2e10
"""Pairs × dimension × the smaller of the two: some seconds of singular value decomposition."""
MAX_FIT_NUMBERS = 2**23
MAX_FIT_PAIRS = 2**18


def diagnose(
    paths: Trajectories,
    *,
    tolerance: float = TOLERANCE,
    degree: int | None = None,
    slots: int | None = None,
) -> Diagnosis:
    """The fits pool all runs, and so assume that one map made them all."""
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance is relative and must lie between 0 and 1, not {tolerance}")
    runs, length, dimension = paths.states.shape
    held = None if slots is None else cache(paths.states, slots)
    described: list[Motion] = []
    with progress("diagnosing", runs, "runs") as advance:
        affine, lift = _fits(paths, degree)
        for block in blocks_of_runs(paths.states):
            described += motions(block, paths.epsilon, tolerance)
            advance(len(block))
    compared = _sample(runs, MAX_COMPARED_RUNS)
    starts, ends = paths.states[compared, 0], paths.states[compared, -1]
    return Diagnosis(
        steps=length - 1,
        dimension=dimension,
        runs=tuple(described),
        endpoints=endpoints(starts, ends) if runs > 1 else None,
        affine=affine,
        lift=lift,
        cache=held,
    )


@converging()
def _fits(paths: Trajectories, degree: int | None) -> tuple[Fit, Fit | None]:
    dimension, lift = paths.states.shape[2], None
    if degree is not None:
        pairs = _pairs(paths, max(dimension, MAX_FEATURES // 4), MAX_FEATURES)
        lift = _summary(fit_lift(*pairs, degree, paths.epsilon))
    return _summary(fit_affine(*_pairs(paths, dimension, dimension), paths.epsilon)), lift


def _pairs(paths: Trajectories, width: int, features: int) -> tuple[Array, Array]:
    """States and their successors: all of them, or as many as a fit of that width can afford."""
    runs, length, _ = paths.states.shape
    most = int(max(MAX_FIT_WORK / width**2, math.sqrt(MAX_FIT_WORK / width)))
    most = max(2, min(most, MAX_FIT_PAIRS, MAX_FIT_NUMBERS // max(width, features)))
    run, step = np.divmod(_sample(runs * (length - 1), most), length - 1)
    return paths.states[run, step].astype(float), paths.states[run, step + 1].astype(float)


def _sample(count: int, most: int) -> Array:
    if count <= most:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, most, replace=False)


def _summary(fit: AffineFit) -> Fit:
    if not fit.tested:
        return Fit(pairs=fit.pairs, excited=fit.rank, features=fit.excited.shape[1])
    return Fit(
        pairs=fit.pairs,
        excited=fit.rank,
        features=fit.excited.shape[1],
        residual=fit.residual,
        spectral_radius=fit.spectral_radius,
        norm=fit.norm,
    )
