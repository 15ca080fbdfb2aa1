"""`study`."""

from typing import overload

from neuralese.api.ledgers import Location, open_ledger
from neuralese.checks.replay import replay_ledger
from neuralese.impl.evidence.explaining import explain
from neuralese.spec.errors import InputError
from neuralese.spec.explanations import Explanation
from neuralese.spec.outcomes import StudyOutcome
from neuralese.spec.reviews import Replay


@overload
def study(*, ledger: Location | None = None, bundled: bool = False) -> Replay: ...
@overload
def study(
    name: str, *, reported: bool = False, ledger: Location | None = None, bundled: bool = False
) -> StudyOutcome: ...
@overload
def study(
    name: str,
    gate: str,
    *,
    rows: int = 20,
    reported: bool = False,
    ledger: Location | None = None,
    bundled: bool = False,
) -> Explanation: ...
def study(
    name: str | None = None,
    gate: str | None = None,
    *,
    rows: int = 20,
    reported: bool = False,
    ledger: Location | None = None,
    bundled: bool = False,
) -> Replay | StudyOutcome | Explanation:
    """Show every study, one study's gates, or one gate down to its first `rows` rows.

    Where a name is both measured and reported, `reported` picks the reported one.
    """
    if rows < 0:
        raise InputError("rows cannot be negative")
    opened = open_ledger(ledger, bundled=bundled)
    if name is None:
        return replay_ledger(opened).result
    history = opened.history()
    only_reported = history.named(name, "reported") and not history.named(name)
    judged = opened.study(name, "reported" if reported or only_reported else "measured")
    return judged.outcome if gate is None else explain(judged, gate, rows)
