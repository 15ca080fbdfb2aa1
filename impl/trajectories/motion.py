"""What one trajectory does in the end: settle, contract, orbit, drift or expand.

Each verdict describes the last half of the steps that were observed, and proves nothing later.
"""

import numpy as np

from neuralese.impl.linear.matrices import Array
from neuralese.impl.trajectories.states import noise_floor
from neuralese.spec.errors import InputError
from neuralese.spec.trajectories import Motion, MotionKind

TOLERANCE = 1e-3
"""How closely an orbit must return, and a drift keep its velocity, relative to the step."""


def stopping_bound(factor: float, last_step: float) -> float:
    """κ/(1 − κ) × the last step: the distance to the fixed point, if each step shrinks by κ."""
    if not 0 <= factor < 1:
        raise InputError(f"a contraction factor lies in [0, 1), and {factor} does not")
    return factor / (1 - factor) * last_step


def motion(path: Array, epsilon: float, tolerance: float = TOLERANCE) -> Motion:
    """Describe `path[steps + 1, d]`, whose states were rounded to machine epsilon `epsilon`."""
    floor = noise_floor(_late(path), epsilon)
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    ratios = _ratios(steps, floor)
    last = float(steps[-1])
    orbit = _orbit(path, steps, floor, tolerance)
    kind: MotionKind
    if last <= floor:
        kind = "settled"
    elif orbit:
        kind = "orbit"
    elif _is_drift(path, floor, tolerance):
        kind = "drift"
    else:
        kind = _trend(_late(steps), ratios, tolerance)
    bounded = kind == "contracting" and ratios.max() < 1
    period, return_distance = orbit if orbit and kind == "orbit" else (None, None)
    return Motion(
        kind=kind,
        last_step=last,
        rate=float(np.median(ratios)) if len(ratios) else None,
        remaining=stopping_bound(float(ratios.max()), last) if bounded else None,
        period=period,
        return_distance=return_distance,
    )


def _late(values: Array) -> Array:
    return values[min(len(values) // 2, max(len(values) - 3, 0)) :]


def _ratios(steps: Array, floor: float) -> Array:
    """Each step over the one before, in the last half of those that are more than rounding."""
    visible = _late(steps[: np.flatnonzero(steps > floor).max(initial=-1) + 1])
    return np.asarray(visible[1:] / np.maximum(visible[:-1], max(floor, np.finfo(float).tiny)))


def _orbit(path: Array, steps: Array, floor: float, tolerance: float) -> tuple[int, float] | None:
    """The least period whose last two rounds agree, and their largest distance."""
    periods = np.arange(2, len(path) // 2 + 1)
    mean_steps = np.cumsum(steps[::-1])[periods - 1] / periods
    limits = np.minimum(tolerance * mean_steps + floor, mean_steps / 2)
    returns = np.linalg.norm(path[-1 - periods] - path[-1], axis=1) <= limits
    for period, limit in zip(periods[returns], limits[returns], strict=True):
        distance = np.linalg.norm(path[-period:] - path[-2 * period : -period], axis=1).max()
        if distance <= limit:
            return int(period), float(distance)
    return None


def _is_drift(path: Array, floor: float, tolerance: float) -> bool:
    velocities = _late(np.diff(path, axis=0))
    mean = velocities.mean(axis=0)
    speed = float(np.linalg.norm(mean))
    wobble = np.linalg.norm(velocities - mean, axis=1).max()
    return bool(wobble <= min(tolerance * speed + floor, speed / 10))


def _trend(steps: Array, ratios: Array, tolerance: float) -> MotionKind:
    """Steps that all shrink or all grow, or failing that, a peak that halves or doubles."""
    earlier, later = (half.max() for half in np.array_split(steps, 2))
    if later < earlier / 2 or (ratios.max() < 1 and steps[-1] < steps[0] * (1 - tolerance)):
        return "contracting"
    if later > earlier * 2 or (ratios.min() > 1 and steps[-1] > steps[0] * (1 + tolerance)):
        return "expanding"
    return "unsettled"
