"""The pictures that a study's tables allow, found from the names and types of their columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from neuralese.impl.evidence.gates.selection import is_design
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.tables import Table, group_codes, row_count
from neuralese.reporting.charts import MOST_CURVES, HeatMap, LineChart, Point, heat_map, line_chart
from neuralese.spec.contract import TableSpec

MOST_PICTURES = 12
_DEPTH_NAMES = ("depth", "length", "prefix", "repeats", "tokens")
_ARM_NAMES = ("arm", "model", "mode", "method")
_MOST_LEVELS = 16


@dataclass(frozen=True)
class Plotted:
    """The pictures of one table."""

    caption: str
    curves: list[LineChart]
    maps: list[HeatMap]
    more: bool
    """Whether further pictures were left out."""


def plots(judged: Judged) -> Iterator[Plotted]:
    """The pictures of each table that has any, with those of positive controls last."""
    specs = judged.contract.tables
    for name in sorted(judged.tables, key=lambda name: specs[name].stage == "calibration"):
        table, spec = judged.tables[name], specs[name]
        curves = list(islice(_depth_curves(table, spec), MOST_PICTURES + 1))
        maps = list(islice(_heat_maps(table, spec), MOST_PICTURES + 1))
        if curves or maps:
            more = max(len(curves), len(maps)) > MOST_PICTURES
            yield Plotted(spec.says or name, curves[:MOST_PICTURES], maps[:MOST_PICTURES], more)


def _depth_curves(table: Table, spec: TableSpec) -> Iterator[LineChart]:
    """The mean of each rate by depth: a curve per level of one factor, a chart per the rest."""
    depth = _whole_column(table, *_DEPTH_NAMES)
    if depth is None or len(table[depth].levels) < 2:
        return
    factors = _factors(table, spec, depth)
    drawable = [name for name in factors if len(table[name].levels) <= MOST_CURVES]
    lines = sorted(drawable, key=lambda name: name.lower() not in _ARM_NAMES)[:1]
    facets = [name for name in factors if name not in lines]
    labels = [_label(lines, [level]) for level in table[lines[0]].levels] if lines else [""]
    for rate in _rates(table, spec):
        charts: dict[str, dict[str, list[Point]]] = {}
        for key, total, rows in _totals(table, [*facets, *lines, depth], rate):
            title, label = _label(facets, key[: len(facets)]), _label(lines, key[len(facets) : -1])
            curves = charts.setdefault(title, {label: [] for label in labels})
            curves[label].append((key[-1], total / rows))
        for title, curves in charts.items():
            yield line_chart(f"{rate}: {title}" if title else rate, curves, depth, f"mean {rate}")


def _rates(table: Table, spec: TableSpec) -> list[str]:
    """The measured shares that vary or, if none does, the first."""
    rates = [
        name
        for name, kind in spec.columns.items()
        if kind in ("fraction", "boolean") and not is_design(name, spec)
    ]
    return [name for name in rates if len(table[name].levels) > 1] or rates[:1]


def _heat_maps(table: Table, spec: TableSpec) -> Iterator[HeatMap]:
    history, horizon, errors = (_whole_column(table, n) for n in ("history", "horizon", "errors"))
    if history is None or horizon is None or errors is None:
        return
    if len(table[history].levels) == len(table[horizon].levels) == 1:
        return
    factors = _factors(table, spec, history, horizon)
    maps: dict[str, dict[tuple[int, int], int]] = defaultdict(dict)
    for key, total, _ in _totals(table, [*factors, history, horizon], errors):
        maps[_label(factors, key[:-2])][key[-2], key[-1]] = int(total)
    for title, cells in maps.items():
        yield heat_map(title, cells)


def _whole_column(table: Table, *names: str) -> str | None:
    whole = {name.lower(): name for name in table if table[name].levels.dtype == np.int64}
    return next((whole[name] for name in names if name in whole), None)


def _factors(table: Table, spec: TableSpec, *axes: str) -> list[str]:
    """The columns that name conditions. Seeds and items are pooled."""
    return [
        name
        for name in spec.key or spec.columns
        if (spec.columns[name] == "text" or isinstance(spec.columns[name], tuple))
        and name not in ("seed", *axes)
        and 1 < len(table[name].levels) <= _MOST_LEVELS
    ]


def _totals(table: Table, by: list[str], column: str) -> Iterator[tuple[list[Any], float, int]]:
    """Each group's key, its sum of `column` and its number of rows, in the order of the keys."""
    codes = group_codes([table[name] for name in by], row_count(table))
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    keys = zip(*(table[name].take(firsts).values.tolist() for name in by), strict=True)
    sums = np.bincount(groups, weights=table[column].values).tolist()
    return zip(map(list, keys), sums, np.bincount(groups).tolist(), strict=True)


def _label(names: Sequence[str], values: Sequence[object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
