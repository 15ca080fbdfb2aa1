"""`neuralese replay`."""

import neuralese
from neuralese.cli.ledger_options import Bundled, LedgerPath, Signers, Since
from neuralese.cli.outcomes import show_replay
from neuralese.cli.output import Json, emit


def replay(
    ledger: LedgerPath = None,
    /,
    *,
    since: Since = None,
    signers: Signers = None,
    bundled: Bundled = False,
    rerun: bool = False,
    study: str | None = None,
    json: Json = False,
) -> int:
    """Check a ledger's hashes and order, and recompute every gate.

    Args:
        rerun: Also repeat the built-in studies' evaluations from their stored weights.
        study: Rerun this study alone.
    """
    result = neuralese.replay(
        ledger, since=since, signers=signers, bundled=bundled, rerun=rerun, study=study
    )
    return emit(result, show_replay, json=json)
