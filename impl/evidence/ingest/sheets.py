"""One source of observations, reduced to the wanted columns with every cell as text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralese.spec.errors import InputError

Paths = Mapping[str, str]
"""Each wanted column, and its name in the source or its path through nested fields."""


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pl.DataFrame
    """The wanted columns that it has. An empty cell is "", and one that is absent is null."""
    rows: NDArray[np.integer]
    """Each row's number where it came from: in a text file, as a spreadsheet would show it."""
    header: Sequence[object]
    """Every column that it has."""


def plain(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def locate(header: Sequence[object], paths: Paths, name: str) -> dict[str, tuple[int, str]]:
    """Where each column is, whatever its case and spacing, and the rest of its path from there."""
    places, plain_header = {}, [plain(cell) for cell in header]
    for column, path in paths.items():
        alike = len({other for other in paths.values() if plain(other) == plain(path)}) > 1
        for head, rest in splits(path):
            found = [i for i, cell in enumerate(plain_header) if cell == plain(head)]
            found = [i for i in found if not alike or header[i] == head]
            if len(found) > 1:
                raise InputError(f"{name} has {len(found)} columns named {head!r}")
            if found:
                places[column] = found[0], rest
                break
    return places


def splits(path: str) -> list[tuple[str, str]]:
    """Each way to read a path as a first field and the rest, since a name may hold a dot."""
    parts = path.split(".")
    return [(".".join(parts[:n]), ".".join(parts[n:])) for n in range(len(parts), 0, -1)]


class _Absent:
    """The type of `ABSENT`."""


ABSENT = _Absent()


def follow(value: Any, path: str) -> Any:
    """What lies at a path such as `scores.match.value` or `answers.0`, or else `ABSENT`."""
    if not path:
        return value
    head, _, rest = path.partition(".")
    if isinstance(value, Mapping):
        if head in value and path not in value:
            return follow(value[head], rest)
        return next((follow(value[h], r) for h, r in splits(path) if h in value), ABSENT)
    if isinstance(value, list | tuple | np.ndarray) and re.fullmatch(r"-?[0-9]{1,9}", head):
        return follow(value[int(head)], rest) if -len(value) <= int(head) < len(value) else ABSENT
    return ABSENT


def texts(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells))
    if types == {int}:
        return pl.Series(list(map(str, cells)), dtype=pl.String)
    if types in ({str}, {float}, {bool}):
        return pl.Series(cells).cast(pl.String)
    return pl.Series([None if cell is ABSENT else _text(cell) for cell in cells], dtype=pl.String)


def as_array(tensor: Any) -> Any:
    """NumPy prints a float to its own precision. It lacks bfloat16, which float32 holds exactly."""
    lacking = "bfloat16" in str(tensor.dtype) or "float8" in str(tensor.dtype)
    return (tensor.detach().float() if lacking else tensor).numpy(force=True)


def _text(cell: Any) -> str:
    if cell is None or type(cell).__name__ == "NAType":
        return ""
    return str(as_array(cell) if hasattr(cell, "detach") else cell)
