"""A paper's tables with measured values beside its figures. Nothing here decides a gate."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from neuralese.impl.evidence.gates.quantities import evaluate
from neuralese.impl.evidence.gates.references import check_leaf, unknown
from neuralese.impl.evidence.gates.selection import MissingRowsError, NonFiniteError, table_name
from neuralese.impl.evidence.judging import Judged
from neuralese.spec.contract import TableSpec
from neuralese.spec.counterparts import Counterpart
from neuralese.spec.errors import InputError

TOLERANCE = 0.05
"""Figures differ when further apart than this, or than this share of one above 1."""

Key = tuple[str, ...]


@dataclass(frozen=True)
class Figure:
    reported: str
    measured: str | None
    differs: bool


@dataclass(frozen=True)
class Compared:
    caption: str
    key: Key
    columns: dict[str, bool]
    """Each column of figures, and whether measured values stand beside it."""
    rows: list[tuple[Key, list[Figure]]]

    @property
    def pairs(self) -> int:
        return sum(figure.measured is not None for _, figures in self.rows for figure in figures)

    @property
    def differences(self) -> int:
        return sum(figure.differs for _, figures in self.rows for figure in figures)


def compare(
    reported: Judged, measured: Judged | None, counterparts: Mapping[str, Sequence[Counterpart]]
) -> Iterator[Compared]:
    contract = reported.contract
    if strays := counterparts.keys() - reported.tables.keys():
        raise unknown("reported table", min(strays), reported.tables)
    for name in reported.tables:
        spec = contract.tables[name]
        ours = _measure(spec, counterparts.get(name, ()), measured) if measured else {}
        columns = {str(column): column in ours for column in spec.figures[0]}
        columns = {column: beside for column, beside in columns.items() if column not in spec.key}
        rows = []
        for cells in spec.figures[1:]:
            row = dict(zip(spec.figures[0], map(str, cells), strict=True))
            key = tuple(row[column] for column in spec.key)
            figures = [
                _figure(row[column], ours.get(column, {}).get(_plain(key)), spec.columns[column])
                for column in columns
            ]
            rows.append((key, figures))
        yield Compared(spec.says or name, spec.key, columns, rows)


def _measure(
    spec: TableSpec, counterparts: Sequence[Counterpart], measured: Judged
) -> dict[str, dict[Key, float]]:
    """Our value for each column and key. A table that was never recorded gives none."""
    found: dict[str, dict[Key, float]] = {}
    for counterpart in counterparts:
        if counterpart.column not in spec.columns:
            raise unknown("reported column", counterpart.column, spec.columns)
        value, leaves = counterpart.value, list(counterpart.value.leaves())
        if len(counterpart.row) + len(value.groups) != len(spec.key):
            raise InputError(f"row and by must together give the key {list(spec.key)}")
        for leaf in leaves:
            check_leaf(leaf, measured.contract)
        if all(table_name(leaf, measured.contract) in measured.tables for leaf in leaves):
            found.setdefault(counterpart.column, {}).update(_groups(counterpart, measured))
    return found


def _groups(counterpart: Counterpart, measured: Judged) -> Iterator[tuple[Key, float]]:
    """Nothing where the rows give no value, such as the earliest failure when none fails."""
    try:
        series = evaluate(counterpart.value, measured.contract, measured.tables)
    except (MissingRowsError, NonFiniteError):
        return
    keys = [series.keys[name].values for name in counterpart.value.by]
    for value, *group in zip(series.values, *keys, strict=True):
        yield _plain([*counterpart.row, *group]), float(value)


def _plain(key: Sequence[object]) -> Key:
    """A key in which `Mixed cycle` and `mixed_cycle` are one."""
    return tuple(re.sub(r"(?<=\w)[ _-]", " ", str(part).casefold()) for part in key)


def _figure(printed: str, ours: float | None, kind: object) -> Figure:
    if ours is None:
        return Figure(printed, None, differs=False)
    counted = kind in ("count", "integer")
    shown = f"{ours:.4f}" if ours == 0 or 0.001 <= abs(ours) < 1000 else f"{ours:.3g}"
    if ours.is_integer() and (counted or printed.isdigit()):
        shown = f"{ours:.0f}"
    try:
        theirs = float(printed.removeprefix("≈"))
    except ValueError:
        return Figure(printed, shown, differs=False)
    allowed = 0 if counted else TOLERANCE * max(1, abs(theirs))
    return Figure(printed, shown, differs=abs(ours - theirs) > allowed)
