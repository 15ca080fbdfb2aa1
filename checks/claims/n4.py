"""N4: a linear quotient exists exactly when its kernel is invariant."""

from dataclasses import dataclass

import numpy as np
import sympy
from hypothesis import strategies as st

from neuralese.checks.claims.building import Matrix, Rows, charts, exact, integers, reference_rank
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.solvers import CrossHairProof, Identity, SympyProof, Trial
from neuralese.impl.linear.intertwining import intertwining_defect, reduced_operator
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
    proofs=[
        SympyProof(about="the identities behind if, only if and unique", identity=criterion),
        CrossHairProof(about="existence, for integers and Q = (1, q)", size=2, contract=contract),
    ],
)
