"""N9: a linear isometry that keeps a subspace also keeps its orthogonal complement.

Finite dimension is a qualification too, but no matrix can drop it: the counterexample is the shift
on square-summable sequences.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from hypothesis import strategies as st

from neuralese.checks.claims.building import Matrix, charts, exact, integers, reference_rank
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.solvers import CrossHairProof, Identity, SympyProof, Trial
from neuralese.impl.linear.exact import pseudoinverse
from neuralese.impl.linear.isometry import blocks, isometry_defect, split

Rationals = list[list[Fraction]]


@dataclass(frozen=True)
class Case:
    """The map is z ↦ `operator`·z + `shift`. Rows of `hidden` span K, and `visible` the rest."""

    operator: Rationals
    shift: list[Fraction]
    hidden: Rationals
    visible: Rationals


@st.composite
def orthogonal(draw: st.DrawFn, size: int) -> Matrix:
    """A product of up to two reflections, in exact fractions."""
    matrix = np.eye(size, dtype=object) * Fraction(1)
    for normal in draw(integers(2, size)):
        if normal.any():
            matrix = matrix - np.outer(matrix @ normal, normal) * Fraction(2, normal @ normal)
    return exact(matrix)


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    size = draw(st.integers(2, 4))
    seen = draw(st.integers(1, size - 1))
    frame, action = draw(orthogonal(size)), np.zeros((size, size), dtype=object)
    action[:seen, :seen] = draw(orthogonal(seen))
    action[seen:, seen:] = draw(orthogonal(size - seen))
    visible, hidden = frame[:seen], draw(charts(size - seen))[0] @ frame[seen:]
    if dropped == "isometry":
        action[seen:, :seen] = draw(integers(size - seen, seen))
    if dropped == "invariance":
        action = draw(orthogonal(size))
    if dropped == "orthogonal-chart":
        visible = visible + draw(integers(seen, size - seen)) @ hidden
    shift = hidden[0] * (dropped == "linearity")
    return Case(*(part.tolist() for part in (frame.T @ action @ frame, shift, hidden, visible)))


def violated(case: Case) -> dict[str, object]:
    operator, hidden, visible = exact(case.operator), exact(case.hidden), exact(case.visible)
    return {
        "isometry": isometry_defect(operator, np.eye(len(operator), dtype=object)).any(),
        "linearity": any(case.shift),
        "invariance": reference_rank(hidden, hidden @ operator.T + case.shift) > len(hidden),
        "orthogonal-chart": (visible @ hidden.T).any(),
    }


def concludes(case: Case) -> bool:
    operator, hidden, visible = exact(case.operator), exact(case.hidden), exact(case.visible)
    if (visible @ hidden.T).any():  # Project onto K along the skew complement.
        coordinates = pseudoinverse(np.concatenate([hidden, visible]).T)
        parts = blocks(operator, hidden.T @ coordinates[: len(hidden)])
    else:
        parts = split(operator, hidden)
    return (
        not (parts.write.any() or parts.leak.any())
        and np.array_equal(parts.visible + parts.hidden, operator)
        and np.array_equal(hidden @ parts.hidden.T, hidden @ operator.T)
        and reference_rank(parts.hidden) == len(hidden)
        and reference_rank(visible, visible @ operator.T + case.shift) == len(visible)
    )


def nontrivial(case: Case) -> bool:
    """The operator is not diagonal, so the splitting cannot be read off its entries."""
    return int(np.count_nonzero(exact(case.operator))) > len(case.operator)


def equal_norms() -> Identity:
    """‖write‖² = ‖leak‖² in the Frobenius norm, so that one vanishes when the other does.

    It uses Uᵀ = U⁻¹ and the trace, which is where finite dimension enters, and P = Pᵀ = P².
    """
    n = sympy.Symbol("n", integer=True, positive=True)
    u, p = sympy.MatrixSymbol("U", n, n), sympy.MatrixSymbol("P", n, n)
    parts = blocks(u, p)
    terms = sympy.expand(parts.write.T @ parts.write - parts.leak.T @ parts.leak).doit().args
    letters = {u: "U", u.T: "T", p: "P", p.T: "P"}
    projecting = {"PP": "P"}
    return Identity(
        differences=[sum(_trace(t, letters, projecting | {"UT": "", "TU": ""}) for t in terms)],
        wrong=sum(_trace(term, letters, projecting) for term in terms),
    )


def _trace(term: Any, letters: dict[Any, str], rules: dict[str, str]) -> Any:
    """The trace of a product, named by its word once rules and rotation have simplified it."""
    coefficient, product = term.as_coeff_mmul()
    powers = (
        factor.args if isinstance(factor, sympy.MatPow) else (factor, 1) for factor in product.args
    )
    word = "".join(letters[base] * int(exponent) for base, exponent in powers)
    for _ in range(len(word) ** 2):
        word = word[1:] + word[:1]
        for pattern, replacement in rules.items():
            word = word.replace(pattern, replacement)
    rotations = (word[i:] + word[:i] for i in range(len(word)))
    return coefficient * sympy.Symbol(f"trace({min(rotations, default='')})")


def contract(a: int, b: int, c: int, d: int) -> Trial:
    """
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    operator = exact([[a, b], [c, d]])
    parts = blocks(operator, exact([[0, 0], [0, 1]]))
    defects = [*parts.leak.flat, *isometry_defect(operator, exact([[1, 0], [0, 1]])).flat]
    return Trial(
        qualified=all(entry == 0 for entry in defects),
        concluded=all(entry == 0 for entry in parts.write.flat),
    )


CLAIM = Claim(
    statement="A linear isometry U of a finite-dimensional space with U(K) ⊆ K has U(K) = K and "
    "U(K^⊥) = K^⊥, so it is block diagonal in the orthogonal splitting.",
    qualifications={
        "isometry": "the operator may change lengths",
        "linearity": "the isometry may be affine",
        "invariance": "the operator may move K",
        "orthogonal-chart": "the complement of K may be skew",
    },
    case=Case,
    cases=cases,
    violated=violated,
    concludes=concludes,
    nontrivial=nontrivial,
    proofs=[
        SympyProof(about="the two off-diagonal blocks have equal norms", identity=equal_norms),
        CrossHairProof(about="integer operators, with K an axis", size=2, contract=contract),
    ],
)
