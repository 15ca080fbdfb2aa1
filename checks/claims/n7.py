"""N7: one change of less than half the margin in each logit keeps the winner."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import z3
from hypothesis import strategies as st

from neuralese.checks.claims.building import Logits, close_logits, exact, lists
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_close,
    expect_refusal,
)
from neuralese.checks.claims.solvers import CrossHairProof, Theorem, Trial, Z3Proof
from neuralese.checks.claims.verdicts import checked_decisions, runtime_decisions
from neuralese.impl.linear.margins import (
    centred,
    margin,
    probabilities,
    protects,
    safe_radius,
    winner,
)


@dataclass(frozen=True)
class Case:
    """The changes are added one after another: exactly, or in float64 if `rounded`."""

    logits: list[float]
    changes: list[list[float]]
    rounded: bool

    @property
    def leader(self) -> int:
        return self.logits.index(max(self.logits))

    @property
    def size(self) -> Fraction:
        return Fraction(np.abs(self.changes).max())

    @property
    def lead(self) -> Fraction:
        """How far the largest logit lies above the next distinct one."""
        second, first = sorted(set(self.logits))[-2:]
        return Fraction(first) - Fraction(second)


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    """Changes crowd the bound. Rounded cases have logits a few floats apart, just above 1."""
    rounded = dropped == "exact-arithmetic" or (dropped is None and draw(st.booleans()))
    base, unit = (1.0, math.ulp(1.0)) if rounded else (0.0, 1.0)
    levels = draw(st.lists(st.integers(0, 3), min_size=1, max_size=4))
    lead = draw(st.integers(1, 4)) + (5 if rounded and not dropped else 0)
    leaders = [max(levels) + lead] * (2 if dropped == "unique-winner" else 1)
    logits = [base + unit * level for level in draw(st.permutations(levels + leaders))]
    quarters = 2 * lead - (dropped != "strict-bound") - (9 if rounded and not dropped else 0)
    amounts = st.sampled_from([quarters, -quarters]) | st.integers(-quarters, quarters)
    change = draw(lists(amounts.map(lambda amount: amount * unit / 4), len(logits)))
    return Case(logits, [change] * (2 if dropped == "one-step" else 1), rounded)


def violated(case: Case) -> dict[str, object]:
    return {
        "within the bound": 2 * case.size > case.lead,
        "strict-bound": 2 * case.size == case.lead,
        "unique-winner": case.logits.count(max(case.logits)) > 1,
        "one-step": len(case.changes) > 1,
        "exact-arithmetic": case.rounded and not case.size < float(safe_radius(case.logits)),
    }


def concludes(case: Case) -> bool:
    before = exact([Fraction(logit) for logit in case.logits])
    after = np.array(case.logits) if case.rounded else before
    for change in case.changes:
        after = after + (change if case.rounded else [Fraction(amount) for amount in change])
    if winner(after) != case.leader:
        return False
    if 2 * case.size >= case.lead or winner(before) is None:
        return True  # The class survived by luck, and the library promised nothing.
    tight = protects(before, case.size) and not protects(before, case.lead / 2)
    return tight and margin(before, case.leader) == case.lead


def nontrivial(case: Case) -> bool:
    """Some competitor gains on the winner."""
    return max(case.changes[0]) > case.changes[0][case.leader]


@comparing(
    "margins and radii are neither too large nor too small", Logits, close_logits(), "won", "tied"
)
def radii(case: Logits) -> str:
    logits = case.array
    values = [Fraction(float(logit)) for logit in logits]
    second, first = sorted(values)[-2:]
    best, half = (values.index(first) if first > second else None), (first - second) / 2
    expect("`winner`", winner(logits) == best)
    rivals = values[: case.label] + values[case.label + 1 :]
    expect("`margin`", margin(exact(values), case.label) == values[case.label] - max(rivals))
    for size in (0 * half, half * 99 / 100, half):
        expect("`protects`", protects(exact(values), size) == (size < half))
    spoilt = logits.copy()
    spoilt[case.label] = np.nan
    (radius, none), _ = safe_radius([[logits, spoilt], [spoilt, logits]])
    expect("the radius of a NaN", none == 0)
    rounding = 2 * np.finfo(logits.dtype).eps * max(abs(first), abs(second))
    expect("`safe_radius`", 0 <= radius <= half and half - radius <= 1.5 * rounding + 1e-37)
    if best is not None and radius > 0:
        push = np.where(np.arange(len(logits)) == best, -1, 1).astype(logits.dtype)
        expect("the worst safe change", winner(logits + push * np.nextafter(radius, 0)) == best)
    expect_refusal(
        "a bad label, size or shape",
        *(partial(margin, logits, label) for label in (-1, len(logits))),
        *(partial(safe_radius, bad) for bad in (logits[:1], logits[0], [0, 1])),
        lambda: protects(logits, -0.5),
        lambda: winner(logits[:1]),
    )
    expect_refusal("a batch", lambda: winner([logits]), naming="logits")
    return "tied" if best is None else "won"


@comparing("`centred` and `probabilities` ignore a common shift", Logits, close_logits(), "uneven")
def soft_readouts(case: Logits) -> str:
    logits = np.clip(case.array.astype(float), -9, 9)
    batch, weights = np.stack([[logits, logits + 800, logits - 800]] * 2), np.exp(logits)
    expect_close("`centred`", centred(batch), [[logits - sum(logits) / len(logits)] * 3] * 2)
    expect_close("`probabilities`", probabilities(batch), [[weights / sum(weights)] * 3] * 2)
    return "uneven" if np.ptp(logits) else "even"


def any_competitor() -> Theorem:
    best, other, lead, on_best, on_other, size = z3.Reals("best other m on_best on_other size")
    return Theorem(
        given=[z3.Abs(on_best) <= size, z3.Abs(on_other) <= size, 2 * size <= lead],
        needed=[best - other >= lead, 2 * size != lead],
        goal=best + on_best > other + on_other,
    )


def contract(logits: tuple[int, int, int], change: tuple[int, int, int], size: int) -> Trial:
    """
    pre: all(-size <= amount <= size for amount in change)
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    if not protects(exact(logits), size):
        return Trial(qualified=False, concluded=winner(exact(logits)) is not None)
    before, after = winner(exact(logits)), winner(exact(logits) + exact(change))
    return Trial(qualified=True, concluded=before is not None and after == before)


CLAIM = Claim(
    statement="If a unique winner has margin m, one change with ‖Δℓ‖∞ < m/2 keeps it.",
    qualifications={
        "strict-bound": "the change may equal half the margin",
        "unique-winner": "the winner may be tied, with the margin taken to the next value",
        "one-step": "the change may be made twice",
        "exact-arithmetic": "the sum may be rounded to float64, with no allowance",
    },
    case=Case,
    cases=cases,
    violated=violated,
    concludes=concludes,
    nontrivial=nontrivial,
    comparisons=[radii, soft_readouts, runtime_decisions, checked_decisions],
    proofs=[
        Z3Proof(
            about="the winner beats one rival",
            covers="for any real logits",
            code="restatement",
            theorem=any_competitor,
        ),
        CrossHairProof(
            about="`protects` keeps the winner", covers="for 3 integer logits", contract=contract
        ),
    ],
)
