"""`study`."""

from typing import overload

from neuralese.checks.replay import replay_ledger
from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.outcomes import gate_detail, one_line, show_replay, show_study, words
from neuralese.commands.text import View, table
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
    """Show what is frozen, spent, failed and blocked, or explain one gate down to its rows.

    Args:
        name: One study, to list its gates.
        gate: One of its gates, to explain.
        rows: How many groups and rows to list.
        reported: Show the reported study of that name, not the measured one.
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


def _show_explanation(why: Explanation) -> View:
    yield f"{why.study}, gate {why.gate.id} ({why.gate.layer}): {one_line(why.gate.says)}"
    if why.marks:
        yield f"The study is marked: {', '.join(why.marks)}"
    yield f"Check: {why.check or 'none'}"
    yield f"Outcome: {words(why.gate.standing)}; {gate_detail(why.gate)}"
    yield ""
    for comparison in why.comparisons:
        if comparison.problem:
            yield f"{comparison.asks}: {comparison.problem}"
            continue
        values = ((g.group, g.value, "yes" if g.holds else "NO") for g in comparison.groups)
        yield comparison.asks
        yield table("", ["Group", "Value", "In range"], values)
        for read in comparison.rows:
            yield f"{read.quantity}: {len(read.first)} of {read.count:,} rows, worst first"
            yield table("", read.header, read.first)


def view(result: Replay | StudyOutcome | Explanation) -> View:
    if isinstance(result, Replay):
        return show_replay(result)
    return show_study(result) if isinstance(result, StudyOutcome) else _show_explanation(result)
