"""The fixed, seeded check of one claim that `verify` runs."""

from collections.abc import Sequence
from importlib import import_module
from random import Random
from typing import Any

from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.search import Search, replay, scratch_storage
from neuralese.checks.claims.store import BUNDLED, read_store
from neuralese.spec.errors import InputError
from neuralese.spec.proofs import CLAIM_IDS, ClaimCheck, ClaimId, Finding, Status, worst

CASES = 150
CASES_TO_REFUTE = 2000


def claim_id(name: str) -> ClaimId:
    """The id in its own spelling."""
    for known in CLAIM_IDS:
        if known == name.strip().upper():
            return known
    raise InputError(f"unknown claim {name!r}; choose from {', '.join(CLAIM_IDS)}")


def load_claim(name: ClaimId) -> Claim[Any]:
    claim: Claim[Any] = import_module(f"neuralese.checks.claims.{name.lower()}").CLAIM
    return claim


def check_claim(name: str) -> ClaimCheck:
    """Search the claim, prove it, and refute it without each qualification, afresh and by replay.

    Every limit counts cases or solver steps, and nothing is written to the current folder.
    """
    known = claim_id(name)
    claim = load_claim(known)
    evidence = []
    with scratch_storage():
        for dropped in (None, *claim.qualifications):
            search = Search(claim, dropped)
            search.run(CASES_TO_REFUTE if dropped else CASES, Random(0), shrink=not dropped)
            evidence.append(search.finding())
    evidence += [proof.run() for proof in claim.proofs]
    stored = [case for case in read_store(BUNDLED) if case.claim == known]
    evidence += [replay(claim, case) for case in stored]
    evidence += [
        Finding(method="replay", about=about, dropped=lacking, status="undecided", strength="lost")
        for lacking, about in claim.qualifications.items()
        if all(case.dropped != lacking for case in stored)
    ]
    return conclude(known, evidence)


def conclude(name: ClaimId, evidence: Sequence[Finding]) -> ClaimCheck:
    """The status of the full claim. A false variant that survives leaves it undecided."""
    status = worst(map(_bearing, evidence))
    if status == "holds":
        summary = _strengths(evidence)
    else:
        culprit = next(finding for finding in evidence if _bearing(finding) == status)
        without = f" without {culprit.dropped}" if culprit.dropped else ""
        summary = f"{culprit.method}{without}: {culprit.strength}"
    statement = load_claim(name).statement
    return ClaimCheck(
        claim=name, statement=statement, status=status, summary=summary, evidence=tuple(evidence)
    )


def _bearing(finding: Finding) -> Status:
    if finding.dropped is None:
        return finding.status
    return "holds" if finding.as_expected else "undecided"


def _strengths(evidence: Sequence[Finding]) -> str:
    tools: dict[str, dict[str, None]] = {}
    for finding in evidence:
        if finding.dropped is None and finding.method != "replay":
            note = finding.method + (", restated" if finding.code == "restatement" else "")
            if finding.method == "hypothesis":
                note = f"{finding.nontrivial:,} non-trivial"
            tools.setdefault(finding.strength, {})[note] = None
    parts = [f"{strength} ({'; '.join(notes)})" for strength, notes in tools.items()]
    variants = len({finding.dropped for finding in evidence} - {None})
    return ", ".join([*parts, f"{variants} false variant{'s' * (variants != 1)} refuted"])
