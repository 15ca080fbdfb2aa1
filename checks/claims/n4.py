"""N4: a linear quotient exists exactly when its kernel is invariant."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import sympy
from hypothesis import strategies as st

from neuralese.checks.claims.building import (
    Linear,
    Matrix,
    Rows,
    charts,
    exact,
    integers,
    linear_systems,
    reference_rank,
)
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_equal,
    expect_refusal,
)
from neuralese.checks.claims.misfits import misfits
from neuralese.checks.claims.solvers import CrossHairProof, Identity, SympyProof, Trial
from neuralese.impl.linear.exact import pseudoinverse
from neuralese.impl.linear.intertwining import (
    discrepancies,
    error_bound,
    intertwining_defect,
    reduced_operator,
)
from neuralese.impl.linear.quotients import Obstruction, linear_quotient


@dataclass(frozen=True)
class Case:
    """`arbitrary` is one more operator, with no premise on it, for the "only if"."""

    quotient: Rows
    operators: list[Rows]
    readout: Rows
    arbitrary: Rows


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    """Block-triangular operators and a coordinate quotient, both in skew charts."""
    size = draw(st.integers(2, 4))
    kept = draw(st.integers(1, size - 1))
    operators = draw(integers(draw(st.integers(1, 2)), size, size))
    readout = draw(integers(1, size))
    if dropped != "invariant-kernel":
        operators[:, :kept, kept:] = 0
    if dropped != "output-kernel":
        readout[:, kept:] = 0
    rows = kept + (dropped == "surjectivity")
    chart, inverse = draw(charts(size))
    return Case(
        quotient=(draw(charts(rows))[0][:, :kept] @ chart[:kept]).tolist(),
        operators=(inverse @ operators @ chart).tolist(),
        readout=(readout @ chart).tolist(),
        arbitrary=draw(integers(size, size)).tolist(),
    )


def _factors(quotient: Matrix, *maps: Matrix) -> bool:
    """Whether each of the maps vanishes on ker Q."""
    return reference_rank(quotient, *maps) == reference_rank(quotient)


def violated(case: Case) -> dict[str, object]:
    quotient = exact(case.quotient)
    return {
        "invariant-kernel": not _factors(quotient, *(quotient @ exact(case.operators))),
        "surjectivity": reference_rank(quotient) < len(quotient),
        "output-kernel": not _factors(quotient, exact(case.readout)),
    }


def concludes(case: Case) -> bool:
    quotient = exact(case.quotient)
    found = linear_quotient(case.quotient, case.operators, case.readout)
    if isinstance(found, Obstruction) or found.readout is None:
        return False
    return (
        np.array_equal(quotient @ exact(case.operators), found.operators @ quotient)
        and np.array_equal(found.readout @ quotient, case.readout)
        and found.unique
        and _only_if(quotient, exact(case.arbitrary))
    )


def _only_if(quotient: Matrix, operator: Matrix) -> bool:
    found, moved = linear_quotient(quotient, [operator]), quotient @ operator
    if isinstance(found, Obstruction):
        return not (quotient @ found.direction).any() and bool((moved @ found.direction).any())
    return _factors(quotient, moved) and np.array_equal(moved, found.operators[0] @ quotient)


@comparing(
    "`linear_quotient` finds every obstruction, and no other",
    Linear,
    linear_systems(),
    "reduced",
    "moved",
    "seen",
)
def quotients(case: Linear) -> str:
    quotient, operators, readout = exact(case.rows), exact(case.operators), exact(case.readout)
    moving = [a for a, moved in enumerate(quotient @ operators) if not _factors(quotient, moved)]
    found = linear_quotient(case.rows, case.operators, case.readout)
    if isinstance(found, Obstruction):
        seer = readout if found.letter is None else quotient @ operators[found.letter]
        direction = found.direction
        expect("the obstruction", (seer @ direction).any() and not (quotient @ direction).any())
        return "seen" if found.letter is None else "moved"
    expect("a quotient that cannot exist", not moving and _factors(quotient, readout))
    expect_equal("the reduced operators", found.operators @ quotient, quotient @ operators)
    expect_equal("the reduced readout", exact(found.readout) @ quotient, readout)
    expect("uniqueness", found.unique == (reference_rank(quotient) == len(quotient)))
    return "reduced"


@comparing("`discrepancies` and their `error_bound`", Linear, linear_systems(), "exact", "leaking")
def leakage(case: Linear) -> str:
    """The bound is held to its recurrence, and the measured errors to the bound, in the ∞-norm."""
    quotient, operators = exact(case.rows), exact(case.operators)
    reduced = quotient @ operators @ pseudoinverse(quotient)
    latent = [exact(range(2, 2 + operators.shape[1]))]
    semantic = [quotient @ latent[0]]
    for letter in case.word:
        latent.append(operators[letter] @ latent[-1])
        semantic.append(reduced[letter] @ semantic[-1])
    errors = discrepancies(quotient, operators, reduced, latent[0], case.word)
    expect_equal("`discrepancies`", errors, exact(latent) @ quotient.T - exact(semantic))
    gain, defect = (
        Fraction(np.abs(maps).sum(axis=-1).max())
        for maps in (reduced, intertwining_defect(quotient, operators, reduced))
    )
    sizes = {"gain": gain, "defect": defect, "radius": Fraction(np.abs(latent).max())}
    wanted = initial = Fraction(case.readout[0][0] ** 2, 3)
    for steps, error in enumerate(errors):
        expect("`error_bound`", error_bound(steps, **sizes, initial=initial) == wanted)
        expect("the bound on an error", np.abs(error).max() <= error_bound(steps, **sizes))
        wanted = gain * wanted + defect * sizes["radius"]
    expect("a zero bound", error_bound(2000, gain=2.0, defect=0.0, radius=1.0) == 0)
    expect_refusal("a negative size", lambda: error_bound(1, **sizes | {"gain": -1 - gain}))
    return "leaking" if errors.any() else "exact"


def criterion() -> Identity:
    """With E(A) = QM − AQ and a right inverse R of Q, three identities give the claim.

    E(QMR) = QM(I − RQ), where I − RQ maps into ker Q: invariance gives existence. QMz = Ez + AQz:
    existence gives invariance. A − QMR = A(I − QR) − ER: surjectivity gives uniqueness.
    """
    d, s = sympy.symbols("d s", integer=True, positive=True)
    shapes = {"Q": (s, d), "M": (d, d), "R": (d, s), "A": (s, s), "z": (d, 1)}
    q, m, r, a, z = (sympy.MatrixSymbol(name, *shape) for name, shape in shapes.items())
    reduced, defect = reduced_operator(q, m, r), intertwining_defect(q, m, a)
    return Identity(
        differences=[
            intertwining_defect(q, m, reduced) - q @ m @ (sympy.Identity(d) - r @ q),
            q @ m @ z - (defect @ z + a @ q @ z),
            a - reduced - (a @ (sympy.Identity(s) - q @ r) - defect @ r),
        ],
        wrong=intertwining_defect(q, m, reduced),
    )


def contract(a: int, b: int, c: int, d: int, slope: int) -> Trial:
    """
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    quotient, operator = exact([[1, slope]]), exact([[a, b], [c, d]])
    reduced = reduced_operator(quotient, operator, exact([[1], [0]]))
    return Trial(
        qualified=(quotient @ operator @ exact([-slope, 1]))[0] == 0,
        concluded=all(entry == 0 for entry in intertwining_defect(quotient, operator, reduced)[0]),
    )


CLAIM = Claim(
    statement="For surjective Q, maps A_a with Q·M_a = A_a·Q exist exactly when ker Q is "
    "invariant, and are unique. The readout factors too if ker Q ⊆ ker C.",
    qualifications={
        "invariant-kernel": "an operator may move ker Q",
        "surjectivity": "Q need not be onto, and the maps are still said to be unique",
        "output-kernel": "the readout may see ker Q",
    },
    case=Case,
    cases=cases,
    violated=violated,
    concludes=concludes,
    nontrivial=lambda case: bool((exact(case.quotient) @ exact(case.operators)).any()),
    comparisons=[quotients, leakage, misfits],
    proofs=[
        SympyProof(
            about="three identities of the reduced operator",
            covers="in any dimension",
            identity=criterion,
        ),
        CrossHairProof(
            about="existence", covers="for 2×2 integer operators and Q = (1, q)", contract=contract
        ),
    ],
)
