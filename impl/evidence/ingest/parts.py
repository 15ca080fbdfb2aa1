"""A table that is given in parts: several files, or one part for each seed or arm."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from neuralese.impl.evidence.ingest.sheets import Sheet, plain
from neuralese.impl.evidence.shape import levels_of
from neuralese.spec.contract import Contract, TableSpec
from neuralese.spec.errors import InputError

Labels = dict[str, str]
"""The value that some columns have in every row of a part."""


def parts_of(data: Any, spec: TableSpec, contract: Contract) -> Iterator[tuple[Any, Labels]]:
    if not _is_labelled(data, spec, contract):
        several = isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
        yield from ((part, {}) for part in (data if several else [data]))
        return
    for key, inner in data.items():
        for part, labels in parts_of(inner, spec, contract):
            for label in key if isinstance(key, tuple) else (key,):
                column, value = _resolve(label, spec, contract)
                if labels.setdefault(column, value) != value:
                    raise InputError(f"one part is given for two values of {column!r}")
            yield part, labels


def labelled(sheet: Sheet, labels: Labels) -> Sheet:
    """Fill in the labels' columns. A sheet that has one already must agree."""
    for column, value in labels.items():
        if column in sheet.cells.columns:
            said = sheet.cells[column]
            spelt = said.str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)\.0*$", "${1}")
            if len(other := spelt.ne_missing(value.lower()).arg_true()):
                raise InputError(
                    f"{sheet.name}, row {sheet.rows[other[0]]}, column {column!r}: "
                    f"it was given for {column} {value}, but says {said[other[0]]!r}"
                )
    if not labels:
        return sheet
    filled = {c: pl.repeat(v, len(sheet.rows), eager=True) for c, v in labels.items()}
    name = f"{sheet.name} ({', '.join(f'{column} {value}' for column, value in labels.items())})"
    return replace(sheet, name=name, cells=pl.DataFrame(sheet.cells.to_dict() | filled))


def _is_labelled(data: Any, spec: TableSpec, contract: Contract) -> bool:
    """Whether a mapping's keys are seeds or levels, and not the names of columns."""
    if not isinstance(data, Mapping) or not data:
        return False
    paths = {*spec.columns, *(spec.paths or {}).values()}
    names = {plain(name) for path in paths for name in (path, path.partition(".")[0])}
    if any(isinstance(key, str) and plain(key) in names for key in data):
        return False
    return any(isinstance(key, tuple | Integral) or _fits(key, spec, contract) for key in data)


def _fits(label: object, spec: TableSpec, contract: Contract) -> dict[str, str]:
    """The columns that a label such as `7`, `full` or `mode:full` could be a value of."""
    column, colon, value = str(label).partition(":")
    if colon and column in spec.columns:
        return {column: value}
    found = {
        name: str(level)
        for name, kind in spec.columns.items()
        for level in levels_of(kind, contract) or ()
        if str(level) == str(label)
    }
    return {name: level for name, level in found.items() if spec.columns[name] == "seed"} or found


def _resolve(label: object, spec: TableSpec, contract: Contract) -> tuple[str, str]:
    found = _fits(label, spec, contract)
    if len(found) > 1:
        named = " or ".join(f"{column}:{label}" for column in found)
        raise InputError(f"the label {label!r} fits several columns; write {named}")
    if not found:
        raise InputError(
            f"the label {label!r} is neither a seed of its seed column nor a listed level; "
            "for another column, write COLUMN:VALUE"
        )
    return next(iter(found.items()))
