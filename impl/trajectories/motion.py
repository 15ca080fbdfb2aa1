"""What each trajectory does in the end: settle, contract, orbit, drift or expand.

Each verdict describes the last half of the steps that were observed, and proves nothing later.
"""

import math
from typing import Any

import numpy as np

from neuralese.impl.linear.matrices import Array
from neuralese.impl.trajectories.states import distances
from neuralese.spec.errors import InputError
from neuralese.spec.trajectories import Motion

TOLERANCE = 1e-3
"""How closely an orbit must return, and a drift keep its velocity, relative to the step."""


def stopping_bound(factor: float, last_step: float) -> float:
    """κ/(1 − κ) × the last step: the distance to the fixed point, if each step shrinks by κ."""
    if not 0 <= factor < 1:
        raise InputError(f"a contraction factor lies in [0, 1), and {factor} does not")
    return factor / (1 - factor) * last_step


def motion(path: Array, epsilon: float, tolerance: float = TOLERANCE) -> Motion:
    """Describe `path[steps + 1, d]`, whose states were rounded to machine epsilon `epsilon`."""
    return motions(path[None], epsilon, tolerance)[0]


def motions(paths: Array, epsilon: float, tolerance: float = TOLERANCE) -> list[Motion]:
    """The same for each of `paths[runs, steps + 1, d]`."""
    floors = 4 * epsilon * distances(paths[:, _late(paths.shape[1]) :], 0.0).max(axis=1)
    steps = distances(paths[:, 1:], paths[:, :-1])
    least, rates, greatest = _ratios(steps, floors)
    periods, returns = _orbits(paths, steps, floors, tolerance)
    late, last = steps[:, _late(steps.shape[1]) :], steps[:, -1]
    earlier, later = (half.max(axis=1) for half in np.array_split(late, 2, axis=1))
    shrinking = (greatest < 1) & (last < late[:, 0] * (1 - tolerance))
    growing = (least > 1) & (last > late[:, 0] * (1 + tolerance))
    tests = {
        "settled": last <= floors,
        "orbit": periods > 0,
        "drift": _drifting(paths, floors, tolerance),
        "contracting": shrinking | (later < earlier / 2),
        "expanding": growing | (later > earlier * 2),
    }
    kinds = np.select(list(tests.values()), list(tests), "unsettled")
    columns = (kinds, last, rates, greatest, periods, returns)
    return [
        Motion(
            kind=kind,
            last_step=step,
            rate=None if math.isnan(rate) else rate,
            remaining=stopping_bound(most, step) if kind == "contracting" and most < 1 else None,
            period=period if kind == "orbit" else None,
            return_distance=distance if kind == "orbit" else None,
        )
        for kind, step, rate, most, period, distance in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def _late(count: Any) -> Any:
    """Where the last half of so many values begins. It has at least three, if there are three."""
    return np.minimum(count // 2, np.maximum(count - 3, 0))


def _ratios(steps: Array, floors: Array) -> tuple[Array, Array, Array]:
    """The least, median and greatest ratio of a step to the one before; NaN if there is none.

    They are taken in the last half of the steps that are more than rounding.
    """
    places = np.arange(1, steps.shape[1] + 1)
    ends = (places * (steps > floors[:, None])).max(axis=1)[:, None]
    inside = (places[:-1] > _late(ends)) & (places[:-1] < ends)
    ratios = np.full(inside.shape, np.nan)
    smallest = np.maximum(floors, np.finfo(float).tiny)[:, None]
    np.divide(steps[:, 1:], np.maximum(steps[:, :-1], smallest), out=ratios, where=inside)
    ratios.sort(axis=1)
    top, runs = np.maximum(inside.sum(axis=1) - 1, 0), np.arange(len(steps))
    medians = (ratios[runs, top // 2] + ratios[runs, (top + 1) // 2]) / 2
    return ratios[:, 0].copy(), medians, ratios[runs, top]


def _orbits(paths: Array, steps: Array, floors: Array, tolerance: float) -> tuple[Array, Array]:
    """The least period whose last two rounds agree, or 0, and their largest distance."""
    periods = np.arange(2, paths.shape[1] // 2 + 1)
    mean_steps = np.cumsum(steps[:, ::-1][:, : periods[-1]], axis=1)[:, 1:] / periods
    limits = np.minimum(tolerance * mean_steps + floors[:, None], mean_steps / 2)
    returned = distances(paths[:, ::-1][:, 2 : periods[-1] + 1], paths[:, -1:]) <= limits
    returned[steps[:, -1] <= floors] = False
    found, gaps = np.zeros(len(paths), dtype=int), np.zeros(len(paths))
    for column in np.flatnonzero(returned.any(axis=0)):
        period, runs = periods[column], np.flatnonzero(returned[:, column] & (found == 0))
        rounds = paths[:, -2 * period :] if len(runs) == len(paths) else paths[runs, -2 * period :]
        distance = distances(rounds[:, period:], rounds[:, :period]).max(axis=1)
        agree = distance <= limits[runs, column]
        found[runs[agree]], gaps[runs[agree]] = period, distance[agree]
        if found.all():
            break
    return found, gaps


def _drifting(paths: Array, floors: Array, tolerance: float) -> Array:
    late = paths[:, _late(paths.shape[1] - 1) :]
    mean = np.subtract(late[:, -1:], late[:, :1], dtype=float) / (late.shape[1] - 1)
    speeds = distances(mean, 0.0)[:, 0]
    wobbles = distances(late[:, 1:], late[:, :-1], mean).max(axis=1)
    return np.asarray(wobbles <= np.minimum(tolerance * speeds + floors, speeds / 10))
