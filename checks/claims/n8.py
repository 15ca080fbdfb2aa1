"""N8: M_g = B·P_g·B⁻¹ realises supplied permutations exactly, and preserves G = B⁻ᵀB⁻¹."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy
from hypothesis import strategies as st

from neuralese.checks.claims.building import (
    Rows,
    charts,
    exact,
    indices,
    integers,
    lists,
    reference_rank,
    words,
)
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_close,
    expect_refusal,
)
from neuralese.checks.claims.solvers import CrossHairProof, Identity, SympyProof, Trial
from neuralese.impl.linear.anchors import AnchorChart
from neuralese.impl.linear.exact import pseudoinverse
from neuralese.impl.linear.isometry import isometry_defect
from neuralese.impl.linear.matrices import word_product


@dataclass(frozen=True)
class Case:
    """Letter g sends anchor i, a column of `anchors`, to anchor `actions[g][i]`."""

    anchors: Rows
    actions: Rows
    word: list[int]


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    points, letters = draw(st.integers(2, 4)), draw(st.integers(1, 2))
    chart, _ = draw(charts(points + (dropped == "invertible-anchors")))
    anchors = chart[:, :points] * draw(lists(st.integers(1, 3), points))
    action = indices(points, points) if dropped == "permutation" else st.permutations(range(points))
    return Case(anchors.tolist(), draw(lists(action, letters)), draw(words(letters)))


def violated(case: Case) -> dict[str, object]:
    return {
        "invertible-anchors": reference_rank(case.anchors) < max(np.shape(case.anchors)),
        "permutation": any(len(set(images)) < len(images) for images in case.actions),
    }


def concludes(case: Case) -> bool:
    """Without a qualification, the nearest construction stands in: B⁺, or any 0-1 matrix."""
    anchors, broken = exact(case.anchors), violated(case)
    size, points = anchors.shape
    if any(broken.values()):
        chart = AnchorChart(anchors, pseudoinverse(anchors))
        operators = [chart.conjugate(np.eye(points, dtype=object)[:, g]) for g in case.actions]
    else:
        chart = AnchorChart.of(anchors)
        operators = [chart.operator(images) for images in case.actions]
    composed = list(range(points))
    for letter in case.word:
        composed = [case.actions[letter][point] for point in composed]
    product = word_product(operators, case.word)
    return (
        np.array_equal(product @ anchors, anchors[:, composed])
        and not any(isometry_defect(operator, chart.metric).any() for operator in operators)
        and np.array_equal(anchors.T @ chart.metric @ anchors, np.eye(points))
        and (composed != sorted(composed) or np.array_equal(product, np.eye(size)))
        and reference_rank(chart.metric) == size
    )


@st.composite
def any_cases(draw: st.DrawFn) -> Case:
    """Square anchors that may be singular, and actions that may merge them."""
    case = draw(cases(draw(st.sampled_from([None, None, "permutation"]))))
    points = len(case.anchors)
    return replace(
        case, anchors=draw(st.sampled_from([case.anchors, draw(integers(points, points)).tolist()]))
    )


@comparing("`AnchorChart` compiles exactly what it may", Case, any_cases(), "compiled", "refused")
def compiling(case: Case) -> str:
    anchors, broken = exact(case.anchors), violated(case)
    for given in (anchors, anchors.astype(float)):
        if broken["invertible-anchors"]:
            expect_refusal("singular anchors", partial(AnchorChart.of, given))
            continue
        chart = AnchorChart.of(given)
        expect("the chart's type", chart.inverse.dtype == given.dtype)
        expect_refusal("a misfit", partial(chart.operator, range(len(given) + 1)))
        for images in case.actions:
            if len(set(images)) < len(images):
                expect_refusal("a merge", partial(chart.operator, images))
            else:
                expect_close("the operator", chart.operator(images) @ given, given[:, images], 1e-6)
    return "refused" if any(broken.values()) else "compiled"


def conjugation() -> Identity:
    """Of a permutation matrix, only Pᵀ = P⁻¹ is used."""
    n = sympy.Symbol("n", integer=True, positive=True)
    b, p, r = (sympy.MatrixSymbol(name, n, n) for name in "BPR")
    chart = AnchorChart(b, b.inverse())
    operator = chart.conjugate(p)
    defect = sympy.expand(isometry_defect(operator, chart.metric)).doit()
    return Identity(
        differences=[
            operator @ b - b @ p,
            defect.subs(p.T, p.inverse()),
            chart.conjugate(r) @ operator - chart.conjugate(r @ p),
            chart.conjugate(sympy.Identity(n)) - sympy.Identity(n),
        ],
        wrong=defect,
    )


def contract(b: int, c: int, wrong_inverse: bool) -> Trial:
    """
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    d = b * c + (2 if wrong_inverse else 1)  # The adjugate inverts only at determinant 1.
    anchors = exact([[1, b], [c, d]])
    chart = AnchorChart(anchors, exact([[d, -b], [-c, 1]]))
    swap = chart.operator([1, 0])
    errors = [*(swap @ anchors - anchors[:, ::-1]).flat, *isometry_defect(swap, chart.metric).flat]
    return Trial(qualified=not wrong_inverse, concluded=all(error == 0 for error in errors))


CLAIM = Claim(
    statement="For invertible B, M_g = B·P_g·B⁻¹ permutes the anchors, keeps every relation, and "
    "preserves the norm of G = B⁻ᵀB⁻¹.",
    qualifications={
        "invertible-anchors": "there may be fewer anchors than dimensions, with a pseudoinverse",
        "permutation": "the action may merge two anchors",
    },
    case=Case,
    cases=cases,
    violated=violated,
    concludes=concludes,
    nontrivial=lambda case: any(images != sorted(images) for images in case.actions),
    comparisons=[compiling],
    proofs=[
        SympyProof(
            about="anchors, metric and a product of two",
            covers="in any dimension",
            identity=conjugation,
        ),
        CrossHairProof(
            about="the swap", covers="for integer anchors ((1, b), (c, bc + 1))", contract=contract
        ),
    ],
)
