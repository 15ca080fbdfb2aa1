"""The shape of a checkable claim."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from neuralese.checks.claims.comparison import Comparison
from neuralese.checks.claims.solvers import Proof

Case = TypeVar("Case")


@dataclass(frozen=True, kw_only=True)
class Claim(Generic[Case]):
    """A case refutes the claim if it violates no qualification and fails the conclusion.

    It refutes the claim without one qualification if it violates just that one, and fails.
    """

    statement: str
    qualifications: Mapping[str, str]
    """For each name, what the claim would allow without it."""
    case: type[Case]
    """A dataclass of plain data, so that a counterexample can be stored."""
    cases: Callable[[str | None], SearchStrategy[Case]]
    """Constructs cases that meet every qualification, except perhaps the one named."""
    violated: Callable[[Case], Mapping[str, object]]
    """For each premise, a value that is true if the case violates it."""
    concludes: Callable[[Case], bool]
    nontrivial: Callable[[Case], bool]
    """Whether a fault could have shown on this case."""
    comparisons: Sequence[Comparison[Any]]
    """The functions that rest on the claim, each against its definition, premises met or not."""
    proofs: Sequence[Proof]
