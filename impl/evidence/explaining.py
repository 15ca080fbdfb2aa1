"""Why a gate came out as it did: each comparison, each group's value, and the rows."""

import numpy as np

from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.quantities import evaluate
from neuralese.impl.evidence.gates.references import unknown
from neuralese.impl.evidence.gates.samples import Series
from neuralese.impl.evidence.gates.selection import (
    MissingRowsError,
    NonFiniteError,
    rational,
    select,
    table_name,
    within,
)
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.tables import Column, Table, group_codes
from neuralese.spec.explanations import ComparisonExplained, Explanation, GroupValue, RowsRead
from neuralese.spec.gates import Comparison
from neuralese.spec.quantities import Aggregate


def explain(judged: Judged, gate_id: str, limit: int) -> Explanation:
    """At most `limit` groups and rows are listed for each comparison, failing ones first."""
    for gate, outcome in zip(judged.contract.gates, judged.outcome.gates, strict=True):
        if gate.id == gate_id:
            read = gate.check.comparisons() if gate.check and outcome.basis == "recomputed" else ()
            return Explanation(
                study=judged.contract.study,
                marks=judged.outcome.marks,
                gate=outcome,
                check=wording.condition(gate.check) if gate.check else None,
                comparisons=tuple(_comparison(check, judged, limit) for check in read),
            )
    raise unknown("gate", gate_id, (gate.id for gate in judged.contract.gates))


def _comparison(check: Comparison, judged: Judged, limit: int) -> ComparisonExplained:
    asks = wording.condition(check)
    try:
        series = evaluate(check.value, judged.contract, judged.tables)
    except (MissingRowsError, NonFiniteError) as error:
        return ComparisonExplained(asks=asks, problem=str(error), groups=(), rows=())
    holds = within(series.values, check, rational)
    groups = tuple(
        GroupValue(
            group=series.label(group),
            value=wording.number(series.values[group], check),
            exact=str(series.values[group]),
            holds=bool(holds[group]),
        )
        for group in np.argsort(holds, kind="stable")[:limit]
    )
    failing = _subset(series, np.flatnonzero(~holds))
    lowest_first = not {"at_most", "below"} >= check.limits.keys()
    rows = (_rows(leaf, judged, failing, limit, lowest_first) for leaf in check.value.leaves())
    return ComparisonExplained(asks=asks, problem=None, groups=groups, rows=tuple(rows))


def _subset(series: Series, groups: np.ndarray) -> Table:
    return {name: column.take(groups) for name, column in series.keys.items()}


def _rows(
    leaf: Aggregate, judged: Judged, failing: Table, limit: int, lowest_first: bool
) -> RowsRead:
    name = table_name(leaf, judged.contract)
    table = judged.tables[name]
    selection = select(leaf, table, judged.contract.tables[name])
    rows = selection.rows[selection.kept]
    worst = (
        rows if leaf.count else table[str(leaf.operand)].codes[rows] * (1 if lowest_first else -1)
    )
    shown = rows[np.lexsort((worst, ~_among(table, rows, failing)))[:limit]]
    cells = [
        (shown + 1).tolist(),
        *(column.take(shown).values.tolist() for column in table.values()),
    ]
    return RowsRead(
        quantity=wording.quantity(leaf),
        table=name,
        count=len(rows),
        header=("row", *table),
        first=tuple(tuple(map(str, row)) for row in zip(*cells, strict=True)),
    )


def _among(table: Table, rows: np.ndarray, groups: Table) -> np.ndarray:
    """Which of `rows` belong to one of `groups`."""
    if not groups or not groups.keys() <= table.keys():
        return np.ones(len(rows), dtype=bool)
    joined = [
        Column.of(np.concatenate([table[name].take(rows).values, keys.values]))
        for name, keys in groups.items()
    ]
    codes = group_codes(joined, len(joined[0].codes))
    return np.isin(codes[: len(rows)], codes[len(rows) :])
