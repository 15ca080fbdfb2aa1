"""N9: a linear isometry that keeps a subspace also keeps its orthogonal complement.

Finite dimension is a qualification too, but no matrix can drop it: the counterexample is the shift
on square-summable sequences.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import sympy
from hypothesis import strategies as st

from neuralese.checks.claims.building import (
    Linear,
    Matrix,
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
    expect_close,
    expect_equal,
    expect_refusal,
)
from neuralese.checks.claims.solvers import Identity, SympyProof
from neuralese.impl.linear.curved import block_system, curved_example, holonomy
from neuralese.impl.linear.exact import Subspace, pseudoinverse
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


@comparing("`split` names each block, for any operator", Linear, linear_systems(), "keeps", "leaks")
def splitting(case: Linear) -> str:
    """K is the kernel of the case's rows, which therefore span K^⊥."""
    operator, visible = exact(case.operators).sum(axis=0), exact(case.rows)
    hidden = np.concatenate([Subspace.kernel(visible).basis, 0 * visible[:1]])
    parts = split(operator, hidden)
    expect_equal("the sum of the blocks", sum(parts), operator)
    for block, ignored, unreached in (
        (parts.visible, hidden, hidden),
        (parts.write, hidden, visible),
        (parts.leak, visible, hidden),
        (parts.hidden, visible, visible),
    ):
        expect("a block", not (block @ ignored.T).any() and not (unreached @ block).any())
    doubled = np.concatenate([hidden, 2 * hidden]).astype(float)
    expect_close("the blocks in floats", split(operator.astype(float), doubled), parts, 1e-6)
    return "leaks" if parts.leak.any() else "keeps"


@comparing("`block_system` hides its `holonomy`", Linear, linear_systems(), "curved")
def curvature(case: Linear) -> str:
    fibre = exact(case.operators)
    actions = [[[1, 2, 0], [1, 0, 2]][letter % 2] for letter in range(len(fibre))]
    operators, readout = block_system(actions, fibre)
    points, path = [0, 1, 2], np.eye(fibre.shape[1], dtype=object)
    for letter in case.word:
        points, path = [actions[letter][point] for point in points], fibre[letter] @ path
    wanted = np.zeros_like(operators[0])
    wanted[points, range(3)], wanted[3:, 3:] = 1, path
    identity = np.eye(len(wanted), dtype=object)
    expect_equal("`holonomy`", holonomy(operators, case.word), wanted - identity)
    expect_equal("the readout", readout, identity[:3])
    expect_refusal("an unknown letter", *(partial(holonomy, fibre, [a]) for a in (-1, len(fibre))))
    (turn,), observer = curved_example()
    loop = holonomy([turn], [0, 0])
    expect("the example", loop.any() and not (observer @ loop).any())
    expect_equal("the example's norm", turn.T @ turn, np.eye(4))
    return "curved" if (wanted - identity)[3:].any() else "flat"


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
    comparisons=[splitting, curvature],
    proofs=[
        SympyProof(
            about="the trace lemma ‖write‖ = ‖leak‖",
            covers="in any dimension",
            identity=equal_norms,
        ),
    ],
)
