"""Any result as flat rows: for tables on a page, and for data frames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neuralese.spec.base import Result
from neuralese.spec.errors import InputError
from neuralese.spec.words import word_text

if TYPE_CHECKING:
    import polars

Row = dict[str, Any]

_MOST_ROWS, _MOST_COLUMNS, _MOST_ITEMS, _LONGEST_TEXT = 200, 40, 24, 600
_WORDS = ("word", "history", "suffix")
_LEADING = (
    "name",
    "verdict",
    "proved_depth",
    "errors",
    "witness_length",
    "witness",
    "expected",
    "given",
)
_MAIN_TABLES = {
    "audit": "cells",
    "compare": "rows",
    "depth": "depths",
    "hunt": "claims",
    "kernel": "horizons",
    "loops": "loops.rows",
    "replay": "studies.gates",
    "study": "gates",
    "study-run": "study.gates",
    "trajectories": "runs",
    "transport": "arms",
    "verify": "claims",
}
"""A result of any other kind is one row."""


@dataclass(frozen=True)
class Listing:
    """A table whose first column names its rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def listing(title: str, rows: Sequence[Mapping[str, Any]], total: int | None = None) -> Listing:
    """`total` is the number of rows, where only the first are given."""
    header = list(dict.fromkeys(name for row in rows[:_MOST_ROWS] for name in row))
    cuts = (("rows", total or len(rows), _MOST_ROWS), ("columns", len(header), _MOST_COLUMNS))
    note = " ".join(f"The first {most} of {n:,} {what}." for what, n, most in cuts if n > most)
    header = header[:_MOST_COLUMNS]
    cells = [[cell(name, row.get(name)) for name in header] for row in rows[:_MOST_ROWS]]
    return Listing(title, header, cells, note)


def cell(name: str, value: object) -> str:
    """A value in brief. Whatever is left out is counted."""
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return str(value) if "seed" in name or abs(value) < 10_000 else f"{value:,}"
        case float():
            return f"{value:.4g}"
        case list() | tuple() if name.rpartition(".")[2] in _WORDS:
            return word_text(value)
        case list() | tuple():
            more = [f"… ({len(value):,} in all)"] * (len(value) > _MOST_ITEMS)
            shown = ", ".join([*(cell(name + "[]", item) for item in value[:_MOST_ITEMS]), *more])
            return f"[{shown}]" if name.endswith("[]") else shown or "none"
        case _:
            text = str(value)
            rest = f"… ({len(text):,} characters)" * (len(text) > _LONGEST_TEXT)
            return text[:_LONGEST_TEXT] + rest


def fields_of(result: Result) -> tuple[dict[str, str], list[Listing]]:
    """Every field, whatever the kind: the single values, and the tables."""
    values, tables = flatten(result.model_dump(mode="json", warnings=False))
    facts = {name: cell(name, value) for name, value in values.items() if name != "kind"}
    return facts, [listing(name, rows) for name, rows in tables.items()]


def rows_of(result: Result, table: str | None = None) -> list[Row]:
    document = result.model_dump(mode="json", warnings=False)
    values, tables = flatten(document)
    name = table or _MAIN_TABLES.get(document.get("kind", ""))
    if name is None:
        return [values]
    if table and table not in tables and values.get(table) != []:
        raise InputError(
            f"the result has no table {table!r}; it has: {', '.join(tables) or 'none'}"
        )
    return tables.get(name, [])


def telling_columns(rows: list[Row]) -> list[Row]:
    """The same rows with the leading columns, and then only those in which the results differ."""
    names = dict.fromkeys(name for row in rows for name in row)
    shown = [name for name in _LEADING if any(row.get(name) is not None for row in rows)]
    shown += [n for n in names if n not in _LEADING and len({row.get(n) for row in rows}) > 1]
    return [{name: row.get(name) for name in shown} for row in rows]


def frame_of(rows: list[Row]) -> "polars.DataFrame":
    """A column that mixes numbers and text, as `proved_depth` can, becomes text."""
    import polars as pl

    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        if any(type(value) is int and abs(value) >= 2**63 for value in values):
            values = [value and str(value) for value in values]
        columns[name] = pl.Series(values, strict=False)
    return pl.DataFrame(columns)


def flatten(document: Mapping[str, Any]) -> tuple[Row, dict[str, list[Row]]]:
    """Nested names are joined by dots. A row of an inner table starts by naming its outer row."""
    values: Row = {}
    tables: dict[str, list[Row]] = {}
    for name, value in _leaves(document, ""):
        if not (isinstance(value, list) and value and all(isinstance(v, dict) for v in value)):
            values[name] = value
            continue
        for item in value:
            row, inner = flatten(item)
            tables.setdefault(name, []).append(row)
            outer = {f"{name}.{key}": row[key] for key in list(row)[:1]}
            for key, rows in inner.items():
                tables.setdefault(f"{name}.{key}", []).extend(outer | each for each in rows)
    return values, tables


def _leaves(document: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in document.items():
        if name == "arms" and isinstance(value, dict):
            yield prefix + name, [{"arm": arm, **fields} for arm, fields in value.items()]
        elif isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
