"""`verify`."""

from pathlib import Path

from neuralese.checks.verify import verify_ledger
from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.outcomes import one_line, show_replay, words
from neuralese.commands.text import View, table
from neuralese.spec.claims import ClaimOutcome, EmpiricalClaim
from neuralese.spec.reviews import Verification


def verify(
    ledger: Location | None = None,
    *,
    since: str | None = None,
    signers: Path | None = None,
    bundled: bool = False,
) -> Verification:
    """Replay a ledger, run the checks that its register names, and gate the register.

    In a git repository, every entry that was ever committed in the history of HEAD must survive.

    Raises `EvidenceError` if the ledger is not what was recorded. A register that differs from the
    evidence is a result: see `disagreements`.
    """
    opened = open_ledger(ledger, bundled=bundled)
    return verify_ledger(opened, since=since, signers=signers)[0]


def view(result: Verification) -> View:
    proved = [found for found in result.claims if not isinstance(found.claim, EmpiricalClaim)]
    if proved:
        rows = ((c.claim.id, _status(c), one_line(c.claim.statement), c.because) for c in proved)
        yield table("Mathematical claims", ["Claim", "Status", "Statement", "Checked"], rows)
    for provenance in ("reported", "measured"):
        cited = [
            (found.claim.id, _status(found), one_line(found.claim.statement), found.account)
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
    if result.shallow:
        yield (
            "UNDECIDED: this clone is shallow, so a deleted failure would not show. "
            "Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
        )
    elif not result.disagreements:
        yield f"The register agrees with the evidence on all claims ({len(result.claims)})."


def _status(found: ClaimOutcome) -> str:
    status = words(found.recomputed or "no evidence")
    return status if found.agrees else f"{status} (DISAGREES)"
