"""Which text and listed columns say how a case turned out, rather than which case it is.

A condition without rows is missing data. An outcome without rows, such as "incorrect" in a
perfect score, is a count of zero. The choice is made once and stored with the table.
"""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

import numpy as np

from neuralese.impl.evidence.gates.selection import (
    is_design,
    leaves_of,
    listed,
    table_name,
)
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Contract, TableSpec
from neuralese.spec.quantities import Aggregate, ConfidenceBound


def grouping_columns(contract: Contract, table: str) -> set[str]:
    """The columns by which gates tell that table's cases apart."""
    names = {name for leaf in leaves_of(contract, table) for name in (*leaf.by, *(leaf.per or ()))}
    for node in (node for gate in contract.gates for node in gate.nodes()):
        if isinstance(node, ConfidenceBound):
            read = {table_name(leaf, contract) for leaf in node.leaves()}
            names.update(node.units if table in read else ())
    return names


def outcome_columns(contract: Contract, name: str, table: Table) -> set[str]:
    """Those that the contract names, or else those that gates only count or score."""
    spec, leaves = contract.tables[name], list(leaves_of(contract, name))
    if spec.outcomes is not None:
        return table.keys() & set(spec.outcomes)
    free = set(filter(spec.can_be_outcome, table)) - grouping_columns(contract, name)
    counted = set()
    for leaf in leaves:
        if len(subjects := free & subjects_of(leaf, spec)) > 1:
            subjects = {column for column in subjects if not _is_balanced(column, table, spec)}
        if len(subjects) == 1:
            counted |= subjects
    filtered = {column for leaf in leaves for column in leaf.where}
    return {
        column
        for column in free
        if (
            column in counted and _is_well_spelt(column, table, leaves)
            if spec.columns[column] == "text"
            else column in counted or column not in filtered
        )
    }


def outcome_cautions(contract: Contract, tables: Mapping[str, Table]) -> Iterator[str]:
    for name, table in tables.items():
        for column in (column for column in table if table[column].is_outcome):
            leaves = list(leaves_of(contract, name))
            kind, named = contract.tables[name].columns[column], _named(column, leaves)
            unchecked = set(kind) if isinstance(kind, tuple) and not named else set()
            for value in sorted(
                map(str, (named if kind == "text" else unchecked) - _held(table, column))
            ):
                yield f"No row of table {name} has {column} = {value!r}."


def _is_well_spelt(column: str, table: Table, leaves: list[Aggregate]) -> bool:
    """A text that never occurs may be misspelt in the gate, unless all rows agree on another."""
    held = [str(level) for level in _held(table, column)]
    absent = _named(column, leaves) - set(held)
    misspelt = any(get_close_matches(str(value), held, cutoff=0.88) for value in absent)
    return not absent or (len(held) == 1 and not misspelt)


def _named(column: str, leaves: list[Aggregate]) -> set[object]:
    return {value for leaf in leaves for value in listed(leaf.where.get(column, ()))}


def _held(table: Table, column: str) -> set[object]:
    return set(table[column].levels.tolist())


def subjects_of(leaf: Aggregate, spec: TableSpec) -> set[str]:
    """What a count may be counting. Beside a measured value, the rest are conditions."""
    counts_levels = leaf.count and all(is_design(column, spec) for column in leaf.where)
    return set(filter(spec.can_be_outcome, leaf.where)) if counts_levels else set()


def _is_balanced(name: str, table: Table, spec: TableSpec) -> bool:
    counts, kind = np.bincount(table[name].codes), spec.columns[name]
    return (
        len(counts) > 1 and len(set(counts)) == 1 and (kind == "text" or len(counts) == len(kind))
    )
