"""Everything that a replayed ledger's register asserts, checked."""

from neuralese.checks.register import disagreements, recompute
from neuralese.checks.replay import Replayed
from neuralese.impl.evidence.ledger import Ledger
from neuralese.spec.claims import ClaimOutcome, EmpiricalClaim, MathematicalClaim
from neuralese.spec.reviews import Verification


def verify_ledger(ledger: Ledger, replayed: Replayed) -> Verification:
    claims = tuple(
        recompute(claim, replayed) if isinstance(claim, EmpiricalClaim) else _prove(claim)
        for claim in ledger.register().claims
    )
    problems = tuple(disagreements(claims, replayed.result.studies))
    return Verification(**dict(replayed.result), claims=claims, disagreements=problems)


def _prove(claim: MathematicalClaim) -> ClaimOutcome:
    raise NotImplementedError
