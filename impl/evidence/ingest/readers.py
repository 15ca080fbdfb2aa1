"""Observations as people bring them: files, frames, columns and rows."""

import csv
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from neuralese.impl.evidence.documents import read_text
from neuralese.impl.evidence.ingest import logs
from neuralese.impl.evidence.ingest.delimited import read_delimited
from neuralese.impl.evidence.ingest.records import parse_json, read_lines, read_rows
from neuralese.impl.evidence.ingest.sheets import Paths, Sheet, as_array, follow, locate, texts
from neuralese.spec.contract import MOST_ROWS
from neuralese.spec.errors import InputError, TooLargeError

LARGEST_FILE = 2**31
_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error, UnicodeError)


def read(source: Any, paths: Paths) -> Sheet:
    """Read a file, a data frame, a mapping of columns, or rows that are mappings or results."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the data"
    try:
        if isinstance(source, str | os.PathLike):
            return _read_file(Path(source), paths)
        if isinstance(source, BaseModel) or (isinstance(source, Mapping) and _is_row(source)):
            source = [source]
        if isinstance(source, Mapping) or hasattr(source, "columns"):
            header = list(source if isinstance(source, Mapping) else source.columns)
            return _read_columns(name, header, source.__getitem__, paths)
        if not isinstance(source, Iterable):
            raise InputError(f"observations cannot be read from a {type(source).__name__}")
        return read_rows(name, enumerate(source, start=1), paths)
    except (*_UNREADABLE, RecursionError) as error:
        raise InputError(f"{name} cannot be read: {str(error).partition(chr(10))[0]}") from error


def _read_file(path: Path, paths: Paths) -> Sheet:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    match path.suffix.lower():
        case ".parquet" | ".pq":
            return _read_parquet(path, paths)
        case ".eval":
            return logs.read_inspect_archive(path, paths)
        case ".json":
            value = parse_json(read_text(path, LARGEST_FILE), str(path))
            if logs.is_inspect_log(value):
                return logs.read_inspect(str(path), value, value.get("samples") or (), paths)
            rows = enumerate(value if isinstance(value, list) else [value], start=1)
            return read_rows(str(path), rows, paths)
        case ".jsonl" | ".ndjson":
            text = read_text(path, LARGEST_FILE)
            return read_lines(str(path), text, paths, logs.harness_fields(path))
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return read_delimited(str(path), read_text(path, LARGEST_FILE), paths)
        case _:
            raise InputError(f"{path}: save it as .csv, .tsv, .jsonl, .json, .parquet or .eval")


def _read_parquet(path: Path, paths: Paths) -> Sheet:
    scan = pl.scan_parquet(path.resolve(), glob=False)
    if scan.select(pl.len()).collect().item() > MOST_ROWS:
        raise TooLargeError(f"{path} has more than the limit of {MOST_ROWS:,} rows")
    header = scan.collect_schema().names()

    def column(name: str) -> pl.Series:
        return scan.select(pl.nth(header.index(name))).collect().to_series()

    return _read_columns(str(path), header, column, paths)


def _read_columns(
    name: str, header: Sequence[Any], column: Callable[[Any], Any], paths: Paths
) -> Sheet:
    places = locate(header, paths, name).items()
    cells = pl.DataFrame({c: _series(column(header[i]), rest) for c, (i, rest) in places})
    return Sheet(name, cells, np.arange(cells.height) + 1, header)


def _is_row(mapping: Mapping[Any, Any]) -> bool:
    return any(np.isscalar(value) for value in mapping.values())


def _series(values: Any, path: str) -> pl.Series:
    if path:
        rows = values.to_list() if isinstance(values, pl.Series) else values
        return texts([follow(row, path) for row in rows])
    if isinstance(values, pl.Series):
        return values.cast(pl.String).fill_null("")
    if hasattr(values, "detach"):
        values = as_array(values)
    elif isinstance(values, list) and values and hasattr(values[0], "detach"):
        return texts(values)
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim != 1:
        raise InputError(f"a column of the data has the shape {array.shape}, not one value per row")
    if array.dtype.kind in "biuf":
        return pl.Series(array).cast(pl.String)
    return texts(array.tolist())
