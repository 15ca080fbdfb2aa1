"""The trajectory diagnostics, run on systems whose behaviour is known in closed form."""

import math
from fractions import Fraction

import numpy as np

from neuralese.impl.linear.matrices import Array
from neuralese.impl.linear.rotation import planar, rotation
from neuralese.impl.studies.study import Bank, Run, Study, Tables
from neuralese.impl.training.recipe import Settings
from neuralese.impl.trajectories.fits import AffineFit, fit_affine, fit_lift
from neuralese.impl.trajectories.memory import cache, endpoints
from neuralese.impl.trajectories.motion import motion
from neuralese.impl.trajectories.routes import routes
from neuralese.impl.trajectories.states import Trajectories

EPSILON = math.ulp(1.0)
Measures = dict[str, float | None]


class Fixtures(Settings):
    dimension: int
    starts: int
    steps: int
    factor: float
    period: int


def draw_bank(settings: Fixtures, rng: np.random.Generator) -> Bank:
    size = settings.dimension
    return {
        "frame": np.linalg.qr(rng.normal(size=(size, size))).Q,
        "offset": rng.normal(size=size),
        "starts": rng.normal(size=(settings.starts, size)),
    }


def evaluate(run: Run[Fixtures]) -> Tables:
    measures = (
        _contraction(run.settings, run.bank)
        | _orbit(run.settings, run.bank)
        | _drift(run.settings.steps)
        | _block_path()
        | _cyclic_cache()
        | _lifts()
        | _unexcited()
        | _stopping(run.bank)
    )
    rows = [
        {"measure": name, "value": math.nan if value is None else float(value)}
        for name, value in measures.items()
    ]
    return {"measures": rows}


def _iterate(operator: Array, starts: Array, steps: int, offset: Array | float = 0.0) -> Array:
    states = [starts]
    for _ in range(steps):
        states.append(states[-1] @ operator.T + offset)
    return np.stack(states, axis=-2)


def _fit(states: Array) -> AffineFit:
    return fit_affine(*Trajectories.of(states).pairs, EPSILON)


def _fit_error(states: Array, operator: Array, offset: Array | float = 0.0) -> float:
    fit = _fit(states)
    return float(max(np.linalg.norm(fit.operator - operator, 2), np.abs(fit.offset - offset).max()))


def _contraction(settings: Fixtures, bank: Bank) -> Measures:
    operator, offset = settings.factor * bank["frame"], bank["offset"]
    states = _iterate(operator, bank["starts"], settings.steps, offset)
    fixed = np.linalg.solve(np.eye(len(operator)) - operator, offset)
    found = motion(states[0], EPSILON)
    return {
        "contraction recognised": found.kind == "contracting",
        "contraction rate": found.rate,
        "contraction final error": float(np.linalg.norm(states[0, -1] - fixed)),
        "affine fit error": _fit_error(states, operator, offset),
        "collapsed spread": endpoints(states[:, 0], states[:, -1]).end_spread,
    }


def _orbit(settings: Fixtures, bank: Bank) -> Measures:
    operator = rotation(math.tau / settings.period)
    states = _iterate(operator, bank["starts"][:, :2], settings.steps)
    found, ends = motion(states[0], EPSILON), endpoints(states[:, 0], states[:, -1])
    return {
        "orbit period": found.period,
        "orbit return": found.return_distance,
        "rotation fit error": _fit_error(states[0], operator),
        "rotated spread ratio": ends.end_spread / ends.start_spread,
        "rotated distortion": ends.distortion,
    }


def _drift(steps: int) -> Measures:
    found = motion(_iterate(np.array([[1.0, 1], [0, 1]]), np.array([0, 0.25]), steps), EPSILON)
    return {"drift recognised": found.kind == "drift", "drift step": found.last_step}


def _block_path() -> Measures:
    """A contraction feeds a rotation, which feeds a Jordan block. All entries are fractions."""
    operator = np.zeros((5, 5), dtype=object)
    operator[0, 0] = Fraction(1, 2)
    operator[1:3, 1:3] = planar(Fraction(3, 5), Fraction(4, 5))
    operator[3:, 3:] = [[1, 1], [0, 1]]
    operator[1, 0], operator[4, 2] = Fraction(1, 3), Fraction(1, 4)
    parts = routes(operator, (1, 2, 2), 5)
    error = np.abs(sum(parts.values()) - np.linalg.matrix_power(operator, 5)).max()
    return {"block path error": error, "block path routes": len(parts)}


def _cyclic_cache() -> Measures:
    held = cache(np.arange(10.0).reshape(1, 10, 1), 3)
    return {f"cache slot {slot}": step for slot, step in enumerate(held.steps)}


def _lifts() -> Measures:
    x = np.linspace(-1, 1, 201)[:, None]
    return {
        "closed lift residual": fit_lift(x, 0.6 * x - 0.2, 2, EPSILON).residual,
        "missing feature residual": fit_lift(x, 0.5 * x + 0.2 * x**2, 1, EPSILON).residual,
    }


def _unexcited() -> Measures:
    operator = np.diag([0.4, 0.8])
    states = _iterate(operator, np.array([1.0, 0]), 20)
    return {"unexcited rank": _fit(states).rank, "unexcited error": _fit_error(states, operator)}


def _stopping(bank: Bank) -> Measures:
    """The scalar maps have their fixed point at 0, so the last state is the true distance."""
    tight, slow = (_iterate(np.array([[factor]]), np.ones(1), 20) for factor in (0.7, 0.99))
    tight_motion, slow_motion = motion(tight, EPSILON), motion(slow, EPSILON)
    skewed = _fit(_iterate(np.array([[0.5, 10], [0, 0.5]]), bank["starts"][:, :2], 20))
    return {
        "bound over distance": (tight_motion.remaining or math.nan) / tight[-1, 0],
        "slow distance over step": slow[-1, 0] / slow_motion.last_step,
        "slow bound over distance": (slow_motion.remaining or math.nan) / slow[-1, 0],
        "nonnormal radius": skewed.spectral_radius,
        "nonnormal norm": skewed.norm,
    }


STUDY = Study(settings=Fixtures, bank=draw_bank, evaluate=evaluate)
