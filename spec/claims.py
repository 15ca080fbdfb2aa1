"""The claim register: what a project asserts, and on which evidence."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, StringConstraints, Tag, model_validator

from neuralese.spec.base import Digest, Schema
from neuralese.spec.proofs import ClaimId
from neuralese.spec.terms import Evidence, Interface, Name, Provenance, Rung, Size, Text, Timing

ClaimStatus = Literal["supported", "refuted", "not_evaluated", "indeterminate"]


class Scope(Schema):
    """Where a claim is meant to hold. It says nothing beyond this."""

    domain: Text | None = None
    operations: Text | None = None
    interface: Interface | None = None
    history: Size | Literal["all"] | None = None
    horizon: Size | Literal["all"] | None = None


class BaseClaim(Schema):
    id: Name
    statement: Text
    status: ClaimStatus
    """Asserted here, and recomputed by `verify`."""
    rung: Rung | None = None
    scope: Scope | None = None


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


class Attempt(Schema):
    study: Name
    summary: str
    """Its failed gates or, without any, how far it got."""


class ClaimOutcome(Schema):
    """A claim beside the status that its evidence gives."""

    claim: Claim
    recomputed: ClaimStatus | None
    """None when the claim cites evidence that does not exist or cannot support it."""
    because: str
    gates: tuple[str, ...] = ()
    """The gates that it cites."""
    uncited_failures: tuple[str, ...] = ()
    """The failed gates of its study that it does not cite."""
    runs: tuple[Digest, ...] = ()
    """The freeze or the report that it rests on. Only void runs can be several."""
    marks: tuple[str, ...] = ()
    """What qualifies its evidence, such as `compiled control`, `post hoc` or `unbound`."""
    overreach: tuple[str, ...] = ()
    """Where its scope or its rung goes beyond its study."""
    earlier_attempts: tuple[Attempt, ...] = ()
    """Those that its study follows, latest first."""

    @property
    def agrees(self) -> bool:
        return self.recomputed == self.claim.status and not self.overreach

    @property
    def account(self) -> str:
        """Its evidence in one line, with what a reader must know beside it."""
        if isinstance(self.claim, MathematicalClaim) or self.recomputed is None:
            return self.because
        parts = [", ".join([self.claim.study, *self.marks]), f"cites {', '.join(self.gates)}"]
        if self.uncited_failures:
            parts.append(f"FAILED and not cited: {', '.join(self.uncited_failures)}")
        parts += [f"earlier attempt {a.study}: {a.summary}" for a in self.earlier_attempts]
        return "; ".join(parts)
