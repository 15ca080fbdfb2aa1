"""Observations as typed columns, and their stored form.

A table is a safetensors file without metadata. Each column is two tensors: `levels/NAME`, its
distinct values in rising order (text as the bytes of a JSON list), and `codes/NAME`, one index
into them per row. Filters and exact conversion then work on the levels, not on the rows. A column
that was recorded as an outcome also has the empty tensor `outcome/NAME`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json
from safetensors import SafetensorError
from safetensors.numpy import load, save

from neuralese.spec.errors import EvidenceError


@dataclass(frozen=True, eq=False)
class Column:
    levels: NDArray[Any]
    """Distinct and sorted: int64, float64 (NaN last), bool, or objects that are strings."""
    codes: NDArray[np.intp]
    is_outcome: bool = False
    """Whether this text or factor was measured, so that a value without rows counts zero."""

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        return cls(*np.unique(values, return_inverse=True))

    @property
    def values(self) -> NDArray[Any]:
        """One value per row."""
        found: NDArray[Any] = self.levels[self.codes]
        return found

    @cached_property
    def exact(self) -> NDArray[np.object_]:
        """The levels as Python integers or, for floats, as the shortest decimals that name them."""
        if self.levels.dtype == np.float64:
            shortest = to_json(self.levels.tolist())  # the digits of `repr`, ten times sooner
            decimals = json.loads(shortest, parse_float=Decimal, parse_constant=Decimal)
            return np.fromiter(decimals, dtype=object, count=len(self.levels))
        return self.levels.astype(np.int64).astype(object)

    def take(self, rows: NDArray[np.intp]) -> "Column":
        return Column(self.levels, self.codes[rows])


Table = Mapping[str, Column]


def row_count(table: Table) -> int:
    return len(next(iter(table.values())).codes)


def group_codes(columns: list[Column], rows: int) -> NDArray[np.intp]:
    """One number per row, equal where all `columns` are, and rising in their order."""
    combined, span = np.zeros(rows, dtype=np.intp), 1
    for column in columns:
        if span * len(column.levels) >= 2**62:
            combined, span = np.unique(combined, return_inverse=True)[1], rows
        combined = combined * len(column.levels) + column.codes
        span *= len(column.levels)
    return combined


def to_bytes(table: Table) -> bytes:
    tensors: dict[str, NDArray[Any]] = {}
    for name, column in table.items():
        levels = column.levels
        if levels.dtype == object:
            levels = np.frombuffer(json.dumps(levels.tolist()).encode(), dtype=np.uint8)
        tensors[f"levels/{name}"] = levels
        tensors[f"codes/{name}"] = column.codes.astype(np.min_scalar_type(len(column.levels)))
        if column.is_outcome:
            tensors[f"outcome/{name}"] = np.zeros(0, dtype=np.uint8)
    return save(tensors)


def from_bytes(data: bytes, what: str) -> Table:
    try:
        tensors = load(data)
        names = sorted(name.removeprefix("codes/") for name in tensors if name.startswith("codes/"))
        table = {
            name: _column(
                tensors.pop(f"levels/{name}"),
                tensors.pop(f"codes/{name}"),
                is_outcome=tensors.pop(f"outcome/{name}", None) is not None,
            )
            for name in names
        }
        if tensors or len({len(c.codes) for c in table.values()}) != 1:
            raise ValueError("its columns do not line up")
    except (SafetensorError, KeyError, ValueError, RecursionError) as error:
        raise EvidenceError(f"{what} is not a stored table: {error}") from error
    return table


def _column(levels: NDArray[Any], codes: NDArray[Any], *, is_outcome: bool) -> Column:
    if levels.dtype == np.uint8:
        texts = json.loads(levels.tobytes())
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise ValueError("a text column holds something else")
        levels = np.array(texts, dtype=object)
    if levels.ndim != 1 or codes.ndim != 1 or codes.dtype not in (np.uint8, np.uint16, np.uint32):
        raise ValueError("a column has the wrong shape or type")
    rising = levels[1:] > levels[:-1]
    if levels.dtype == np.float64 and len(levels) > 1 and np.isnan(levels[-1]):
        rising[-1] = not np.isnan(levels[-2])
    if np.count_nonzero(rising) != len(rising):
        raise ValueError("a column's levels are not in rising order")
    rows = codes.astype(np.intp)
    if (
        not len(rows)
        or rows.max() >= len(levels)
        or np.count_nonzero(np.bincount(rows)) < len(levels)
    ):
        raise ValueError("a column's codes do not match its levels")
    return Column(levels, rows, is_outcome)
