"""Everything that a replayed ledger's register asserts, checked."""

from collections.abc import Sequence
from pathlib import Path

from neuralese.checks.certificates import recheck_certificates
from neuralese.checks.register import Studies, disagreements
from neuralese.checks.replay import Replayed, replay_ledger
from neuralese.impl.evidence.ledger import BUNDLED, Ledger
from neuralese.impl.progress import progress
from neuralese.spec.claims import ClaimOutcome, ClaimStatus, EmpiricalClaim, MathematicalClaim
from neuralese.spec.proofs import CLAIM_IDS, ClaimCheck, ClaimId, Status
from neuralese.spec.reviews import Verification

_STATUS: dict[Status, ClaimStatus] = {
    "holds": "supported",
    "refuted": "refuted",
    "undecided": "indeterminate",
}


def verify_ledger(
    ledger: Ledger, *, since: str | None = None, signers: Path | None = None
) -> tuple[Verification, Replayed]:
    """An installed package's own ledger has no history, whatever repository it is installed in."""
    committed = ledger.path != BUNDLED
    replayed = replay_ledger(ledger, since=since, signers=signers, committed=committed)
    studies = Studies(replayed)
    register = ledger.register().claims
    named = {claim.check for claim in register if isinstance(claim, MathematicalClaim)}
    checks = _run_checks([name for name in CLAIM_IDS if name in named])
    claims = tuple(
        studies.recompute(claim)
        if isinstance(claim, EmpiricalClaim)
        else _from_check(claim, checks[claim.check])
        for claim in register
    )
    certificates = recheck_certificates(ledger, replayed.studies)
    problems = [
        *disagreements(claims, replayed.studies),
        *(
            f"study {found.study}, {problem}"
            for found in certificates
            for problem in found.problems
        ),
    ]
    verification = Verification(
        **{name: value for name, value in replayed.result if name != "kind"},
        shallow=replayed.shallow,
        claims=claims,
        checks=tuple(checks.values()),
        certificates=certificates,
        disagreements=tuple(problems),
    )
    return verification, replayed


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
