"""Cells of text as typed values. Nothing is guessed: a doubtful cell is an error."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from neuralese.impl.evidence.shape import Place, dtype_of, some_rows
from neuralese.impl.evidence.tables import Column
from neuralese.spec.contract import ColumnType

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "0,0"), False
)
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_NOT_A_NUMBER = ["", "NA", "<NA>"]
"""How pandas and R write NaN."""


class Cells:
    """One column's cells, and what is wrong with them."""

    def __init__(self, cells: pl.Series, place: Place) -> None:
        self.place = place
        self.problems: list[str] = []
        self.good = np.ones(len(cells), dtype=bool)
        self.cells = cells.str.strip_chars().fill_null("")
        self._refuse(cells.is_null(), "the cell is missing", quote=False)

    def parse(self, kind: ColumnType, spellings: Sequence[str], *, may_be_empty: bool) -> Column:
        """The good cells. `spellings` are the texts that the contract uses for this column."""
        cells, family = self.cells, dtype_of(kind).kind
        if not may_be_empty:
            self._refuse(cells == "", "the cell is empty", quote=False)
        match family:
            case "O":
                cells = cells.str.normalize("NFC")
                respelt = _respell(cells, spellings)
                if kind == "text" and respelt.n_unique() < cells.n_unique():
                    self._refuse(respelt != cells, "differs from another value in case alone")
                cells = respelt.filter(self.good)
                levels = np.array(cells.unique().sort().to_list(), dtype=object)
                return Column(levels, cells.rank("dense").to_numpy().astype(np.intp) - 1)
            case "b":
                values = cells.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
                expected = "true or false, 1 or 0"
            case "i":
                self._refuse(cells.str.contains(_THOUSANDS), "may have a thousands separator")
                values = cells.str.replace(r"[.,]0*$", "").cast(pl.Int64, strict=False)
                expected = "a whole number"
            case "f":
                values, expected = self._numbers(kind), "a number"
            case _:
                raise AssertionError(family)
        self._refuse(values.is_null(), f"is not {expected}")
        return Column.of(values.filter(self.good).to_numpy())

    def _numbers(self, kind: ColumnType) -> pl.Series:
        cells = self.cells
        commas = cells.str.contains(",", literal=True)
        if commas.any():
            self._refuse(cells.str.contains(".", literal=True), "has a point, among decimal commas")
            if kind != "fraction" and cells.filter(commas).str.contains(_THOUSANDS).all():
                self._refuse(commas, "may have a decimal comma or a thousands separator")
        text = cells.str.replace_many([",", "−"], [".", "-"]).str.replace(r"\s*%$", "e-2")
        return text.replace(_NOT_A_NUMBER, "NaN").cast(pl.Float64, strict=False)

    def _refuse(self, wrong: pl.Series, problem: str, *, quote: bool = True) -> None:
        def worded(row: int) -> str:
            cell = f"{self.cells[row][:60]!r} " if quote else ""
            return f"{self.place(row)}: {cell}{problem}"

        if wrong.any():
            rows = wrong.to_numpy() & self.good
            self.problems += some_rows(rows, worded)
            self.good &= ~rows


def _respell(cells: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Give the contract's spelling to a text that differs from it in case alone."""
    by_case: dict[str, set[str]] = {}
    for spelling in spellings:
        by_case.setdefault(unicodedata.normalize("NFC", spelling).lower(), set()).add(spelling)
    known = {lower: min(same) for lower, same in by_case.items() if len(same) == 1}
    if not known:
        return cells
    return cells.str.to_lowercase().replace_strict(known, default=cells, return_dtype=pl.String)
