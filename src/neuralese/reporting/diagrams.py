"""A machine as plain geometry, for the templates to draw."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.reporting.fields import Listing, listing

RADIUS = 21
MOST_STATES, MOST_ARROWS = 32, 100

_SPACING, _PADDING, _BEND, _LOOP = 125, 80, 15, 46
_LONGEST_LABEL = 12
_LISTED_STATES = 200

Places = NDArray[np.complex128]


@dataclass(frozen=True)
class Circle:
    at: complex
    name: str
    shows: str
    """Its class."""
    style: int | None


@dataclass(frozen=True)
class Arrow:
    path: str
    head: str
    label: str
    at: complex
    """Where the label is."""


@dataclass(frozen=True)
class Diagram:
    width: int
    height: int
    nodes: list[Circle]
    arrows: list[Arrow]


def diagram(machine: Mapping[str, Any], classes: Sequence[str]) -> Diagram | None:
    """`machine` is a JSON task. None if it is too large to be read as a picture."""
    shown, starts = machine["observations"], machine["starts"]
    if len(shown) > MOST_STATES:
        return None
    edges: dict[tuple[int, int], list[str]] = {}
    for letter, targets in zip(machine["alphabet"], machine["transitions"], strict=True):
        for state, target in enumerate(targets):
            if target is not None and target >= 0:
                edges.setdefault((state, target), []).append(letter)
    if len(edges) > MOST_ARROWS:
        return None
    places = _layout(len(shown), list(edges)).tolist()
    taken: list[list[complex]] = [[] for _ in places]
    arrows = []
    for (state, target), letters in edges.items():
        if state != target:
            arrows.append(_link(places, state, target, _label(letters)))
            taken[state].append(places[target] - places[state])
            taken[target].append(places[state] - places[target])
    for state in range(len(places)):
        if letters := edges.get((state, state), []):
            arrows.append(_loop(places[state], _free(taken[state]), _label(letters)))
        if state in starts:
            way = _free(taken[state])
            tail, tip = (places[state] + way * reach for reach in (RADIUS + 24, RADIUS + 1))
            arrows.append(Arrow(f"M{_xy(tail)}L{_xy(tip)}", _head(tip, -way), "", tail))
    nodes = [
        Circle(
            at,
            str(state),
            _cut(_class(classes, index), 7),
            index % 6 if _class(classes, index) else None,
        )
        for state, (at, index) in enumerate(zip(places, shown, strict=True))
    ]
    width, height = (
        max(side) + _PADDING for side in zip(*((p.real, p.imag) for p in places), strict=True)
    )
    return Diagram(round(width), round(height), nodes, arrows)


def transitions(
    machine: Mapping[str, Any], classes: Sequence[str], drawn: Diagram | None
) -> Listing:
    starts, shown = set(machine["starts"]), machine["observations"]
    moves = list(zip(machine["alphabet"], machine["transitions"], strict=True))
    rows = [
        {"state": f"{state}{' (start)' * (state in starts)}", "class": _class(classes, index)}
        | {f"on {letter}": None if row[state] == -1 else row[state] for letter, row in moves}
        for state, index in enumerate(shown[:_LISTED_STATES])
    ]
    table = listing("Transitions", rows, total=len(shown))
    large = f"Not drawn: it has over {MOST_STATES} states or {MOST_ARROWS} arrows. {table.note}"
    return table if drawn else replace(table, note=large)


def _class(classes: Sequence[str], index: int | None) -> str:
    return classes[index] if index is not None and 0 <= index < len(classes) else ""


def _layout(count: int, edges: Sequence[tuple[int, int]]) -> Places:
    """Stress majorisation from a few starts: distances on the page follow those in the graph."""
    apart = np.full((count, count), float(count))
    for state, target in edges:
        apart[state, target] = apart[target, state] = 1
    np.fill_diagonal(apart, 0)
    for via in range(count):
        apart = np.minimum(apart, apart[:, via, None] + apart[via])
    weights = np.divide(1, apart**2, out=0 * apart, where=apart > 0)
    solve = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    found = []
    for turn in range(1, 13):
        places = np.sqrt(np.arange(count) + 1) * np.exp(1j * turn * np.arange(count) ** 1.5)
        for _ in range(150):
            ways = places[:, None] - places
            gaps = np.abs(ways) + np.eye(count) + 1e-9
            places = solve @ (weights * apart * ways / gaps).sum(1)
        found.append((round((weights * (gaps - apart) ** 2).sum(), 3), turn, places, gaps))
    _, _, places, gaps = min(found)
    places = places * np.exp(-0.5j * np.angle((places**2).sum()))  # the long way lies across
    places = places * _SPACING / np.clip(gaps.min(), 0.4, 1) * (-1 if places[0].real > 0 else 1)
    shifted: Places = places - complex(places.real.min(), places.imag.min()) + _PADDING * (1 + 1j)
    return shifted.round(1)


def _link(places: Sequence[complex], state: int, target: int, label: str) -> Arrow:
    """A curve that bends to its right, and further if a state is in its way."""
    start, end = places[state], places[target]
    right = 1j * _unit(end - start)
    others = [place for place in places if place not in (start, end)]

    def clearance(bend: float) -> float:
        control = (start + end) / 2 + 2 * bend * right
        points = (_along(start, control, end, step / 12) for step in range(1, 12))
        return min([RADIUS + 8, *(abs(point - other) for point in points for other in others)])

    bend = max((_BEND, 2.5 * _BEND, 4 * _BEND), key=clearance)
    control = (start + end) / 2 + 2 * bend * right
    tail, tip = (point + (RADIUS + 1) * _unit(control - point) for point in (start, end))
    path = f"M{_xy(tail)}Q{_xy(control)} {_xy(tip)}"
    return Arrow(path, _head(tip, _unit(tip - control)), label, _along(tail, control, tip, 0.42))


def _loop(place: complex, way: complex, label: str) -> Arrow:
    sides = (way * cmath.exp(-0.45j), way * cmath.exp(0.45j))
    tail, tip = (place + (RADIUS + 1) * side for side in sides)
    out, back = (place + (RADIUS + _LOOP) * side for side in sides)
    path = f"M{_xy(tail)}C{_xy(out)} {_xy(back)} {_xy(tip)}"
    return Arrow(path, _head(tip, -sides[1]), label, place + (RADIUS + 0.65 * _LOOP) * way)


def _free(taken: list[complex]) -> complex:
    """The direction furthest from those taken, which is then taken too."""
    ways = [-cmath.exp(2j * math.pi * step / 24) for step in range(24)]
    way = max(ways, key=lambda w: round(min((abs(w - _unit(t)) for t in taken), default=0), 6))
    taken.append(way)
    return way


def _head(tip: complex, way: complex) -> str:
    return f"M{_xy(tip)}L{_xy(tip - way * (9 + 3.5j))}L{_xy(tip - way * (9 - 3.5j))}z"


def _along(start: complex, control: complex, end: complex, t: float) -> complex:
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t * t * end


def _unit(way: complex) -> complex:
    return way / (abs(way) or 1)


def _xy(point: complex) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"


def _label(letters: Sequence[str]) -> str:
    text = ", ".join(letters)
    if len(text) <= _LONGEST_LABEL or len(letters) == 1:
        return _cut(text, _LONGEST_LABEL)
    return f"{_cut(letters[0], 7)} +{len(letters) - 1}"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
