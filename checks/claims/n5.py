"""N5: the derivative of z ↦ Mz/‖Mz‖ is (I − u·uᵀ)·M/‖Mz‖."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy
from hypothesis import strategies as st

from neuralese.checks.claims.building import Rows, exact, integers
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect_close,
    expect_refusal,
)
from neuralese.checks.claims.solvers import Identity, SympyProof
from neuralese.impl.linear.projective import (
    normalise,
    projective_derivative,
    projective_step,
    ray_angle,
    tangent_gain,
)
from neuralese.spec.errors import InputError

STEP = 2.0**-20
"""Central differences on these small integers are then good to better than 1e-7."""

PROVED_SIZE = 4


@dataclass(frozen=True)
class Case:
    operator: Rows
    state: list[int]

    def image(self) -> list[int]:
        return list(exact(self.operator) @ exact(self.state))


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    size = draw(st.integers(2, 5))
    operator, state = draw(integers(size, size)), draw(integers(size))
    state[0] = state[0] or 1
    if dropped:  # Project the state away first.
        operator = operator * (state @ state) - np.outer(operator @ state, state)
    elif not (operator @ state).any():
        operator[0, 0] += 1
    return Case(operator.tolist(), state.tolist())


def concludes(case: Case) -> bool:
    operator, state = np.array(case.operator, float), np.array(case.state, float)
    try:
        unit, derivative = projective_step(operator, state), projective_derivative(operator, state)
    except InputError:
        return False
    nudges = STEP * np.eye(len(state))
    change = projective_step(operator, state + nudges) - projective_step(operator, state - nudges)
    on_ray = np.allclose(unit * math.hypot(*case.image()), case.image())
    return on_ray and np.allclose(derivative, change.T / (2 * STEP), rtol=0, atol=1e-6)


def nontrivial(case: Case) -> bool:
    """An operator of rank one has derivative zero."""
    return bool(np.linalg.matrix_rank(np.array(case.operator, float)) > 1)


@comparing(
    "`tangent_gain`, `ray_angle` and `normalise`", Case, cases(None), "stretching", "shrinking"
)
def rays(case: Case) -> str:
    """The gain is measured by turning the ray a little in each direction of a frame."""
    operator, state = np.array(case.operator, float), np.array(case.state, float)
    unit, image = state / math.hypot(*state), operator @ state
    expect_close("`normalise`", normalise([state * 1e200, -state]), [unit, -unit])
    turns = STEP * np.linalg.svd(unit[None]).Vh[1:]
    change = projective_step(operator, unit + turns) - projective_step(operator, unit - turns)
    gain = np.linalg.svd(change / (2 * STEP)).S[0]
    expect_close("`tangent_gain`", tangent_gain(operator, [state, 3 * state]), [gain] * 2, 1e-5)
    angle = math.acos(np.clip(unit @ image / math.hypot(*image), -1, 1))
    angles = ray_angle([state, -state], image)
    expect_close("`ray_angle`", angles, [angle, math.pi - angle], 1e-7)
    expect_refusal("a NaN", lambda: tangent_gain(operator * np.nan, state))
    expect_refusal("a zero state", lambda: normalise([state, 0 * state]))
    expect_refusal(
        "a misfit", *(partial(projective_step, m, state) for m in (state, operator[:, 1:]))
    )
    return "stretching" if gain > 1 else "shrinking"


def shipped_formula() -> Identity:
    """sympy differentiates the shipped step. Smaller sizes are this one with zero entries."""
    operator = sympy.symarray("m", (PROVED_SIZE, PROVED_SIZE), real=True)
    state = sympy.symarray("z", PROVED_SIZE, real=True)
    jacobian = sympy.Matrix(projective_step(operator, state)).jacobian(list(state))
    formula = sympy.Matrix(projective_derivative(operator, state))
    # Naming the image's coordinates keeps the expansion small, and loses no generality.
    names = dict(zip(operator @ state, sympy.symarray("x", PROVED_SIZE, real=True), strict=True))
    return Identity(list((jacobian - formula).xreplace(names)), jacobian[0, 0].xreplace(names))


def normalisation() -> Identity:
    """Along any direction v, x_i/‖x‖ depends only on x_i, v_i, x·x, x·v and v·v."""
    t, x, v, xv, vv = sympy.symbols("t x_i v_i xv vv", real=True)
    length = sympy.Symbol("length", positive=True)
    along = (x + t * v) / sympy.sqrt(length**2 + 2 * t * xv + t**2 * vv)
    slope = along.diff(t).subs(t, 0)
    return Identity([slope - (v - x / length * xv / length) / length], slope - v / length)


CLAIM = Claim(
    statement="Where Mz ≠ 0, the derivative of z ↦ Mz/‖Mz‖ is (I − u·uᵀ)·M/‖Mz‖, with u = Mz/‖Mz‖.",
    qualifications={"nonzero-image": "the operator may send the state to zero"},
    case=Case,
    cases=cases,
    violated=lambda case: {"nonzero-image": not any(case.image())},
    concludes=concludes,
    nontrivial=nontrivial,
    comparisons=[rays],
    proofs=[
        SympyProof(
            about="each directional derivative of x/‖x‖",
            covers="in any dimension",
            code="restatement",
            identity=normalisation,
        ),
        SympyProof(
            about="the whole Jacobian",
            covers=f"up to dimension {PROVED_SIZE}",
            identity=shipped_formula,
        ),
    ],
)
