"""N3: the observable kernels follow a recurrence, and their first repeat is final."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import z3
from hypothesis import strategies as st

from neuralese.checks.claims.building import (
    Depth,
    Matrix,
    Rows,
    charts,
    exact,
    integers,
    reference_rank,
)
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.numerical import numerical_ranks, policy
from neuralese.checks.claims.solvers import Theorem, Z3Proof
from neuralese.checks.claims.subspaces import subspaces
from neuralese.checks.claims.units import chains, units
from neuralese.checks.claims.verdicts import kernel_ranks
from neuralese.impl.linear.exact import Subspace
from neuralese.impl.linear.kernels import observable_kernels


@dataclass(frozen=True)
class Case:
    """The maps are the integers over `divisor`. `stop_at` overrides the first repeat."""

    operators: list[Rows]
    readout: Rows
    divisor: int
    rounded_to_float32: bool
    stop_at: Depth | None

    def kernels(self) -> list[Subspace]:
        operators = exact(self.operators) * Fraction(1, self.divisor)
        stored = operators.astype(np.float32) if self.rounded_to_float32 else operators
        return observable_kernels(stored, self.readout)


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    """A hidden subspace, and a singular chain that only mixed words climb, in a skew chart."""
    size, letters = draw(st.integers(2, 4)), draw(st.integers(1, 2))
    visible = size - draw(st.integers(0, size - 2))
    operators = draw(integers(letters, size, size))
    readout = draw(integers(draw(st.integers(1, 2)), size))
    readout[0, 0] += 1
    for link in range(visible - 1):
        operators[link % letters, link, link + 1] += 1
    operators[:, :visible, visible:] = readout[:, visible:] = 0
    chart, inverse = draw(charts(size))
    return Case(
        operators=(inverse @ operators @ chart).tolist(),
        readout=(readout @ chart).tolist(),
        divisor=draw(st.sampled_from([3, 7])),
        rounded_to_float32=dropped == "exact-maps",
        stop_at=draw(st.integers(0, 2)) if dropped == "equal-kernels" else None,
    )


def concludes(case: Case) -> bool:
    """Each kernel is compared with its definition: every word, one by one."""
    kernels = case.kernels()[: None if case.stop_at is None else case.stop_at + 1]
    size = len(case.operators[0])
    rows = shell = exact(case.readout)
    for horizon in range(size + 2):
        if not _is_kernel_of(kernels[min(horizon, len(kernels) - 1)], rows):
            return False
        shell = np.concatenate(shell @ exact(case.operators))
        rows = np.concatenate([rows, shell])
    drops = sum(before != after for before, after in pairwise(kernels))
    ends_at_repeat = case.stop_at is not None or drops == len(kernels) - 2
    return ends_at_repeat and drops <= size and all(map(kernels[-1].is_invariant, case.operators))


def _is_kernel_of(kernel: Subspace, rows: Matrix) -> bool:
    rank = reference_rank(rows)
    return rank == kernel.ambient - kernel.dimension == reference_rank(rows, kernel.constraints)


def _three_horizons() -> tuple[list[Any], Any, Any, list[Any]]:
    """Three successive kernels as predicates, each defined by splitting off a first letter."""
    vectors, letters = z3.DeclareSort("V"), z3.DeclareSort("A")
    z, a = z3.Const("z", vectors), z3.Const("a", letters)
    apply = z3.Function("M", letters, vectors, vectors)
    unseen, *kernels = (z3.Function(n, vectors, z3.BoolSort()) for n in ("ker_C", "N", "N1", "N2"))

    def stays_in(kernel: Any) -> Any:
        return z3.ForAll(a, kernel(apply(a, z)))

    definitions = [
        z3.ForAll(z, later(z) == z3.And(unseen(z), stays_in(earlier)))
        for earlier, later in pairwise(kernels)
    ]
    return kernels, z, stays_in, definitions


def recurrence() -> Theorem:
    (now, later, last), z, stays_in, definitions = _three_horizons()
    return Theorem(
        given=definitions,
        needed=[z3.ForAll(z, z3.Implies(later(z), now(z)))],
        goal=last(z) == z3.And(later(z), stays_in(later)),
    )


def repeat_is_final() -> Theorem:
    (now, later, last), z, stays_in, definitions = _three_horizons()
    return Theorem(
        given=definitions,
        needed=[z3.ForAll(z, later(z) == now(z))],
        goal=z3.And(last(z) == later(z), z3.Implies(now(z), stays_in(now))),
    )


CLAIM = Claim(
    statement="N_{H+1} = N_H ∩ ⋂ M_a⁻¹N_H. Once two successive kernels are equal they are "
    "invariant and final, after at most d drops.",
    qualifications={
        "exact-maps": "the operators may be rounded to float32, with no tolerance",
        "equal-kernels": "the refinement may stop at a fixed horizon",
    },
    case=Case,
    cases=cases,
    violated=lambda case: {
        "exact-maps": case.rounded_to_float32,
        "equal-kernels": case.stop_at is not None,
    },
    concludes=concludes,
    nontrivial=lambda case: len(case.kernels()) > 2,
    comparisons=[subspaces, numerical_ranks, units, chains, policy, kernel_ranks],
    proofs=[
        Z3Proof(
            about="the recurrence's induction step",
            covers="for any maps",
            code="restatement",
            theorem=recurrence,
        ),
        Z3Proof(
            about="one repeat gives the next",
            covers="for any maps",
            code="restatement",
            theorem=repeat_is_final,
        ),
    ],
)
