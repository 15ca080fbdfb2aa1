"""CSV and TSV files."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from neuralese.impl.evidence.ingest.sheets import Paths, Sheet, locate, plain
from neuralese.impl.evidence.problems import refuse
from neuralese.impl.evidence.shape import some_rows
from neuralese.spec.errors import InputError

_HEADER_WITHIN = 100
_SEPARATORS = ",\t;|"
_QUOTED = r'^ *"((?:[^"]|"")*)" *$'
_BATCH = 50_000


def read_delimited(name: str, text: str, paths: Paths) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    line, separator, header = _header(text, paths)
    places = {c: i for c, (i, rest) in locate(header, paths, name).items() if not rest}
    body = "".join(text.split("\n", line + 1)[line + 1 :])
    rows = _split_lines(body, separator, len(header))
    if rows is None:
        rows = _split_quoted(name, body, separator, len(header), line + 2)
    filled = (rows.list.join("").str.strip_chars() != "").to_numpy()
    rows, numbers = rows.filter(filled), np.flatnonzero(filled) + line + 2
    widths = rows.list.len().to_numpy()
    refuse(
        some_rows(
            widths > len(header),
            lambda row: (
                f"{name}, row {numbers[row]} has {widths[row]} cells, and the header {len(header)}"
            ),
        )
    )
    cells = {column: rows.list.get(i, null_on_oob=True) for column, i in places.items()}
    return Sheet(name, pl.DataFrame(cells), numbers, header)


def _header(text: str, paths: Paths) -> tuple[int, str, list[str]]:
    """The line and the separator that give the most of the wanted columns."""
    top = text[: 2**20].split("\n")[:_HEADER_WITHIN]
    wanted = {plain(path) for path in paths.values()}
    candidates = [
        (
            number,
            separator,
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), []),
        )
        for number, line in enumerate(top)
        for separator in _SEPARATORS
    ]
    return max(candidates, key=lambda c: (len(wanted & set(map(plain, c[2]))), -c[0], len(c[2])))


def _split_lines(body: str, separator: str, width: int) -> pl.Series | None:
    """Where every line is a whole row, a quote can hide no separator, and a stray one is text."""
    lines = pl.Series([body]).str.split("\n").explode()
    rows = lines.str.split(separator)
    if '"' not in body:
        return rows
    if not ((rows.list.len() == width) | (lines.str.strip_chars() == "")).all():
        return None
    cell = pl.element()
    inside = cell.str.extract(_QUOTED).str.replace_all('""', '"', literal=True)
    return rows.list.eval(inside.fill_null(cell))


def _split_quoted(name: str, body: str, separator: str, width: int, first: int) -> pl.Series:
    rows = _quoted_rows(name, body, separator, width, first)
    batches = iter(lambda: list(islice(rows, _BATCH)), [])
    return pl.concat(pl.Series(batch, dtype=pl.List(pl.String)) for batch in batches)


def _quoted_rows(
    name: str, body: str, separator: str, width: int, first: int
) -> Iterator[list[str]]:
    lines, start = io.StringIO(body).readlines(), 0
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    number = first
    try:
        for row in reader:
            spanned = lines[start : reader.line_num]
            if len(spanned) > 1 and _look_like_rows(spanned, separator, width):
                raise csv.Error(f"it runs over {len(spanned)} lines that look like rows")
            yield row or [""]
            start, number = reader.line_num, number + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number} has a stray quote ({error}). "
            'Put the cell in quotes and double those inside it, as in "say ""no"""'
        ) from error


def _look_like_rows(lines: list[str], separator: str, width: int) -> bool:
    return all(line.count(separator) >= width - 1 for line in lines if line.strip())
