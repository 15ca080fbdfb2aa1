"""Observations as people bring them, reduced to the contract's columns with every cell as text."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel
from pydantic_core import from_json

from neuralese.impl.evidence.documents import read_text
from neuralese.spec.contract import MOST_ROWS
from neuralese.spec.errors import InputError, TooLargeError
from neuralese.spec.terms import LARGEST_INTEGER

LARGEST_FILE = 2**31
_HEADER_WITHIN = 100
_SEPARATORS = ",\t;|"
_BATCH = 5_000


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pl.DataFrame
    rows: NDArray[np.integer]
    """Each row's number where it came from: in a text file, as a spreadsheet would show it."""


Columns = Mapping[str, bool]
"""The columns to read, and whether each must be there."""


def read(source: Any, columns: Columns) -> Sheet:
    """Read a file, a data frame, a mapping of columns, or rows that are mappings or results."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the data"
    try:
        if isinstance(source, str | os.PathLike):
            return _read_file(Path(source), columns)
        if isinstance(source, BaseModel) or (isinstance(source, Mapping) and _is_row(source)):
            source = [source]
        if isinstance(source, Mapping) or hasattr(source, "columns"):
            header = list(source if isinstance(source, Mapping) else source.columns)
            places = _locate(header, columns, name)
            frame = pl.DataFrame({c: _series(source[header[i]]) for c, i in places.items()})
            return _sheet(name, frame)
        if not isinstance(source, Iterable):
            raise InputError(f"observations cannot be read from a {type(source).__name__}")
        return _read_rows(name, enumerate(source, start=1), columns)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise InputError(f"{name} cannot be read: {str(error).partition(chr(10))[0]}") from error


def _read_file(path: Path, columns: Columns) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path, columns)
    if suffix not in (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".json"):
        raise InputError(f"{path}: save it as .csv, .tsv, .jsonl, .json or .parquet")
    text = read_text(path, LARGEST_FILE)
    if suffix == ".json":
        try:
            value = from_json(text)
        except ValueError as error:
            raise InputError(f"{path} is not one JSON value: {error}") from error
        rows = enumerate(value if isinstance(value, list) else [value], start=1)
        return _read_rows(str(path), rows, columns)
    if suffix in (".jsonl", ".ndjson"):
        plain = _read_plain_lines(str(path), text, columns)
        return plain or _read_rows(str(path), _json_lines(str(path), text), columns)
    return _read_delimited(str(path), text, columns)


def _read_parquet(path: Path, columns: Columns) -> Sheet:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    scan = pl.scan_parquet(path.resolve(), glob=False)
    if scan.select(pl.len()).collect().item() > MOST_ROWS:
        raise TooLargeError(f"{path} has more than the limit of {MOST_ROWS:,} rows")
    places = _locate(scan.collect_schema().names(), columns, str(path))
    return _sheet(str(path), scan.select(pl.nth(i).alias(c) for c, i in places.items()).collect())


def _read_delimited(name: str, text: str, columns: Columns) -> Sheet:
    top = text[: 2**20].split("\n")[:_HEADER_WITHIN]
    wanted = {_plain(column) for column in columns}
    candidates = [
        (
            line,
            separator,
            next(csv.reader([top[line]], delimiter=separator, skipinitialspace=True), []),
        )
        for line in range(len(top))
        for separator in _SEPARATORS
    ]
    line, separator, header = max(
        candidates, key=lambda c: (len(wanted & set(map(_plain, c[2]))), -c[0], len(c[2]))
    )
    places = _locate(header, columns, name)
    schema = {str(index): pl.String for index in range(len(header))}
    try:
        frame = pl.read_csv(
            text.encode(),
            skip_lines=line,
            separator=separator,
            new_columns=list(schema),
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        _name_the_broken_row(name, text, line, separator, len(header))
        raise
    filled = frame.select(
        pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")
    ).to_series()
    cells = frame.filter(filled).select(pl.nth(i).alias(c) for c, i in places.items())
    return Sheet(name, cells, np.flatnonzero(filled.to_numpy()) + line + 2)


def _name_the_broken_row(name: str, text: str, header: int, separator: str, width: int) -> None:
    rows = csv.reader(islice(io.StringIO(text), header, None), delimiter=separator, strict=True)
    for number, row in enumerate(rows, start=header + 1):
        if len(row) > width:
            raise InputError(f"{name}, row {number} has {len(row)} cells, and the header {width}")


def _read_plain_lines(name: str, text: str, columns: Columns) -> Sheet | None:
    """Ten times sooner than row by row, if every line is strict JSON with all the columns."""
    try:
        frame = pl.read_ndjson(text.encode(), schema=dict.fromkeys(columns, pl.String))
    except pl.exceptions.PolarsError:
        return None
    lines = text.count("\n", 0, len(text.rstrip())) + 1
    if frame.height != lines or any(frame.null_count().row(0)) or '"witness"' in text:
        return None
    return _sheet(name, frame)


def _json_lines(name: str, text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                yield number, from_json(line)
            except ValueError as error:
                raise InputError(f"{name}, row {number} is not one JSON value: {error}") from error


def _read_rows(name: str, rows: Iterable[tuple[int, Any]], columns: Columns) -> Sheet:
    frames, numbers = [], []
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        records = [_record(name, number, row) for number, row in batch]
        header = list(set().union(*records))
        places = _locate(header, columns, name).items()
        cells = {c: _texts(list(map(methodcaller("get", header[i]), records))) for c, i in places}
        frames.append(pl.DataFrame(cells))
        numbers += [number for number, _ in batch]
    if not frames:
        raise InputError(f"{name} has no rows")
    return Sheet(name, pl.concat(frames, how="diagonal"), np.array(numbers))


def _record(name: str, number: int, row: object) -> dict[str, Any]:
    """A row as a dictionary. The result of an audit or a proof gains columns that gates can use."""
    if not isinstance(row, dict):
        if not isinstance(row, BaseModel | Mapping):
            raise InputError(f"{name}, row {number} is not an object with named columns")
        row = row.model_dump(mode="json") if isinstance(row, BaseModel) else dict(row)
    if "witness" in row and "entry_errors" in row:
        word = row["witness"].get("word") if isinstance(row["witness"], dict) else None
        every = row.get("proved_depth") == "all"
        derived = {
            "witness_length": len(word) if isinstance(word, list) else 0,
            "all_depths": every,
        }
        return {**row, **derived, **({"proved_depth": LARGEST_INTEGER} if every else {})}
    return row


def _texts(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells))
    if types == {int}:
        return pl.Series(list(map(str, cells)), dtype=pl.String)
    if types in ({str}, {float}, {bool}):
        return pl.Series(cells).cast(pl.String)
    return pl.Series([None if cell is None else _text(cell) for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str:
    """A tensor of one number is read through NumPy, which prints it to its own precision."""
    return str(cell.numpy(force=True) if hasattr(cell, "detach") else cell)


def _is_row(mapping: Mapping[Any, Any]) -> bool:
    return any(np.isscalar(value) for value in mapping.values())


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "detach"):
        values = values.numpy(force=True)
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim != 1:
        raise InputError(f"a column of the data has the shape {array.shape}, not one value per row")
    if array.dtype.kind in "biuf":
        return pl.Series(array)
    return _texts(array.tolist())


def _sheet(name: str, frame: pl.DataFrame) -> Sheet:
    return Sheet(name, frame.cast(pl.String), np.arange(frame.height) + 1)


def _plain(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def _locate(header: Sequence[object], columns: Columns, name: str) -> dict[str, int]:
    """Where each column is, by its exact name or else whatever its case and spacing."""
    places = {}
    for column, required in columns.items():
        found = [i for i, cell in enumerate(header) if _plain(cell) == _plain(column)]
        if sum(_plain(other) == _plain(column) for other in columns) > 1:
            found = [i for i in found if header[i] == column]
        if len(found) > 1:
            raise InputError(f"{name} has {len(found)} columns named {column!r}")
        if found:
            places[column] = found[0]
        elif required:
            seen = ", ".join(repr(cell)[:40] for cell in header[:20])
            raise InputError(f"{name} has no column {column!r}; it has {seen or 'none'}")
    return places
