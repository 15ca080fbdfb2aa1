"""`neuralese verify`."""

from collections.abc import Iterator

from rich.console import RenderableType

import neuralese
from neuralese.cli.ledger_options import Bundled, LedgerPath, Signers, Since
from neuralese.cli.outcomes import show_replay, words
from neuralese.cli.output import Json, emit, table
from neuralese.spec.claims import ClaimOutcome, EmpiricalClaim
from neuralese.spec.reviews import Verification


def verify(
    ledger: LedgerPath = None,
    /,
    *,
    since: Since = None,
    signers: Signers = None,
    bundled: Bundled = False,
    json: Json = False,
) -> int:
    """Replay a ledger, run the checks that its register names, and gate the register."""
    result = neuralese.verify(ledger, since=since, signers=signers, bundled=bundled)
    return emit(result, _show, json=json)


def _show(result: Verification) -> Iterator[RenderableType]:
    proved = [found for found in result.claims if not isinstance(found.claim, EmpiricalClaim)]
    if proved:
        rows = ((c.claim.id, _status(c), c.claim.statement, c.because) for c in proved)
        yield table("Mathematical claims", ["Claim", "Status", "Statement", "Checked"], rows)
    for provenance in ("reported", "measured"):
        cited = [
            (found.claim.id, _status(found), found.claim.statement, _evidence(found.claim))
            for found in result.claims
            if isinstance(found.claim, EmpiricalClaim) and found.claim.provenance == provenance
        ]
        if cited:
            header = ["Claim", "Status", "Statement", "Evidence"]
            yield table(f"Claims on {provenance} evidence", header, cited)
    yield from show_replay(result)
    for found in result.certificates:
        yield f"{found.study}: {found.certificates} stored certificates were checked again."
    yield from (f"DISAGREES: {problem}" for problem in result.disagreements)
    if not result.disagreements:
        yield f"The register agrees with the evidence on all claims ({len(result.claims)})."


def _status(found: ClaimOutcome) -> str:
    status = words(found.recomputed or "no evidence")
    return status if found.recomputed == found.claim.status else f"{status} (DISAGREES)"


def _evidence(claim: EmpiricalClaim) -> str:
    return words(claim.evidence) + (", post hoc" if claim.timing == "post_hoc" else "")
