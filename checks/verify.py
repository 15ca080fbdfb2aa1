"""Everything that a replayed ledger's register asserts, checked."""

from collections.abc import Sequence

from neuralese.checks.certificates import recheck_certificates
from neuralese.checks.register import disagreements, recompute
from neuralese.checks.replay import Replayed
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.progress import progress
from neuralese.spec.claims import ClaimOutcome, ClaimStatus, EmpiricalClaim, MathematicalClaim
from neuralese.spec.proofs import CLAIM_IDS, ClaimCheck, ClaimId, Status
from neuralese.spec.reviews import Verification

_STATUS: dict[Status, ClaimStatus] = {
    "holds": "supported",
    "refuted": "refuted",
    "undecided": "indeterminate",
}


def verify_ledger(ledger: Ledger, replayed: Replayed) -> Verification:
    register = ledger.register().claims
    named = {claim.check for claim in register if isinstance(claim, MathematicalClaim)}
    checks = _run_checks([name for name in CLAIM_IDS if name in named])
    claims = tuple(
        recompute(claim, replayed)
        if isinstance(claim, EmpiricalClaim)
        else _from_check(claim, checks[claim.check])
        for claim in register
    )
    certificates = recheck_certificates(ledger, replayed.studies)
    problems = [
        *disagreements(claims, replayed.result.studies),
        *(
            f"study {found.study}, {problem}"
            for found in certificates
            for problem in found.problems
        ),
    ]
    return Verification(
        **dict(replayed.result, kind="verify"),
        claims=claims,
        checks=tuple(checks.values()),
        certificates=certificates,
        disagreements=tuple(problems),
    )


def _run_checks(names: Sequence[ClaimId]) -> dict[ClaimId, ClaimCheck]:
    """The solvers are imported only for a register that names a check."""
    checks = {}
    with progress("Searching and proving", len(names), "claims") as advance:
        for name in names:
            from neuralese.checks.claims.check import check_claim

            checks[name] = check_claim(name)
            advance(1)
    return checks


def _from_check(claim: MathematicalClaim, check: ClaimCheck) -> ClaimOutcome:
    return ClaimOutcome(claim=claim, recomputed=_STATUS[check.status], because=check.summary)
