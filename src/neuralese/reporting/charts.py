"""Line charts and heat maps as plain geometry, for the templates to draw."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

WIDTH, HEIGHT = 360, 230
LEFT, RIGHT, TOP, BOTTOM = 48, 344, 12, 188

MOST_CURVES = 6
"""How many curves the page can tell apart by dash and marker, without colour."""

_MOST_POINTS = 600
_MOST_MARKERS = 48
_TICK_GAP = 34
_LARGEST = 1e300
_SHADES = 4
_MOST_HEAT_SIDE = 33

Point = tuple[float, float]
Scale = Literal["rates", "amounts", "margins"]


@dataclass(frozen=True)
class Curve:
    label: str
    points: list[Point]
    """In the picture's coordinates."""

    @property
    def markers(self) -> list[Point]:
        return self.points if len(self.points) <= _MOST_MARKERS else self.points[-1:]


@dataclass(frozen=True)
class LineChart:
    title: str
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    curves: list[Curve]
    zero: float | None
    """The height of zero, where values below it are wrong decisions."""
    dropped: int
    """How many values were not finite."""


@dataclass(frozen=True)
class HeatCell:
    errors: int
    shade: int
    """0 without errors, else from 1 up, by their logarithm."""


@dataclass(frozen=True)
class HeatMap:
    title: str
    horizons: list[int]
    rows: list[tuple[int, list[HeatCell | None]]]
    thinned: bool
    """Whether each cell adds up a block of neighbours, and is named after the last."""
    errors: int


def line_chart(
    title: str,
    series: Mapping[str, Sequence[Point]],
    x_label: str,
    y_label: str,
    kind: Scale = "rates",
) -> LineChart:
    """Rates are plotted from 0 to 1, and the others on a range that holds 0. Each x is whole."""
    finite = {
        name: [(x, max(-_LARGEST, min(_LARGEST, y))) for x, y in points if math.isfinite(y)]
        for name, points in series.items()
    }
    xs = sorted({x for points in series.values() for x, _ in points})
    ys = [y for points in finite.values() for _, y in points]
    levels = (
        [0, 0.25, 0.5, 0.75, 1] if kind == "rates" else _round_steps(min([0, *ys]), max([0, *ys]))
    )
    logarithmic = xs[0] >= 0 and xs[-1] - xs[0] > 4 * len(xs)
    across = _scale(xs[0], xs[-1], LEFT + 8, RIGHT, _log if logarithmic else float)
    up = _scale(levels[0], levels[-1], BOTTOM, TOP, float)
    steps = xs if len(xs) <= 12 or logarithmic else _round_steps(xs[0], xs[-1])
    return LineChart(
        title=title,
        x_label=f"{x_label} (log scale)" if logarithmic else x_label,
        y_label=y_label,
        x_ticks=_spaced([(across(x), f"{x:,.0f}") for x in steps if xs[0] <= x <= xs[-1]]),
        y_ticks=[(up(y), f"{y:.3g}") for y in levels],
        curves=[
            Curve(name, [(across(x), up(y)) for x, y in _thinned(points)])
            for name, points in finite.items()
        ],
        zero=up(0) if kind == "margins" else None,
        dropped=sum(map(len, series.values())) - len(ys),
    )


def heat_map(title: str, errors: Mapping[tuple[int, int], int]) -> HeatMap:
    """`errors` is keyed by history and horizon."""
    axes = [sorted(set(axis)) for axis in zip(*errors, strict=True)]
    histories, horizons = (axis[:: -math.ceil(len(axis) / _MOST_HEAT_SIDE)][::-1] for axis in axes)
    blocks: Counter[tuple[int, int]] = Counter()
    for (row, column), count in errors.items():
        block = histories[bisect_left(histories, row)], horizons[bisect_left(horizons, column)]
        blocks[block] += count
    worst = math.log(max(2, *blocks.values()))
    cells = {
        place: HeatCell(
            count, 1 + round((_SHADES - 1) * math.log(count) / worst) if count > 0 else 0
        )
        for place, count in blocks.items()
    }
    rows = [(row, [cells.get((row, column)) for column in horizons]) for row in histories]
    return HeatMap(title, horizons, rows, [histories, horizons] != axes, blocks.total())


def _log(value: float) -> float:
    return math.log2(max(value, 0.5))


def _scale(
    low: float, high: float, start: float, end: float, warp: Callable[[float], float]
) -> Callable[[float], float]:
    span = warp(high) - warp(low)
    return lambda value: round(
        start + (end - start) * ((warp(value) - warp(low)) / span if span else 0.5), 1
    )


def _round_steps(low: float, high: float) -> list[float]:
    """About five round values that enclose the range."""
    rough = max(high / 5 - low / 5, 1e-300) if high > low else 1
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _spaced(ticks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """The ticks whose labels do not collide, the last one always among them."""
    kept: list[tuple[float, str]] = []
    for tick in reversed(ticks):
        if not kept or kept[-1][0] - tick[0] >= max(_TICK_GAP, 8 * len(kept[-1][1])):
            kept.append(tick)
    return kept[::-1]


def _thinned(points: Sequence[Point]) -> list[Point]:
    """Few enough points to draw, keeping both ends and the extremes of every stretch."""
    if len(points) <= _MOST_POINTS:
        return list(points)
    size = math.ceil(2 * len(points) / _MOST_POINTS)
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    extremes = {pick(part, key=lambda p: p[1]) for part in stretches for pick in (min, max)}
    return sorted({points[0], points[-1], *extremes})
