"""Whether a table has the columns, values and rows that its contract froze."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.evidence.problems import refuse
from neuralese.impl.evidence.tables import Column, Table, group_codes, row_count
from neuralese.spec.contract import ColumnType, Contract, TableSpec

Place = Callable[[int], str]
"""Names a row for a message."""

_ROWS_NAMED = 3
_DTYPES: dict[str, type] = {
    "text": object,
    "boolean": np.bool_,
    "seed": np.int64,
    "integer": np.int64,
    "count": np.int64,
    "number": np.float64,
    "magnitude": np.float64,
    "fraction": np.float64,
}
_RANGES = {"boolean": (0, 1), "fraction": (0, 1), "count": (0, np.inf), "magnitude": (0, np.inf)}


def dtype_of(kind: ColumnType) -> np.dtype[Any]:
    if isinstance(kind, tuple):
        return np.dtype(object if isinstance(kind[0], str) else np.int64)
    return np.dtype(_DTYPES[kind])


def levels_of(kind: ColumnType, contract: Contract) -> tuple[int, ...] | tuple[str, ...] | None:
    """The values that a column must hold, where the contract lists them."""
    if kind == "seed":
        return contract.seeds
    return kind if isinstance(kind, tuple) else None


def range_of(kind: ColumnType) -> tuple[float, float]:
    return _RANGES.get(str(kind), (-np.inf, np.inf))


def check_shape(table: Table, spec: TableSpec, contract: Contract) -> None:
    """Raise `InputError` with every difference."""
    if set(table) != set(spec.columns):
        refuse([f"it has the columns {sorted(table)}, not {sorted(spec.columns)}"])
    refuse(
        f"column {name!r} is not of type {kind}"
        for name, kind in spec.columns.items()
        if table[name].levels.dtype != dtype_of(kind)
        or (table[name].is_outcome and not spec.can_be_outcome(name))
    )

    def place(row: int) -> str:
        return f"row {row + 1}"

    values = (p for name in table for p in value_problems(name, table[name], spec, contract, place))
    refuse([*values, *row_problems(table, row_count(table), spec, contract, place)])


def value_problems(
    name: str, column: Column, spec: TableSpec, contract: Contract, place: Place
) -> Iterator[str]:
    kind = spec.columns[name]
    if (required := levels_of(kind, contract)) is not None:
        allowed = set(required)
        wrong = np.array([level not in allowed for level in column.levels.tolist()], dtype=bool)
        expected = f"one of {', '.join(map(str, required))}"
    elif kind == "text":
        wrong, expected = (column.levels == "") & (name in spec.key), "text"
    else:
        low, high = range_of(kind)
        wrong = ((column.levels < low) | (column.levels > high)) & np.isfinite(column.levels)
        expected = f"a {kind}, from {low} to {high}"
    if wrong.any():
        yield from some_rows(
            wrong[column.codes],
            lambda row: (
                f"{place(row)}, column {name!r}: "
                f"{column.levels.item(column.codes[row])!r} is not {expected}"
            ),
        )


def row_problems(
    table: Table, rows: int, spec: TableSpec, contract: Contract, place: Place
) -> Iterator[str]:
    """Rows that are missing or repeated, as far as the columns in `table` show."""
    if spec.key and table.keys() >= set(spec.key):
        yield from _duplicates(table, spec.key, place)
    for name, column in table.items():
        required = () if column.is_outcome else levels_of(spec.columns[name], contract) or ()
        if required and (missing := set(required) - set(column.levels.tolist())):
            yield f"column {name!r} has no rows for {name} {', '.join(sorted(map(str, missing)))}"
        elif spec.columns[name] == "seed":
            yield from _imbalance(name, column)
    if spec.rows is not None and rows != spec.rows:
        cause = "duplicated or extra" if rows > spec.rows else "missing"
        yield f"it has {rows:,} rows and the contract froze {spec.rows:,}: rows are {cause}"


def some_rows(wrong: NDArray[np.bool_], problem: Callable[[int], str]) -> Iterator[str]:
    """The problem of the first few wrong rows, and the number of the rest."""
    rows = np.flatnonzero(wrong)
    for row in rows[:_ROWS_NAMED].tolist():
        more = len(rows) - _ROWS_NAMED if row == rows[:_ROWS_NAMED][-1] else 0
        yield problem(row) + (f" (and {more:,} more such rows)" if more > 0 else "")


def _duplicates(table: Table, key: tuple[str, ...], place: Place) -> Iterator[str]:
    codes = group_codes([table[name] for name in key], row_count(table))
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)

    def problem(row: int) -> str:
        shared = ", ".join(f"{name}={table[name].levels[table[name].codes[row]]}" for name in key)
        return f"{place(row)} duplicates {place(int(firsts[inverse[row]]))}: {shared}"

    yield from some_rows(firsts[inverse] != np.arange(len(codes)), problem)


def _imbalance(name: str, column: Column) -> Iterator[str]:
    counts = np.bincount(column.codes)
    few, many = counts.argmin(), counts.argmax()
    if counts[few] != counts[many]:
        yield (
            f"column {name!r}: seed {column.levels[few]} has {counts[few]:,} rows and seed "
            f"{column.levels[many]} has {counts[many]:,}, so rows are missing or duplicated"
        )
