"""The exact value of a quantity, per group. No step rounds."""

import decimal
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from neuralese.impl.evidence.gates.selection import (
    MissingRowsError,
    NonFiniteError,
    rational,
    require_finite,
    select,
    table_name,
)
from neuralese.impl.evidence.tables import Column, Table, group_codes
from neuralese.spec.contract import Contract
from neuralese.spec.gates import Aggregate, Pair

Rationals = NDArray[np.object_]
Rows = NDArray[np.intp]

_WITHOUT_ROUNDING = decimal.Context(prec=decimal.MAX_PREC)


@dataclass(frozen=True)
class Series:
    """One rational per group. Groups rise in the order of their keys, taken alphabetically."""

    keys: Table
    values: Rationals

    def label(self, group: int) -> str:
        return _label(self.keys, group)


def evaluate(quantity: Aggregate | Pair, contract: Contract, tables: Mapping[str, Table]) -> Series:
    if isinstance(quantity, Pair):
        first, second = (evaluate(side, contract, tables) for side in quantity.sides)
        return _pair(first, second, divide=quantity.ratio is not None)
    if isinstance(quantity.operand, str):
        return _reduce_rows(quantity, quantity.operand, contract, tables)
    inner = evaluate(quantity.operand, contract, tables)
    keys, groups = _group(inner.keys, quantity.by, np.arange(len(inner.values)))
    if quantity.reduction in ("sum", "mean"):
        codes, levels = np.arange(len(inner.values)), inner.values
    else:
        levels, codes = np.unique(inner.values, return_inverse=True)
    return Series(keys, _reduce(quantity, groups, codes, levels))


def _reduce_rows(
    leaf: Aggregate, name: str, contract: Contract, tables: Mapping[str, Table]
) -> Series:
    source = table_name(leaf, contract)
    table = tables[source]
    selection = select(leaf, table, contract.tables[source])
    keys, groups = _group(table, leaf.by, selection.rows)
    sizes = np.bincount(groups[selection.kept], minlength=groups.max() + 1)
    if leaf.count:
        return Series(keys, _rationals(sizes.astype(object)))
    if not sizes.all():
        group = _label(keys, int(sizes.argmin()))
        raise MissingRowsError(f"the filter on {', '.join(leaf.where)} keeps no rows for {group}")
    column, rows = table[name], selection.rows[selection.kept]
    require_finite(name, column, rows)
    return Series(keys, _reduce(leaf, groups[selection.kept], column.codes[rows], column.exact))


def _group(table: Table, by: tuple[str, ...], rows: Rows) -> tuple[Table, Rows]:
    """The key of each group, and the group of each of `rows`."""
    if not by:
        return {}, np.zeros(len(rows), dtype=np.intp)
    for name in by:
        require_finite(name, table[name], rows)
    columns = {name: table[name].take(rows) for name in sorted(by)}
    if len(columns) == 1:  # the usual case needs no sort
        ((name, column),) = columns.items()
        present = np.bincount(column.codes) > 0
        return {name: Column(column.levels, present.nonzero()[0])}, present.cumsum()[
            column.codes
        ] - 1
    codes = group_codes(list(columns.values()), len(rows))
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    return {name: column.take(firsts) for name, column in columns.items()}, groups


def _reduce(aggregate: Aggregate, groups: Rows, codes: Rows, levels: NDArray[Any]) -> Rationals:
    """Reduce `levels[codes]` within each group. For order statistics the levels must be sorted."""
    ordered = np.sort(groups * len(levels) + codes) % len(levels)
    sizes, reduction = np.bincount(groups), aggregate.reduction
    starts = sizes.cumsum() - sizes
    if reduction in ("sum", "mean"):
        with decimal.localcontext(_WITHOUT_ROUNDING):
            totals = _rationals(np.add.reduceat(levels[ordered], starts))
        return totals if reduction == "sum" else totals / sizes.astype(object)
    q = rational(int(reduction == "max") if aggregate.q is None else aggregate.q)
    position = (sizes - 1).astype(object) * int(q.p)
    rank, remainder = (position // int(q.q)).astype(np.intp), position % int(q.q)
    low = _rationals(levels[ordered[starts + rank]])
    high = _rationals(levels[ordered[starts + np.minimum(rank + 1, sizes - 1)]])
    between: Rationals = low + (high - low) * remainder / int(q.q)
    return between


def _rationals(numbers: NDArray[Any]) -> Rationals:
    converted = (
        fmpq(*number.as_integer_ratio()) if isinstance(number, decimal.Decimal) else fmpq(number)
        for number in numbers
    )
    return np.fromiter(converted, dtype=object, count=len(numbers))


def _pair(first: Series, second: Series, *, divide: bool) -> Series:
    if first.keys and second.keys:
        _require_partners(first, second)
    keys = first.keys or second.keys
    if not divide:
        return Series(keys, first.values - second.values)
    zero = second.values == 0
    if zero.any():
        raise NonFiniteError(f"the divisor is zero for {second.label(int(zero.argmax()))}")
    return Series(keys, first.values / second.values)


def _require_partners(first: Series, second: Series) -> None:
    if all(
        np.array_equal(first.keys[name].values, second.keys[name].values) for name in first.keys
    ):
        return
    left, right = ({side.label(g) for g in range(len(side.values))} for side in (first, second))
    raise MissingRowsError(f"{min(left ^ right, default='a group')} is on one side of a pair only")


def _label(keys: Mapping[str, Column], group: int) -> str:
    parts = (f"{name}={column.levels[column.codes[group]]}" for name, column in keys.items())
    return ", ".join(parts) or "all rows"
