"""The claim register: what a project asserts, and on which evidence."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, StringConstraints, Tag, model_validator

from neuralese.spec.base import Schema
from neuralese.spec.proofs import ClaimId
from neuralese.spec.terms import Evidence, Interface, Name, Provenance, Rung, Size, Text, Timing

ClaimStatus = Literal["supported", "refuted", "not_evaluated", "indeterminate"]


class Scope(Schema):
    """Where a claim is meant to hold. It says nothing beyond this."""

    domain: Text
    operations: Text
    interface: Interface
    history: Size | Literal["all"]
    horizon: Size | Literal["all"]


class BaseClaim(Schema):
    id: Name
    statement: Text
    status: ClaimStatus
    """Asserted here, and recomputed by `verify`."""
    rung: Rung
    scope: Scope


class MathematicalClaim(BaseClaim):
    """Backed by one of the package's searches and proofs."""

    check: ClaimId


class EmpiricalClaim(BaseClaim):
    """Backed by gates of one study. It is supported when they all pass."""

    study: Name
    provenance: Provenance = "measured"
    evidence: Evidence = "learned"
    timing: Timing = "registered"
    gates: tuple[Name, ...] = ()
    """By default, every scientific gate of the claim's kind of evidence and timing."""
    entry: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{12,64}$")] | None = None
    """The start of a freeze's digest. Needed only if merged branches ran one name twice."""


Claim = Annotated[
    Annotated[MathematicalClaim, Tag("mathematical")] | Annotated[EmpiricalClaim, Tag("empirical")],
    Discriminator(
        lambda claim: (
            "mathematical"
            if isinstance(claim, MathematicalClaim)
            or (isinstance(claim, dict) and "check" in claim)
            else "empirical"
        )
    ),
]


class Register(Schema):
    claims: tuple[Claim, ...] = ()

    @model_validator(mode="after")
    def _ids_are_distinct(self) -> Self:
        seen: set[str] = set()
        for claim in self.claims:
            if claim.id in seen:
                raise ValueError(f"two claims have the id {claim.id}")
            seen.add(claim.id)
        return self


class ClaimOutcome(Schema):
    """A claim beside the status that its evidence gives."""

    claim: Claim
    recomputed: ClaimStatus | None
    """None when the claim cites evidence that does not exist or cannot support it."""
    gates: tuple[str, ...] = ()
    because: str
