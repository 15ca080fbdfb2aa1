"""Which rows an aggregate reads."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from neuralese.impl.evidence.tables import Column, Table, row_count
from neuralese.spec.contract import Contract, TableSpec
from neuralese.spec.quantities import Aggregate, Filter, Limits, Relation
from neuralese.spec.terms import Scalar

_OPERATORS: dict[Relation, Callable[[Any, Any], Any]] = {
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


@lru_cache(maxsize=1024)
def rational(number: int | str) -> fmpq:
    return fmpq(*Fraction(number).as_integer_ratio())


def within(
    values: NDArray[Any], bounds: Limits, convert: Callable[[Any], Any]
) -> NDArray[np.bool_]:
    """Which values meet every limit, each limit being passed through `convert` first."""
    inside = np.ones(len(values), dtype=bool)
    for relation, limit in bounds.limits.items():
        inside &= _OPERATORS[relation](values, convert(limit))
    return inside


def table_name(leaf: Aggregate, contract: Contract) -> str:
    return leaf.table or next(iter(contract.tables))


def leaves_of(contract: Contract, table: str) -> Iterator[Aggregate]:
    """Every aggregate that reads that table's rows."""
    leaves = (leaf for gate in contract.gates for leaf in gate.leaves())
    return (leaf for leaf in leaves if table_name(leaf, contract) == table)


def listed(wanted: Filter) -> tuple[Scalar, ...]:
    """The single values that a filter names. A range names none."""
    if isinstance(wanted, Limits):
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
    filters = {name: matching_levels(table[name], wanted) for name, wanted in leaf.where.items()}
    design = [n for n in filters if is_design(n, spec) and not (leaf.count and table[n].is_outcome)]
    rows = every = np.arange(row_count(table))
    for name in design:
        require_finite(name, table[name], every)
        rows = rows[filters[name][table[name].codes[rows]]]
    for name in design:
        wanted = listed(leaf.where[name])
        if len(wanted) > 1 or not len(rows):
            _require_each(name, table[name], rows, wanted)
    if not len(rows):
        raise MissingRowsError(f"the filter on {', '.join(design)} keeps no rows")
    for name, kind in spec.columns.items():
        if kind == "seed" and design and name not in filters:
            seeds = table[name]
            if not np.bincount(seeds.codes[rows], minlength=len(seeds.levels)).all():
                _require_each(name, seeds, rows, seeds.levels.tolist())
    kept = np.ones(len(rows), dtype=bool)
    for name in filters:
        if name not in design:
            require_finite(name, table[name], rows)
            kept &= filters[name][table[name].codes[rows]]
    return Selection(rows, kept)


def matching_levels(column: Column, wanted: Filter) -> NDArray[np.bool_]:
    if isinstance(wanted, Limits):
        return _levels_within(column, wanted)
    hits = np.zeros(len(column.levels), dtype=bool)
    for value in listed(wanted):
        if (level := _level_of(column, value)) is not None:
            hits[level] = True
    return hits


def _level_of(column: Column, value: Scalar) -> int | None:
    """Where exactly this value is among the levels, if it is."""
    if isinstance(value, str) and column.levels.dtype != object:
        found = np.flatnonzero(_levels_within(column, Limits(equals=value)))
        return int(found[0]) if len(found) else None
    index = int(column.levels.searchsorted(value))
    return index if index < len(column.levels) and column.levels[index] == value else None


def _levels_within(column: Column, bounds: Limits) -> NDArray[np.bool_]:
    """Compare as floats, which keeps order, and exactly for a level that rounds onto a limit."""
    rounded = column.levels.astype(np.float64)
    inside = within(rounded, bounds, float)
    for limit in bounds.limits.values():
        for index in np.flatnonzero(rounded == float(limit)):
            level = rational(repr(column.levels.item(index) + 0))
            inside[index] = within(np.array([level]), bounds, rational)[0]
    return inside


def _require_each(
    name: str, column: Column, rows: NDArray[np.intp], values: Sequence[Scalar]
) -> None:
    counts = np.bincount(column.codes[rows], minlength=len(column.levels))
    for value in values:
        level = _level_of(column, value)
        if level is None or not counts[level]:
            raise MissingRowsError(f"no selected row has {name} = {value!r}")
