"""Values in groups: what an aggregate reads, and what every quantity gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.evidence.gates.selection import (
    MissingRowsError,
    matching_levels,
    require_finite,
    select,
    table_name,
)
from neuralese.impl.evidence.tables import Column, Table, group_codes
from neuralese.spec.contract import Contract
from neuralese.spec.quantities import Aggregate

Rationals = NDArray[np.object_]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Series:
    """One rational per group. Groups rise in the order of their keys, taken alphabetically."""

    keys: Table
    values: Rationals

    def label(self, group: int) -> str:
        return label(self.keys, group)


@dataclass
class Grouped:
    """Some rows of a table, or the groups of an inner quantity, arranged in groups."""

    keys: Table
    source: Table
    rows: Rows
    groups: Rows
    """The group of each of `rows`."""
    kept: NDArray[np.bool_]
    """Which of `rows` the filters on measured values keep. The rest count only as units."""
    levels: NDArray[Any]
    """Exact numbers, in rising order unless they are only to be added up."""
    codes: Rows
    """The level of each kept row."""
    truth: NDArray[np.bool_] | None = None
    """Whether each kept row belongs to the positive class."""

    @cached_property
    def kept_groups(self) -> Rows:
        return self.groups[self.kept]

    @cached_property
    def sizes(self) -> Rows:
        return np.bincount(self.kept_groups, minlength=self.groups.max() + 1)


def sample_rows(
    leaf: Aggregate, by: tuple[str, ...], contract: Contract, tables: Mapping[str, Table]
) -> Grouped:
    source, name = table_name(leaf, contract), str(leaf.operand)
    table = tables[source]
    selection = select(leaf, table, contract.tables[source])
    keys, groups = group(table, by, selection.rows)
    rows = selection.rows[selection.kept]
    arranged = keys, table, selection.rows, groups, selection.kept
    if leaf.count:
        return Grouped(*arranged, np.array([1], dtype=object), np.zeros(len(rows), dtype=np.intp))
    if len(rows) < len(groups) and len(emptied := np.setdiff1d(groups, groups[selection.kept])):
        empty = label(keys, emptied[0])
        raise MissingRowsError(f"the filter on {', '.join(leaf.where)} keeps no rows for {empty}")
    require_finite(name, table[name], rows)
    truth = _is_positive(leaf, table[leaf.truth], rows) if leaf.truth else None
    if leaf.truth and not leaf.auc:
        predicted = _is_positive(leaf, table[name], rows).astype(np.intp)
        return Grouped(*arranged, np.array([0, 1], dtype=object), predicted, truth)
    return Grouped(*arranged, table[name].exact, table[name].codes[rows], truth)


def sample_groups(inner: Series, by: tuple[str, ...], *, ordered: bool) -> Grouped:
    rows = np.arange(len(inner.values))
    keys, groups = group(inner.keys, by, rows)
    levels, codes = (
        np.unique(inner.values, return_inverse=True) if ordered else (inner.values, rows)
    )
    return Grouped(keys, inner.keys, rows, groups, np.ones(len(rows), dtype=bool), levels, codes)


def group(table: Table, by: tuple[str, ...], rows: Rows) -> tuple[Table, Rows]:
    """The key of each group, and the group of each of `rows`."""
    if not by:
        return {}, np.zeros(len(rows), dtype=np.intp)
    for name in by:
        require_finite(name, table[name], rows)
    columns = {name: table[name].take(rows) for name in sorted(by)}
    if len(columns) == 1:  # the usual case needs no sort
        ((name, column),) = columns.items()
        present = np.bincount(column.codes) > 0
        keys = {name: Column(column.levels, present.nonzero()[0])}
        return keys, present.cumsum()[column.codes] - 1
    codes = group_codes(list(columns.values()), len(rows))
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    return {name: column.take(firsts) for name, column in columns.items()}, groups


def label(keys: Table, group: int) -> str:
    parts = (f"{name}={column.levels[column.codes[group]]}" for name, column in keys.items())
    return ", ".join(parts) or "all rows"


def _is_positive(leaf: Aggregate, column: Column, rows: Rows) -> NDArray[np.bool_]:
    positive = True if leaf.positive is None else leaf.positive
    found: NDArray[np.bool_] = matching_levels(column, positive)[column.codes[rows]]
    return found
