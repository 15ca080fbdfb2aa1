"""A study's observations, from whatever holds them to tables of the frozen shape."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from neuralese.impl.evidence.design.outcomes import grouping_columns, outcome_columns
from neuralese.impl.evidence.design.pairing import pairing_problems
from neuralese.impl.evidence.design.seeds import copy_problems
from neuralese.impl.evidence.gates.references import unknown
from neuralese.impl.evidence.gates.selection import leaves_of, listed
from neuralese.impl.evidence.ingest.cells import Cells
from neuralese.impl.evidence.ingest.parts import Labels, labelled, parts_of
from neuralese.impl.evidence.ingest.readers import read
from neuralese.impl.evidence.ingest.sheets import Sheet
from neuralese.impl.evidence.problems import refuse
from neuralese.impl.evidence.shape import Place, dtype_of, row_problems, value_problems
from neuralese.impl.evidence.tables import Column, Table
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError, TooLargeError
from neuralese.spec.terms import Stage


def ingest(contract: Contract, observations: Mapping[str, Any], stage: Stage) -> dict[str, Table]:
    """Every table of that stage, checked against the contract. One error lists all the problems.

    A table's data is a file, a list of files, a data frame, a mapping of columns, rows that are
    mappings or results, or a mapping from each seed or level to one of these.
    """
    specs = contract.tables_at(stage)
    refuse(unknown(f"{stage} table", name, specs) for name in observations if name not in specs)
    tables: dict[str, Table] = {}
    problems = []
    if missing := [name for name in specs if name not in observations]:
        problems.append(f"no observations were given for the table {', '.join(missing)}")
    for name in filter(observations.__contains__, specs):
        found: list[str] = []
        table = _ingest(contract, name, observations[name], found.append)
        problems += (f"table {name}: {line}" for problem in found for line in problem.split("\n"))
        if not found:
            tables[name] = table
    refuse([*problems, *copy_problems(contract, tables), *pairing_problems(contract, tables)])
    return tables


def _ingest(contract: Contract, name: str, data: Any, report: Callable[[str], None]) -> Table:
    spec = contract.tables[name]
    sheets, whole = _sheets(contract, name, data, report)
    if not sheets:
        return {}
    ends = np.cumsum([len(sheet.rows) for sheet in sheets])

    def place(row: int) -> str:
        index = int(np.searchsorted(ends, row, side="right"))
        return f"{sheets[index].name}, row {sheets[index].rows[row - ends[index]]}"

    table: dict[str, Column] = {}
    for column in spec.columns:
        if all(column in sheet.cells.columns for sheet in sheets):
            cells = pl.concat(sheet.cells[column] for sheet in sheets)
            parsed, problems = _column(contract, name, column, cells, place)
            for problem in problems:
                report(problem)
            if len(parsed.codes) == len(cells):
                table[column] = parsed
    for column in outcome_columns(contract, name, table):
        table[column] = replace(table[column], is_outcome=True)
    for problem in row_problems(table, int(ends[-1]), spec, contract, place) if whole else ():
        report(problem)
    return table


def _column(
    contract: Contract, table: str, name: str, texts: pl.Series, place: Place
) -> tuple[Column, list[str]]:
    """The cells that can be read, and every problem with the column."""
    spec, kind = contract.tables[table], contract.tables[table].columns[name]
    cells = Cells(texts, lambda row: f"{place(row)}, column {name!r}")
    names_cases = name in spec.key or name in grouping_columns(contract, table)
    may_be_empty = not names_cases and (kind == "text" or dtype_of(kind).kind == "f")
    column = cells.parse(kind, _spellings(contract, table, name), may_be_empty=may_be_empty)
    good = np.flatnonzero(cells.good)
    wrong = value_problems(name, column, spec, contract, lambda row: place(int(good[row])))
    return column, [*cells.problems, *wrong]


def _sheets(
    contract: Contract, name: str, data: Any, report: Callable[[str], None]
) -> tuple[list[Sheet], bool]:
    """The parts that can be read, and whether those are all."""
    spec = contract.tables[name]
    paths = {column: column for column in spec.columns} | (spec.paths or {})
    try:
        parts = list(parts_of(data, spec, contract))
    except InputError as error:
        report(str(error))
        return [], False
    sheets = []
    for problem in _files_given_twice(parts):
        report(problem)
    for part, labels in parts:
        try:
            sheets.append(sheet := labelled(read(part, paths), labels))
        except TooLargeError:
            raise
        except InputError as error:
            report(str(error))
            continue
        if lacking := [repr(paths[c]) for c in paths if c not in sheet.cells.columns]:
            seen = ", ".join(repr(cell)[:40] for cell in sheet.header[:30])
            report(f"{sheet.name} has no column {' or '.join(lacking)}; it has {seen or 'none'}")
    if sheets and not any(len(sheet.rows) for sheet in sheets):
        report(f"{sheets[0].name} has no rows")
        return [], False
    return sheets, len(sheets) == len(parts)


def _files_given_twice(parts: list[tuple[Any, Labels]]) -> Iterator[str]:
    given: dict[str, Labels] = {}
    for part, labels in parts:
        if isinstance(part, str | os.PathLike):
            first = given.setdefault(os.path.realpath(part), labels)
            if differing := [c for c in labels if first.get(c, labels[c]) != labels[c]]:
                values = f"{first[differing[0]]} and {labels[differing[0]]}"
                yield f"{os.fspath(part)} is given for both {differing[0]} {values}"


def _spellings(contract: Contract, table: str, column: str) -> list[str]:
    kind = contract.tables[table].columns[column]
    if isinstance(kind, tuple):
        return [str(level) for level in kind]
    leaves = list(leaves_of(contract, table))
    classes = (leaf.positive for leaf in leaves if column in (leaf.truth, leaf.operand))
    filters = (value for leaf in leaves for value in listed(leaf.where.get(column, ())))
    return [str(value) for value in (*filters, *classes) if value is not None]
