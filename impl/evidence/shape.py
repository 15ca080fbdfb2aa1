"""Whether a table has the columns, values and rows that its contract froze."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuralese.impl.evidence.tables import Column, Table, group_codes, row_count
from neuralese.spec.contract import ColumnType, Contract, TableSpec
from neuralese.spec.errors import InputError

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


def check_shape(
    table: Table,
    spec: TableSpec,
    contract: Contract,
    place: Callable[[int], str] = lambda row: f"row {row + 1}",
) -> None:
    """Raise `InputError` at the first difference. `place` names a row for the message."""
    if set(table) != set(spec.columns):
        raise InputError(f"it has the columns {sorted(table)}, not {sorted(spec.columns)}")
    for name, kind in spec.columns.items():
        _check_column(name, table[name], kind, contract, place)
    if spec.key:
        _check_key(table, spec.key, place)
    for name, kind in spec.columns.items():
        if kind == "seed":
            _check_balance(name, table[name])
    if spec.rows is not None and row_count(table) != spec.rows:
        cause = "duplicated or extra" if row_count(table) > spec.rows else "missing"
        raise InputError(
            f"it has {row_count(table):,} rows and the contract froze {spec.rows:,}: "
            f"rows are {cause}"
        )


def _check_column(
    name: str, column: Column, kind: ColumnType, contract: Contract, place: Callable[[int], str]
) -> None:
    if column.levels.dtype != dtype_of(kind):
        raise InputError(f"column {name!r} is not of type {kind}")
    required = levels_of(kind, contract)
    if required is not None:
        allowed = set(required)
        wrong = np.array([level not in allowed for level in column.levels.tolist()])
        expected = f"one of {', '.join(map(str, required))}"
    elif kind == "text":
        wrong, expected = column.levels == "", "text"
    else:
        low, high = range_of(kind)
        wrong = ((column.levels < low) | (column.levels > high)) & np.isfinite(column.levels)
        expected = f"a {kind}, from {low} to {high}"
    if wrong.any():
        row = int(wrong[column.codes].argmax())
        value = column.levels.item(column.codes[row])
        raise InputError(f"{place(row)}, column {name!r}: {value!r} is not {expected}")
    if required and (missing := sorted(map(str, set(required) - set(column.levels.tolist())))):
        raise InputError(f"column {name!r} has no rows for {name} {', '.join(missing)}")


def _check_key(table: Table, key: tuple[str, ...], place: Callable[[int], str]) -> None:
    codes = group_codes([table[name] for name in key], row_count(table))
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    if len(firsts) < len(codes):
        row = int((firsts[inverse] != np.arange(len(codes))).argmax())
        shared = ", ".join(f"{name}={table[name].values[row]}" for name in key)
        raise InputError(f"{place(row)} duplicates {place(int(firsts[inverse[row]]))}: {shared}")


def _check_balance(name: str, column: Column) -> None:
    counts = np.bincount(column.codes)
    few, many = counts.argmin(), counts.argmax()
    if counts[few] != counts[many]:
        raise InputError(
            f"column {name!r}: seed {column.levels[few]} has {counts[few]:,} rows and seed "
            f"{column.levels[many]} has {counts[many]:,}, so rows are missing or duplicated"
        )
