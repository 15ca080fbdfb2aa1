"""`neuralese study`, without a subcommand."""

from collections.abc import Iterator

from rich.console import RenderableType

import neuralese
from neuralese.cli.ledger_options import Bundled, LedgerPath
from neuralese.cli.outcomes import gate_detail, show_replay, show_study, words
from neuralese.cli.output import Json, emit, table
from neuralese.spec.explanations import Explanation


def show(
    name: str | None = None,
    gate: str | None = None,
    /,
    *,
    rows: int = 20,
    reported: bool = False,
    ledger: LedgerPath = None,
    bundled: Bundled = False,
    json: Json = False,
) -> int:
    """Show what is frozen, spent, failed and blocked, or explain one gate down to its rows.

    Args:
        name: One study, to list its gates.
        gate: One of its gates, to explain.
        rows: How many groups and rows to list.
        reported: Show the reported study of that name, not the measured one.
    """
    if name is None:
        return emit(neuralese.study(ledger=ledger, bundled=bundled), show_replay, json=json)
    if gate is None:
        found = neuralese.study(name, reported=reported, ledger=ledger, bundled=bundled)
        return emit(found, show_study, json=json)
    why = neuralese.study(name, gate, rows=rows, reported=reported, ledger=ledger, bundled=bundled)
    return emit(why, _show_explanation, json=json)


def _show_explanation(why: Explanation) -> Iterator[RenderableType]:
    yield f"{why.study}, gate {why.gate.id} ({why.gate.layer}): {why.gate.says}"
    yield f"Check: {why.check or 'none'}"
    yield f"Outcome: {words(why.gate.outcome)}; {gate_detail(why.gate)}\n"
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
