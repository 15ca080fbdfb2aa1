"""A whole ledger, verified and arranged for the templates."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from neuralese.checks.verify import verify_ledger
from neuralese.impl.evidence.ledger import Ledger
from neuralese.reporting.comparisons import TOLERANCE
from neuralese.reporting.studies import Record, StudyView, study_views
from neuralese.spec.claims import ClaimOutcome, ClaimStatus, EmpiricalClaim
from neuralese.spec.outcomes import GateOutcome
from neuralese.spec.reviews import Verification

_HEADINGS = {
    "measured": ("Our claims", "on evidence that was measured here"),
    "reported": ("The paper's claims", "on the figures that its authors reported"),
    "mathematical": ("Mathematical claims", "on searches and proofs"),
}
_STATUSES: tuple[ClaimStatus | None, ...] = (
    None,
    "refuted",
    "supported",
    "indeterminate",
    "not_evaluated",
)


@dataclass(frozen=True)
class ClaimGroup:
    kind: str
    heading: str
    basis: str
    by_status: dict[ClaimStatus | None, list[ClaimOutcome]]
    """Under None, the claims that have no evidence."""


@dataclass(frozen=True)
class LedgerView:
    verified: Verification
    studies: list[StudyView]
    tolerance: float = TOLERANCE

    @cached_property
    def claim_groups(self) -> list[ClaimGroup]:
        kinds: dict[str, dict[ClaimStatus | None, list[ClaimOutcome]]] = defaultdict(dict)
        for found in sorted(self.verified.claims, key=lambda c: _STATUSES.index(c.recomputed)):
            claim = found.claim
            kind = claim.provenance if isinstance(claim, EmpiricalClaim) else "mathematical"
            kinds[kind].setdefault(found.recomputed, []).append(found)
        return [
            ClaimGroup(kind, *_HEADINGS[kind], kinds[kind]) for kind in _HEADINGS if kinds[kind]
        ]

    def readings(self, found: ClaimOutcome, gate: str) -> list[tuple[Record, GateOutcome]]:
        """A gate in each run that the claim rests on: none for a draft, several if void."""
        records = (record for run in found.runs for record in self._records[run])
        return [(record, record.gates[gate]) for record in records if gate in record.gates]

    def citing(self, record: Record, gate: str) -> list[ClaimOutcome]:
        return self._citing[record.judged.run.id, gate]

    def section(self, found: ClaimOutcome) -> str | None:
        """The name of the section that shows the claim's gates."""
        return next((self._sections[run] for run in found.runs if run in self._sections), None)

    @cached_property
    def _sections(self) -> dict[str, str]:
        return {r.judged.run.id: study.name for study in self.studies for r in study.records}

    @cached_property
    def names(self) -> set[str]:
        return {study.name for study in self.studies}

    @cached_property
    def _records(self) -> dict[str, list[Record]]:
        records = defaultdict(list)
        for record in (record for study in self.studies for record in study.records):
            records[record.judged.run.id].append(record)
        return records

    @cached_property
    def _citing(self) -> dict[tuple[str, str], list[ClaimOutcome]]:
        citing = defaultdict(list)
        for found in self.verified.claims:
            for key in ((run, gate) for run in found.runs for gate in found.gates):
                citing[key].append(found)
        return citing


def ledger_view(ledger: Ledger, *, since: str | None, signers: Path | None) -> LedgerView:
    """Raises `EvidenceError` if the ledger is not what was recorded, so nothing is drawn."""
    verified, replayed = verify_ledger(ledger, since=since, signers=signers)
    return LedgerView(verified, study_views(ledger, replayed.studies))
