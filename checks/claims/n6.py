"""N6: a small rotation keeps the norm exactly, and still changes the class at a known step."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

import numpy as np
import sympy
import z3
from hypothesis import strategies as st
from pydantic import Field

from neuralese.checks.claims.building import exact
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_refusal,
)
from neuralese.checks.claims.solvers import Identity, SympyProof, Theorem, Z3Proof
from neuralese.impl.linear.isometry import isometry_defect
from neuralese.impl.linear.rotation import (
    drifted,
    first_flip,
    first_flip_of_turns,
    planar,
    rotation,
)

MAX_PERIOD = 400
ZERO = 1e-9
"""Far above the rounding of a few hundred steps, and far below any cosine that is not zero."""

Steps = Annotated[int, Field(ge=0, le=MAX_PERIOD)]


@dataclass(frozen=True)
class Case:
    """ε is `numerator / denominator` of a turn."""

    numerator: int
    denominator: Steps
    looks_later_by: Steps
    counts_zero_as_flipped: bool


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    """Half of the angles are π/2k, which lands on zero."""
    numerator = draw(st.integers(1, 9))
    denominator = draw(
        st.integers(4 * numerator + 1, MAX_PERIOD) | st.integers(2, 10).map((4 * numerator).__mul__)
    )
    return Case(
        numerator=0 if dropped == "nonzero-angle" else numerator,
        denominator=denominator,
        looks_later_by=draw(st.integers(1, denominator)) if dropped == "first-flip" else 0,
        counts_zero_as_flipped=dropped == "strict-sign",
    )


def violated(case: Case) -> dict[str, object]:
    return {
        "nonzero-angle": case.numerator == 0,
        "below a quarter turn": not 0 <= 4 * case.numerator < case.denominator,
        "first-flip": case.looks_later_by,
        "strict-sign": case.counts_zero_as_flipped,
    }


def concludes(case: Case) -> bool:
    """The rotation is applied step by step, and compared with the closed forms."""
    turns = Fraction(case.numerator, case.denominator)
    angle = math.tau * turns
    operator, path = rotation(angle), [np.array([1.0, 0.0])]
    for _ in range(case.denominator + case.looks_later_by):
        path.append(operator @ path[-1])
    first = np.array(path)[:, 0]
    if not (first < -ZERO).any():
        return False
    flip = first_flip_of_turns(turns)
    predicted = flip.step - (case.counts_zero_as_flipped and flip.tied_before)
    return bool(
        np.allclose(np.linalg.norm(path, axis=1), 1, rtol=0, atol=ZERO)
        and np.allclose(path[flip.step], drifted(angle, flip.step))
        and np.argmax(first < -ZERO) == predicted
        and first[predicted + case.looks_later_by] < -ZERO
        and flip.tied_before == (abs(first[flip.step - 1]) < ZERO)
        and first_flip(angle) in (flip.step, flip.step - flip.tied_before)
    )


@dataclass(frozen=True)
class Angle:
    """Any angle, in sixteenths of a turn, halved that many times."""

    sixteenths: int
    halvings: Steps


@comparing(
    "`first_flip` answers for 0 < ε < π/2 alone",
    Angle,
    st.builds(Angle, st.integers(-1, 5), st.sampled_from([0, 0, 1, 2, 3, 60, 300])),
    "flips",
    "refused",
)
def flips(case: Angle) -> str:
    turns = Fraction(case.sixteenths, 16 * 2**case.halvings)
    angle = math.tau * turns
    if not 0 < 4 * turns < 1:
        outside = math.nextafter(angle, math.inf) if turns > 0 else angle
        expect_refusal("the angle", lambda: first_flip_of_turns(turns), lambda: first_flip(outside))
        return "refused"
    ratio = sympy.pi.evalf(200) / (2 * sympy.Rational(angle))
    expect("`first_flip`", first_flip(angle) == int(ratio) + 1)
    expect("the flip just short of a quarter turn", first_flip(math.pi / 2) == 2)
    return "flips"


def angles_add() -> Identity:
    angle, so_far = sympy.symbols("epsilon theta", real=True)
    operator = planar(sympy.cos(angle), sympy.sin(angle))
    state = exact([sympy.cos(so_far), sympy.sin(so_far)])
    after = exact([sympy.cos(so_far + angle), sympy.sin(so_far + angle)])
    defect = isometry_defect(operator, np.eye(2, dtype=object))
    return Identity(
        differences=[
            *map(sympy.expand_trig, operator @ state - after),
            *(
                entry.subs(sympy.sin(angle) ** 2, 1 - sympy.cos(angle) ** 2)
                for entry in defect.flat
            ),
        ],
        wrong=(operator @ state - state)[0],
    )


def closed_form() -> Theorem:
    """Angles are in quarter turns, so the cosine is negative on (1, 3) and not on [0, 1]."""
    angle, ratio, step, earlier = z3.Reals("angle ratio step earlier")
    return Theorem(
        given=[ratio * angle == 1, step - 1 <= ratio, ratio < step, earlier <= step - 1],
        needed=[angle > 0, angle < 1],
        goal=z3.And(step * angle > 1, step * angle < 3, earlier * angle <= 1),
    )


CLAIM = Claim(
    statement="For 0 < ε < π/2, the rotation R_ε keeps the norm, yet the first coordinate of "
    "(1, 0) first turns negative at step ⌊π/2ε⌋ + 1.",
    qualifications={
        "nonzero-angle": "the angle may be zero",
        "first-flip": "the class may be tested at any later endpoint",
        "strict-sign": "the flip may be put at ⌈π/2ε⌉, where ε = π/2k lands on zero",
    },
    case=Case,
    cases=cases,
    violated=violated,
    concludes=concludes,
    nontrivial=lambda case: 8 * case.numerator < case.denominator,
    comparisons=[flips],
    proofs=[
        SympyProof(
            about="one step keeps the norm and adds ε", covers="for any angle", identity=angles_add
        ),
        Z3Proof(
            about="step ⌊π/2ε⌋ + 1 is the first past a quarter turn",
            covers="for 0 < ε < π/2",
            code="restatement",
            theorem=closed_form,
        ),
    ],
)
