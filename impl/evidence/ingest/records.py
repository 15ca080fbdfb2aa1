"""Rows that are JSON objects, mappings or results."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from neuralese.impl.evidence.ingest.sheets import ABSENT, Paths, Sheet, follow, locate, texts
from neuralese.impl.evidence.problems import MOST_PROBLEMS, refuse
from neuralese.spec.errors import InputError
from neuralese.spec.saved import kind_of
from neuralese.spec.terms import LARGEST_INTEGER

_BATCH = 5_000
_VERDICTS = ("audit", "certify", "check", "learn", "repair")
"""The kinds of result that have a witness or a proved depth."""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key[:60]!r} occurs twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def parse_json(text: str, place: str) -> Any:
    try:
        return _DECODER.decode(text)
    except ValueError as error:
        raise InputError(f"{place} is not one JSON value: {error}") from error
    except RecursionError as error:
        raise InputError(f"{place} is nested too deeply") from error


def read_lines(name: str, text: str, paths: Paths, shared: Mapping[str, str]) -> Sheet:
    """JSON Lines. `shared` are further fields of every row."""
    return _read_plain_lines(name, text, paths) or read_rows(
        name, _lines(name, text), paths, shared
    )


def read_rows(
    name: str, rows: Iterable[tuple[int, Any]], paths: Paths, shared: Mapping[str, str] = {}
) -> Sheet:
    frames, numbers = [], []
    seen: dict[str, None] = {}
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        records = [_record(name, number, row) for number, row in batch]
        records = [{**shared, **record} for record in records] if shared else records
        header = sorted(set().union(*records), key=str)
        cells = {"": pl.repeat("", len(records), eager=True)}
        for column, (index, rest) in locate(header, paths, name).items():
            found = [record.get(header[index], ABSENT) for record in records]
            cells[column] = texts([follow(value, rest) for value in found] if rest else found)
        frames.append(pl.DataFrame(cells))
        numbers.append(np.array([number for number, _ in batch]))
        seen |= dict.fromkeys(header)
    if not frames:
        raise InputError(f"{name} has no rows")
    frame = pl.concat(frames, how="diagonal").drop("")
    present = [cells for cells in frame if cells.null_count() < len(cells)]
    return Sheet(name, pl.DataFrame(present), np.concatenate(numbers), list(seen))


def _read_plain_lines(name: str, text: str, paths: Paths) -> Sheet | None:
    """Ten times sooner than row by row, if each line has each column once, and is no result."""
    lines = text.count("\n", 0, len(text.rstrip())) + 1
    keys = {json.dumps(path, ensure_ascii=False) for path in paths.values()}
    if any(text.count(key) != lines for key in keys):
        return None
    if any(sign in text for sign in ('"witness"', '"proved_depth"', "\\u006", "\\u007")):
        return None
    try:
        frame = pl.read_ndjson(text.encode(), schema=dict.fromkeys(paths.values(), pl.String))
    except pl.exceptions.PolarsError:
        return None
    if frame.height != lines or any(frame.null_count().row(0)):
        return None
    cells = pl.DataFrame({column: frame[path] for column, path in paths.items()})
    return Sheet(name, cells, np.arange(lines) + 1, frame.columns)


def _lines(name: str, text: str) -> Iterator[tuple[int, Any]]:
    problems: list[InputError] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip() and len(problems) < MOST_PROBLEMS:
            try:
                yield number, parse_json(line, f"{name}, row {number}")
            except InputError as error:
                problems.append(error)
    refuse(problems)


def _record(name: str, number: int, row: object) -> dict[str, Any]:
    """A row as a dictionary. The result of an audit or a proof gains columns that gates can use."""
    if not isinstance(row, dict):
        if not isinstance(row, BaseModel | Mapping):
            raise InputError(f"{name}, row {number} is not an object with named columns")
        row = row.model_dump(mode="json") if isinstance(row, BaseModel) else dict(row)
    if kind_of(row) not in _VERDICTS:
        return row
    word, every = follow(row, "witness.word"), row.get("proved_depth") == "all"
    derived = {"witness_length": len(word) if isinstance(word, list) else 0, "all_depths": every}
    return {**row, **derived, **({"proved_depth": LARGEST_INTEGER} if every else {})}
