"""A whole ledger, verified and arranged for the templates."""

from dataclasses import dataclass
from pathlib import Path

from neuralese.checks.verify import verify_ledger
from neuralese.impl.evidence.ledger import Ledger
from neuralese.reporting.studies import StudyView, study_views
from neuralese.spec.claims import ClaimOutcome, EmpiricalClaim
from neuralese.spec.reviews import Verification

_HEADINGS = {
    "measured": "On measured evidence",
    "reported": "On figures that their authors reported",
    "mathematical": "On searches and proofs",
}


@dataclass(frozen=True)
class LedgerView:
    verified: Verification
    studies: list[StudyView]

    @property
    def claim_groups(self) -> dict[str, list[ClaimOutcome]]:
        groups: dict[str, list[ClaimOutcome]] = {heading: [] for heading in _HEADINGS.values()}
        for found in self.verified.claims:
            claim = found.claim
            kind = claim.provenance if isinstance(claim, EmpiricalClaim) else "mathematical"
            groups[_HEADINGS[kind]].append(found)
        return groups


def ledger_view(ledger: Ledger, *, since: str | None, signers: Path | None) -> LedgerView:
    """Raises `EvidenceError` if the ledger is not what was recorded, so nothing is drawn."""
    verified, replayed = verify_ledger(ledger, since=since, signers=signers)
    return LedgerView(verified, study_views(ledger, replayed.studies))
