"""`verify`."""

from pathlib import Path

from neuralese.api.ledgers import Location, open_ledger
from neuralese.checks.replay import replay_ledger
from neuralese.checks.verify import verify_ledger
from neuralese.spec.reviews import Verification


def verify(
    ledger: Location | None = None,
    *,
    since: str | None = None,
    signers: Path | None = None,
    bundled: bool = False,
) -> Verification:
    """Replay a ledger, run the checks that its register names, and gate the register.

    Raises `EvidenceError` if the ledger is not what was recorded. A register that differs from the
    evidence is a result: see `disagreements`.
    """
    opened = open_ledger(ledger, bundled=bundled)
    return verify_ledger(opened, replay_ledger(opened, since=since, signers=signers))
