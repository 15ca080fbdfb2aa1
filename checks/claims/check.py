"""The fixed, seeded check of one claim that `verify` runs."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from random import Random
from typing import Any

from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.search import (
    Question,
    Search,
    of_claim,
    of_comparison,
    replay,
    scratch_storage,
)
from neuralese.checks.claims.store import BUNDLED, read_store
from neuralese.spec.errors import InputError
from neuralese.spec.proofs import CLAIM_IDS, ClaimCheck, ClaimId, Finding, Status, worst

CASES = 100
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
    """Run every part of a claim's check. Each limit counts cases or solver steps, never time."""
    known = claim_id(name)
    return conclude(known, [part() for part in parts(known).values()])


def parts(name: ClaimId, *, shrink: bool = True) -> dict[str, Callable[[], Finding]]:
    """The searches and the lemmas, and for each qualification a fresh and a stored refutation."""
    claim = load_claim(name)
    found: dict[str, Callable[[], Finding]] = {
        "claim": partial(_searched, of_claim(claim), CASES, shrink)
    }
    for comparison in claim.comparisons:
        found[comparison.name] = partial(_searched, of_comparison(comparison), CASES, shrink)
    for dropped in claim.qualifications:
        found[dropped] = partial(_searched, of_claim(claim, dropped), CASES_TO_REFUTE, False)
    found |= {proof.about: proof.run for proof in claim.proofs}
    stored = [case for case in read_store(BUNDLED) if case.claim == name]
    found |= {f"stored {n}": partial(replay, claim, case) for n, case in enumerate(stored)}
    for lacking in sorted(claim.qualifications.keys() - {case.dropped for case in stored}):
        lost = of_claim(claim, lacking).finding
        found[f"stored {lacking}"] = partial(
            lost, method="replay", status="undecided", strength="lost"
        )
    return found


def _searched(question: Question[Any], cases: int, shrink: bool) -> Finding:
    search = Search(question)
    with scratch_storage():
        search.run(cases, Random(0), shrink=shrink)
    return search.finding()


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
    """What was run, and no more: a lemma is named with the inputs that it covers."""
    full = [finding for finding in evidence if finding.dropped is None]
    searches = [finding for finding in full if finding.method == "hypothesis"]
    cases = sum(finding.cases or 0 for finding in searches)
    variants = len({finding.dropped for finding in evidence} - {None})
    lemmas = (
        f"{finding.method}{' (restated)' * (finding.code == 'restatement')}: {finding.about}, "
        f"{finding.strength}"
        for finding in full
        if finding.method not in ("hypothesis", "replay")
    )
    return "; ".join(
        [
            f"no counterexample in {cases:,} cases of {len(searches)} searches",
            f"{variants} false variant{'s' * (variants != 1)} refuted",
            *lemmas,
        ]
    )
