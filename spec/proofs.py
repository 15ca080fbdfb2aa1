"""What the searches and proofs of the mathematical claims found."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import JsonValue

from neuralese.spec.base import Exit, Result, Schema

ClaimId = Literal["N1", "N2", "N3", "N4", "N5", "N6", "N7", "N8", "N9"]
CLAIM_IDS: tuple[ClaimId, ...] = get_args(ClaimId)

Status = Literal["holds", "refuted", "undecided"]
Method = Literal["hypothesis", "replay", "crosshair", "z3", "sympy"]
Code = Literal["shipped", "restatement"]


class Finding(Schema):
    """One search or proof. A solver that gave up, or a search that tested nothing, is undecided."""

    method: Method
    about: str
    dropped: str | None = None
    """The qualification left out. The statement is then false, and should be `refuted`."""
    comparison: str | None = None
    """The name of the comparison, if functions were held to their definitions."""
    status: Status
    strength: str
    """The inputs for which `about` is proved, the cases that were searched, or what went wrong."""
    code: Code = "shipped"
    """Whether the library's own functions ran, or a restatement of them for the solver."""
    cases: int | None = None
    """Distinct cases that met the premises."""
    nontrivial: int | None = None
    counterexample: JsonValue = None

    @property
    def as_expected(self) -> bool:
        return self.status == ("holds" if self.dropped is None else "refuted")


class ClaimCheck(Schema):
    """A claim holds when all its checks do, and each of its false variants was refuted."""

    claim: ClaimId
    statement: str
    status: Status
    summary: str
    evidence: tuple[Finding, ...]


class Counterexample(Schema):
    """A stored case. Without `dropped`, it once broke the full claim and must now satisfy it."""

    claim: ClaimId
    dropped: str | None
    case: JsonValue
    comparison: str | None = None
    """The comparison that the case broke, if it was not the claim itself."""


class Hunt(Result):
    """With a qualification dropped, each claim's status is that of the weakened statement."""

    kind: Literal["hunt"] = "hunt"
    seed: int
    dropped: str | None
    claims: tuple[ClaimCheck, ...]

    @property
    def exit_status(self) -> Exit:
        return Exit[worst(check.status for check in self.claims).upper()]


def worst(statuses: Iterable[Status]) -> Status:
    """Refuted outranks undecided, which outranks holds. No evidence at all is undecided."""
    order: tuple[Status, ...] = ("refuted", "undecided", "holds")
    return min(statuses, key=order.index, default="undecided")
