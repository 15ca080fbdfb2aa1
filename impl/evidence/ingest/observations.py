"""A study's observations, from whatever holds them to tables of the frozen shape."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from neuralese.impl.evidence.gates.references import unknown
from neuralese.impl.evidence.gates.selection import listed, table_name
from neuralese.impl.evidence.ingest.cells import CellError, parse
from neuralese.impl.evidence.ingest.readers import Sheet, read
from neuralese.impl.evidence.shape import check_shape
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Contract, TableSpec
from neuralese.spec.errors import InputError
from neuralese.spec.terms import Stage


def ingest(contract: Contract, observations: Mapping[str, Any], stage: Stage) -> dict[str, Table]:
    """Every table of that stage, checked against the contract.

    A table's data is a file, a list of files, a data frame, a mapping of columns, rows that are
    mappings or results, or a mapping from each seed to one of these without its seed column.
    """
    specs = contract.tables_at(stage)
    for name in observations:
        if name not in specs:
            raise unknown(f"{stage} table", name, specs)
    if missing := [name for name in specs if name not in observations]:
        raise InputError(f"no observations were given for the table {', '.join(missing)}")
    return {name: _ingest(contract, name, observations[name]) for name in specs}


def _ingest(contract: Contract, name: str, data: Any) -> Table:
    spec = contract.tables[name]
    sheets = _sheets(data, spec, name)
    cells = pl.concat([sheet.cells.select(list(spec.columns)) for sheet in sheets])
    ends = np.cumsum([len(sheet.rows) for sheet in sheets])

    def place(row: int) -> str:
        index = int(np.searchsorted(ends, row, side="right"))
        return f"{sheets[index].name}, row {sheets[index].rows[row - ends[index]]}"

    if cells.is_empty():
        raise InputError(f"table {name}: {sheets[0].name} has no rows")
    table = {}
    for column, kind in spec.columns.items():
        try:
            table[column] = parse(cells[column], kind, _spellings(contract, name, column))
        except CellError as error:
            raise InputError(
                f"table {name}: {place(error.row)}, column {column!r}: {error}"
            ) from None
    try:
        check_shape(table, spec, contract, place)
    except InputError as error:
        raise InputError(f"table {name}: {error}") from None
    return table


def _sheets(data: Any, spec: TableSpec, name: str) -> list[Sheet]:
    columns = dict.fromkeys(spec.columns, True)
    if not (
        isinstance(data, Mapping) and data and all(isinstance(k, int | np.integer) for k in data)
    ):
        return [read(part, columns) for part in _parts(data)]
    seeds = [column for column, kind in spec.columns.items() if kind == "seed"]
    if len(seeds) != 1:
        raise InputError(f"table {name} was given seed by seed, so it needs one seed column")
    columns[seeds[0]] = False
    return [
        _for_seed(read(part, columns), seeds[0], int(seed))
        for seed, parts in data.items()
        for part in _parts(parts)
    ]


def _for_seed(sheet: Sheet, column: str, seed: int) -> Sheet:
    """Fill in the seed column. A sheet that has one already must agree."""
    if column in sheet.cells.columns:
        said = sheet.cells[column]
        other = said.str.strip_chars().cast(pl.Float64, strict=False).ne_missing(seed).arg_true()
        if len(other):
            raise InputError(
                f"{sheet.name}, row {sheet.rows[other[0]]}, column {column!r}: "
                f"it was given for seed {seed}, but says {said[other[0]]!r}"
            )
    cells = sheet.cells.with_columns(pl.lit(str(seed)).alias(column))
    return Sheet(f"{sheet.name} (seed {seed})", cells, sheet.rows)


def _parts(data: Any) -> list[Any]:
    several = isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
    return list(data) if several else [data]


def _spellings(contract: Contract, table: str, column: str) -> list[str]:
    kind = contract.tables[table].columns[column]
    if isinstance(kind, tuple):
        return [str(level) for level in kind]
    leaves = (leaf for gate in contract.gates for leaf in gate.leaves())
    filters = (leaf.where.get(column, ()) for leaf in leaves if table_name(leaf, contract) == table)
    return [str(value) for wanted in filters for value in listed(wanted)]
