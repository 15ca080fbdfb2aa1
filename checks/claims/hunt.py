"""Searching the claims for as long as the user likes."""

import math
import time
from collections.abc import Sequence
from itertools import count
from random import Random
from typing import Any

from neuralese.checks.claims.check import conclude, load_claim
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.search import (
    Search,
    of_claim,
    of_comparison,
    of_stored,
    replay,
    scratch_storage,
)
from neuralese.impl.progress import progress
from neuralese.spec.errors import InputError
from neuralese.spec.proofs import ClaimCheck, ClaimId, Counterexample, Finding

FIRST_TURN = 40
CASES_PER_TURN = 150
TURNS_IF_VACUOUS = 3
"""A short budget is stretched this far before a search is called vacuous."""


def dropping(names: Sequence[ClaimId], typed: str) -> tuple[ClaimId, str]:
    """The claim and the qualification that the user means: its name, or a part that is unique."""
    wanted = "-".join(typed.lower().replace("_", " ").replace("iza", "isa").split())
    known = [(name, premise) for name in names for premise in load_claim(name).qualifications]
    matches = [pair for pair in known if pair[1] == wanted]
    matches = matches or [pair for pair in known if wanted and wanted in pair[1]]
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(f"{premise} ({name})" for name, premise in matches or known)
    raise InputError(
        f"{'ambiguous' if matches else 'unknown'} qualification {typed!r}; choose from {choices}"
    )


def check_store(stored: Sequence[Counterexample]) -> None:
    """Refuse a store that could not be replayed, before any time is spent."""
    for case in stored:
        of_stored(load_claim(case.claim), case).parse(case.case)


def search_for(
    names: Sequence[ClaimId], dropped: str | None, seconds: float, seed: int
) -> dict[ClaimId, list[Finding]]:
    """Search in turns until time is up or each is refuted. Every search gets at least one turn."""
    by_claim = {name: _searches(load_claim(name), dropped) for name in names}
    searches = [search for these in by_claim.values() for search in these]
    random, deadline = Random(seed), time.monotonic() + seconds

    def seconds_left() -> int:
        return max(0, math.ceil(deadline - time.monotonic()))

    shown = math.ceil(seconds)
    with scratch_storage(), progress("hunting", shown, "s") as advance:
        for turn in count():
            open_searches = [search for search in searches if search.found is None]
            if not seconds_left():
                open_searches = [s for s in open_searches if s.vacuous and turn < TURNS_IF_VACUOUS]
            if not open_searches:
                break
            for search in open_searches:
                if seconds_left() or search.vacuous:
                    search.run(CASES_PER_TURN if turn else FIRST_TURN, random, shrink=True)
                    advance(shown - (shown := seconds_left()))
    return {name: [search.finding() for search in these] for name, these in by_claim.items()}


def _searches(claim: Claim[Any], dropped: str | None) -> list[Search[Any]]:
    comparisons = () if dropped else claim.comparisons
    return [Search(of_claim(claim, dropped)), *(Search(of_comparison(c)) for c in comparisons)]


def review(
    name: ClaimId, searched: Sequence[Finding], stored: Sequence[Counterexample], *, proofs: bool
) -> ClaimCheck:
    """The searches beside the stored cases, as a verdict on the statement that was searched."""
    claim = load_claim(name)
    dropped = searched[0].dropped
    cases = [case for case in stored if case.claim == name and dropped in (None, case.dropped)]
    evidence = [*searched, *(replay(claim, case) for case in cases)]
    if dropped is None:
        return conclude(name, [*evidence, *(proof.run() for proof in claim.proofs if proofs)])
    refuted = any(finding.status == "refuted" for finding in evidence)
    return ClaimCheck(
        claim=name,
        statement=f"{claim.statement} But here {claim.qualifications[dropped]}.",
        status="refuted" if refuted else "undecided",
        summary=f"without {dropped}: {'counterexample found' if refuted else searched[0].strength}",
        evidence=tuple(evidence),
    )
