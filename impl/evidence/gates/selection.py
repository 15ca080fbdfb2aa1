"""Which rows an aggregate reads."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from neuralese.impl.evidence.tables import Column, Table, row_count
from neuralese.spec.contract import Contract, TableSpec
from neuralese.spec.gates import Aggregate, Bounds, Filter, Relation
from neuralese.spec.terms import Cell

RELATIONS: dict[Relation, Callable[[Any, Any], Any]] = {
    "equals": operator.eq,
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}


class MissingRowsError(Exception):
    """The rows that a gate needs are not all there."""


class NonFiniteError(Exception):
    """A gate met NaN, an infinity or a zero divisor."""


@dataclass(frozen=True)
class Selection:
    rows: NDArray[np.intp]
    """The rows that the filters on the study's design keep. These form the groups."""
    kept: NDArray[np.bool_]
    """Which of those the filters on measured values keep."""


def rational(number: int | str) -> fmpq:
    return fmpq(*Fraction(number).as_integer_ratio())


def within(
    values: NDArray[Any], bounds: Bounds, convert: Callable[[Any], Any]
) -> NDArray[np.bool_]:
    """Which values meet every limit, each limit being passed through `convert` first."""
    inside = np.ones(len(values), dtype=bool)
    for relation, limit in bounds.limits.items():
        inside &= RELATIONS[relation](values, convert(limit))
    return inside


def table_name(leaf: Aggregate, contract: Contract) -> str:
    return leaf.table or next(iter(contract.tables))


def listed(wanted: Filter) -> tuple[Cell, ...]:
    """The single values that a filter names. A range names none."""
    if isinstance(wanted, Bounds):
        return ()
    return wanted if isinstance(wanted, tuple) else (wanted,)


def is_design(name: str, spec: TableSpec) -> bool:
    """Whether a column says which case a row is, rather than what was measured on it."""
    kind = spec.columns[name]
    return name in spec.key or kind in ("seed", "text") or isinstance(kind, tuple)


def require_finite(name: str, column: Column, rows: NDArray[np.intp]) -> None:
    if column.levels.dtype == np.float64:
        broken = rows[~np.isfinite(column.levels)[column.codes[rows]]]
        if len(broken):
            value = column.levels[column.codes[broken[0]]]
            raise NonFiniteError(f"row {broken[0] + 1}, column {name!r} is {value}")


def select(leaf: Aggregate, table: Table, spec: TableSpec) -> Selection:
    design = np.ones(row_count(table), dtype=bool)
    for name, wanted in leaf.where.items():
        if is_design(name, spec):
            require_finite(name, table[name], np.arange(len(design)))
            design &= _matches(table[name], wanted)
    rows = np.flatnonzero(design)
    kept = np.ones(len(rows), dtype=bool)
    for name, wanted in leaf.where.items():
        column = table[name].take(rows)
        if is_design(name, spec):
            _require_each(name, column, wanted)
        else:
            require_finite(name, table[name], rows)
            kept &= _matches(column, wanted)
    if not len(rows):
        raise MissingRowsError(f"the filter on {', '.join(leaf.where)} keeps no rows")
    for name, kind in spec.columns.items():
        if kind == "seed" and name not in leaf.where:
            seeds = table[name]
            _require_each(name, seeds.take(rows), tuple(seeds.levels.tolist()))
    return Selection(rows, kept)


def _matches(column: Column, wanted: Filter) -> NDArray[np.bool_]:
    if isinstance(wanted, Bounds):
        hits = _levels_within(column, wanted)
    else:
        hits = np.zeros(len(column.levels), dtype=bool)
        for value in listed(wanted):
            if column.levels.dtype == object:
                hits |= column.levels == value
            else:
                hits |= _levels_within(column, Bounds(equals=_as_number(value)))
    return hits[column.codes]


def _as_number(value: Cell) -> int | str:
    return int(value) if isinstance(value, bool) else value


def _levels_within(column: Column, bounds: Bounds) -> NDArray[np.bool_]:
    """Compare as floats, which keeps order, and exactly for a level that rounds onto a limit."""
    rounded = column.levels.astype(np.float64)
    inside = within(rounded, bounds, float)
    for limit in bounds.limits.values():
        for index in np.flatnonzero(rounded == float(limit)):
            level = rational(repr(column.levels.item(index) + 0))
            inside[index] = within(np.array([level]), bounds, rational)[0]
    return inside


def _require_each(name: str, selected: Column, wanted: Filter) -> None:
    """Each value that a filter names must be in the rows that are left."""
    present = selected.levels[np.bincount(selected.codes, minlength=len(selected.levels)) > 0]
    for value in listed(wanted):
        if not _matches(Column(present, np.arange(len(present))), value).any():
            raise MissingRowsError(f"no selected row has {name} = {value!r}")
