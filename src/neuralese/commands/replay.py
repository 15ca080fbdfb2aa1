"""`replay`."""

from pathlib import Path

from neuralese.checks.replay import replay_ledger
from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.outcomes import show_replay
from neuralese.spec.errors import InputError
from neuralese.spec.reviews import Replay


def replay(
    ledger: Location | None = None,
    *,
    since: str | None = None,
    signers: Path | None = None,
    bundled: bool = False,
    rerun: bool = False,
    study: str | None = None,
) -> Replay:
    """Check a ledger's hashes and order, and recompute every gate.

    Raises `EvidenceError` if the ledger is not what was recorded.

    Args:
        rerun: Also repeat the built-in studies' evaluations from their stored weights.
        study: Rerun this study alone.
    """
    if study is not None and not rerun:
        raise InputError("--study picks what --rerun repeats; a replay always covers every study")
    opened = open_ledger(ledger, bundled=bundled)
    replayed = replay_ledger(opened, since=since, signers=signers)
    if not rerun:
        return replayed.result
    from neuralese.checks.rerun import rerun_studies

    studies = replayed.studies if study is None else [opened.study(study)]
    return replayed.result.model_copy(update={"reruns": rerun_studies(opened, studies)})


view = show_replay
