"""Cells of text as typed values. Nothing is guessed: a doubtful cell is an error."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from neuralese.impl.evidence.shape import dtype_of
from neuralese.impl.evidence.tables import Column
from neuralese.spec.contract import ColumnType

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "0,0"), False
)
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class CellError(Exception):
    """The cell at `row` cannot be read."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def parse(cells: pl.Series, kind: ColumnType, spellings: Sequence[str]) -> Column:
    """`spellings` are the texts that the contract uses for this column."""
    cells = cells.str.strip_chars().fill_null("")
    if (empty := cells == "").any():
        raise CellError(int(empty.arg_true()[0]), "the cell is empty")
    match dtype_of(kind).kind:
        case "O":
            respelt = _respell(cells, spellings)
            if kind == "text" and respelt.n_unique() < cells.n_unique():
                _refuse_any(respelt != cells, cells, "differs from another value in case alone")
            cells = respelt
            levels = np.array(cells.unique().sort().to_list(), dtype=object)
            return Column(levels, cells.rank("dense").to_numpy().astype(np.intp) - 1)
        case "b":
            values = cells.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
            expected = "true or false, 1 or 0"
        case "i":
            _refuse_any(cells.str.contains(_THOUSANDS), cells, "may have a thousands separator")
            values = cells.str.replace(r"[.,]0*$", "").cast(pl.Int64, strict=False)
            expected = "a whole number"
        case _:
            values, expected = _numbers(cells, kind), "a number"
    _refuse_any(values.is_null(), cells, f"is not {expected}")
    return Column.of(values.to_numpy())


def _numbers(cells: pl.Series, kind: ColumnType) -> pl.Series:
    commas = cells.str.contains(",", literal=True)
    if commas.any():
        _refuse_any(
            cells.str.contains(".", literal=True), cells, "has a point, among decimal commas"
        )
        if kind != "fraction" and cells.filter(commas).str.contains(_THOUSANDS).all():
            _refuse_any(commas, cells, "may have a decimal comma or a thousands separator")
    text = cells.str.replace_many([",", "−"], [".", "-"]).str.replace(r"\s*%$", "e-2")
    return text.cast(pl.Float64, strict=False)


def _respell(cells: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Give the contract's spelling to a text that differs from it in case alone."""
    by_case: dict[str, set[str]] = {}
    for spelling in spellings:
        by_case.setdefault(spelling.lower(), set()).add(spelling)
    known = {lower: min(same) for lower, same in by_case.items() if len(same) == 1}
    if not known:
        return cells
    return cells.str.to_lowercase().replace_strict(known, default=cells, return_dtype=pl.String)


def _refuse_any(wrong: pl.Series, cells: pl.Series, problem: str) -> None:
    if wrong.any():
        row = int(wrong.arg_true()[0])
        raise CellError(row, f"{cells[row][:60]!r} {problem}")
