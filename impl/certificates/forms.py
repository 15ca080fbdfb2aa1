"""A smooth step on an ellipsoid cut by a box, as an affine form of the unit ball with an error.

The ellipsoid keeps the correlations by which a recurrent cell contracts. The box keeps what it
loses: that a gated unit stays between its old value and its candidate.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.products import length
from neuralese.impl.certificates.programs import Enclosed
from neuralese.impl.certificates.rounding import OWN, TANH_ERROR, Reals, Rounding, require, up
from neuralese.impl.certificates.zonotopes import Zonotope, chord
from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.machines.machine import Indices
from neuralese.spec.graph import Node

SLACK = 2.0
"""A coordinate leans on its box once its form is this many times wider."""


class Form(NamedTuple):
    """Row `i` is `centre[i] + axes[i] @ e + rails[i] @ t ± error[i]`, from `low` to `high`.

    All forms of one step share `e` and `t`, with ‖e‖ ≤ 1 and every |tⱼ| ≤ 1. The checker's axes are
    float64. A search may pass float32, and then gets only an estimate.
    """

    centre: Reals
    axes: Reals
    rails: Reals
    reach: Reals
    """Bounds the length of each row of `axes`."""
    error: Reals
    spread: Reals
    """Bounds the distance from the centre: the reach, the rails and the error together."""
    low: Reals
    high: Reals

    @property
    def size(self) -> Reals:
        """Bounds the value and each of the form's terms."""
        return np.abs(self.centre) + self.spread

    def columns(self, index: Indices | slice) -> "Form":
        return Form(*(field[:, index] for field in self))

    def split(self, count: int) -> list["Form"]:
        size = self.centre.shape[1] // count
        return [self.columns(slice(part * size, (part + 1) * size)) for part in range(count)]

    def widen(self, error: Reals | float) -> "Form":
        more = up(error + OWN * self.size)
        bounds = self.error + more, up(self.spread + more), self.low - more, self.high + more
        return Form(self.centre, self.axes, self.rails, self.reach, *bounds)


def form(
    centre: Reals,
    parts: tuple[Reals, Reals],
    error: Reals,
    bounds: tuple[Reals, Reals],
    reach: Reals | None = None,
) -> Form:
    """From its axes and rails, with its bounds narrowed to what the form allows."""
    axes, rails = parts
    reach = length(axes).astype(float) if reach is None else reach
    spread = up(reach + np.abs(rails) @ np.ones(rails.shape[2]) + error + OWN * np.abs(centre))
    low = np.maximum(bounds[0], centre - spread)
    high = np.maximum(low, np.minimum(bounds[1], centre + spread))
    return Form(centre, axes, rails, reach, error, spread, low, high)


def _fixed(centre: Reals, error: Reals, bounds: tuple[Reals, Reals]) -> Form:
    """A value that does not depend on the state has neither axes nor rails."""
    none = np.zeros((*centre.shape, 0))
    return form(centre, (none, none), error, bounds)


def _combined(
    terms: Sequence[tuple[Reals | float, Form]],
    shift: Reals | float,
    error: Reals | float,
    ends: Sequence[Reals],
) -> Form:
    """Σ factor · term + shift ± error, for a value that lies among `ends` up to their rounding."""
    centre = np.asarray(shift + sum(factor * term.centre for factor, term in terms))
    low, high = reduce(np.minimum, ends), reduce(np.maximum, ends)
    size = np.abs(shift) + sum(np.abs(factor) * term.size for factor, term in terms)
    own = up(OWN * (size + np.maximum(-low, high)))
    error = np.asarray(up(error + own + sum(np.abs(f) * term.error for f, term in terms)))
    moving = [(factor, term) for factor, term in terms if term.axes.shape[2]]
    if not moving:
        return _fixed(centre, error, (low - own, high + own))

    def total(parts: Sequence[Reals]) -> Reals:
        scaled = (
            part if isinstance(f, float) and f == 1 else np.asarray(f, part.dtype)[..., None] * part
            for (f, _), part in zip(moving, parts, strict=True)
        )
        return np.broadcast_to(reduce(np.add, scaled), (*centre.shape, parts[0].shape[2]))

    parts = total([term.axes for _, term in moving]), total([term.rails for _, term in moving])
    reach = np.broadcast_to(up(np.abs(moving[0][0]) * moving[0][1].reach), centre.shape)
    return form(centre, parts, error, (low - own, high + own), None if moving[1:] else reach)


def _sum(x: Form, y: Form) -> Form:
    return _combined([(1.0, x), (1.0, y)], 0.0, 0.0, [x.low + y.low, x.high + y.high])


def _about(x: Form, y: Form) -> tuple[Reals, Reals, Reals, Reals]:
    """x₀ and y₀, with the middle and the radius of the range of (x − x₀)(y − y₀).

    About the centres, (a·e)(b·e) is within ‖a‖‖b‖/2 of a·b/2, and each rail's own product is
    within half its size of half itself. The boxes may do better.
    """
    middles = [(z.low + z.high) / 2 for z in (x, y)]
    rx, ry = (up(np.maximum(z.high - m, m - z.low)) for z, m in zip((x, y), middles, strict=True))
    curved, lean = x.spread * y.spread, np.zeros(1)
    if x.axes.shape[2] and y.axes.shape[2]:
        squares, ones = x.rails * y.rails, np.ones(x.rails.shape[2])
        lean = (np.einsum("...g,...g->...", x.axes, y.axes) + squares @ ones) / 2
        curved = curved - (x.reach * y.reach + np.abs(squares) @ ones) / 2
    boxed = rx * ry < curved
    return (
        np.where(boxed, middles[0], x.centre),
        np.where(boxed, middles[1], y.centre),
        np.where(boxed, 0, lean),
        up(np.minimum(rx * ry, curved) + OWN * x.size * y.size),
    )


def _product(x: Form, y: Form) -> Form:
    x0, y0, middle, radius = _about(x, y)
    corners = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
    return _combined([(y0, x), (x0, y)], middle - x0 * y0, radius, corners)


def _by_exp(x: Reals) -> Reals:
    """tanh within `TANH_ERROR`: the relative error of exp is at least halved."""
    return np.asarray(1 - 2 / (np.exp(2 * np.minimum(x, 20)) + 1))


def _tanh(rounding: Rounding, x: Form, *, sigmoid: bool = False) -> Form:
    """A sigmoid is 1/2 + tanh(x/2)/2."""
    scale, level = (0.5, 0.5) if sigmoid else (1.0, 0.0)
    low, high = scale * x.low, scale * x.high
    slope, shift, error = chord(low, high, _by_exp)
    ends = [
        level + scale * (_by_exp(z) + side * 2 * TANH_ERROR) for z, side in ((low, -1), (high, 1))
    ]
    found = _combined([(scale**2 * slope, x)], level + scale * shift, scale * error + OWN, ends)
    return found.widen(rounding.activation)


def _gru(rounding: Rounding, fed: Form, held: Form, h: Form) -> Form:
    """`fed` and `held` each pay for the rounding of their whole sum."""
    gates, last = slice(-h.centre.shape[1]), slice(-h.centre.shape[1], None)
    summed = _sum(fed.columns(gates), held.columns(gates))
    reset, update = _tanh(rounding, summed, sigmoid=True).split(2)
    new = _tanh(rounding, _sum(fed.columns(last), _product(reset, held.columns(last))))
    # n + u (h − n), expanded about u₀ and d₀ so that the error of n enters once.
    gap = _combined([(1.0, h), (-1.0, new)], 0.0, 0.0, [h.low - new.high, h.high - new.low])
    u0, d0, middle, radius = _about(update, gap)
    corners = [
        (1 - u) * n + u * old
        for u in (update.low, update.high)
        for n in (new.low, new.high)
        for old in (h.low, h.high)
    ]
    blend = _combined([(1 - u0, new), (u0, h), (d0, update)], middle - u0 * d0, radius, corners)
    own = 4 * OWN * (h.size + new.size) * (1 + update.size)
    return blend.widen(rounding.slack(_largest(h) + 2 * _largest(new), 6) + own)


def _lstm(rounding: Rounding, fed: Form, held: Form, c: Form) -> Form:
    enter, forget, new, output = _sum(fed, held).split(4)
    enter, forget, output = (_tanh(rounding, z, sigmoid=True) for z in (enter, forget, output))
    memory = _sum(_product(forget, c), _product(enter, _tanh(rounding, new)))
    memory = memory.widen(rounding.slack(_largest(c) + 1, 4))
    h = _product(output, _tanh(rounding, memory)).widen(rounding.relative(2))
    return _joined([h, memory])


def _largest(x: Form) -> Reals:
    return np.maximum(-x.low, x.high)


def _rounded(rounding: Rounding, x: Form) -> Form:
    return x.widen(rounding.slack(_largest(x), 1))


def _joined(parts: Sequence[Form]) -> Form:
    if len(parts) == 1:
        return parts[0]
    widest = max(parts, key=lambda part: part.axes.shape[2])

    def padded(part: Form) -> Form:
        axes, rails = (np.zeros((*part.centre.shape, z.shape[2])) for z in widest[1:3])
        return part if part.axes.shape[2] else part._replace(axes=axes, rails=rails)

    return Form(*(np.concatenate(field, axis=1) for field in zip(*map(padded, parts), strict=True)))


def _linear(rounding: Rounding, node: Node, weight: Zonotope, x: Form, *bias: Form) -> Form:
    """A matrix that does not depend on the state: one for all rows, or one for each."""
    matrix, sizes, spread = (
        part.reshape(-1, node.size, node.shape[2])
        for part in (weight.centre, weight.size, weight.spread)
    )

    def times(left: Reals, vectors: Reals) -> Reals:
        return vectors @ left[0].T if len(left) == 1 else (left @ vectors[..., None])[..., 0]

    largest = times(sizes, _largest(x))
    lost = rounding.slack(sum(map(_largest, bias), largest), node.shape[4])
    lost = lost + times(spread, _largest(x)) + OWN * times(sizes, x.size)
    middle = times(matrix, (x.low + x.high) / 2)
    radius = up(times(sizes, (x.high - x.low) / 2) + lost + OWN * largest)
    error = up(times(sizes, x.error) + lost)
    parts = matrix.astype(x.axes.dtype, copy=False) @ x.axes, matrix @ x.rails
    found = form(times(matrix, x.centre), parts, error, (middle - radius, middle + radius))
    return _sum(found, *bias) if bias else found


_RULES: dict[str, Callable[..., Form]] = {
    "add": lambda rounding, x, y: _rounded(rounding, _sum(x, y)),
    "multiply": lambda rounding, x, y: _rounded(rounding, _product(x, y)),
    "negate": lambda rounding, x: _combined([(-1.0, x)], 0.0, 0.0, [-x.low, -x.high]),
    "tanh": _tanh,
    "sigmoid": lambda rounding, x: _tanh(rounding, x, sigmoid=True),
    "rnn": lambda rounding, fed, held: _tanh(rounding, _sum(fed, held)),
    "gru": _gru,
    "lstm": _lstm,
}


def is_smooth(graph: Graph) -> bool:
    """Whether `FormStep` has a rule for all that the step does to the state."""
    program = graph.programs.step
    varies = [Depends.STATE in on for on in dependence(program)]

    def known(node: Node) -> bool:
        if node.operation == "linear":
            plain = node.shape[0] * node.shape[3] == 1
            return plain and varies[node.inputs[1]] and not varies[node.inputs[0]]
        return node.operation in ("state", "take", *_RULES)

    nodes = (node for node, on in zip(program, varies, strict=True) if on)
    return varies[-1] and all(known(node) and not node.whole for node in nodes)


class FormStep:
    def __init__(self, graph: Graph) -> None:
        require(is_smooth(graph), "ellipsoids do not fit this model's step")
        self.graph, self.rounding = graph, Rounding(graph.dtype)
        enclosed, letters = Enclosed(graph, graph.programs.step), np.arange(graph.letters)
        values = enclosed(Zonotope.point(graph.initial[0 * letters]), letters)[0]
        self._fixed = {p: z for p, z in values.items() if Depends.STATE not in enclosed.depends[p]}
        self._places = [p for p, on in enumerate(enclosed.depends) if Depends.STATE in on]

    def __call__(self, states: Form, letters: Indices) -> Form:
        """Each row after its own letter."""
        values: dict[int, Form] = {}

        def value(place: int) -> Form:
            if place in values:
                return values[place]
            box = self._fixed[place].rows(letters % len(self._fixed[place].centre))
            return _fixed(box.centre, box.spread, box.bounds())

        for place in self._places:
            node = self.graph.programs.step[place]
            if node.operation == "state":
                found = states
            elif node.operation == "take":
                positions = self.graph.weights[str(node.weight)]
                run = slice(positions[0], positions[-1] + 1)
                found = _joined([*map(value, node.inputs)])
                found = found.columns(run if (np.diff(positions) == 1).all() else positions)
            elif node.operation == "linear":
                weight = self._fixed[node.inputs[0]]
                weight = weight if len(weight.centre) == 1 else weight.rows(letters)
                found = _linear(self.rounding, node, weight, *map(value, node.inputs[1:]))
            else:
                found = _RULES[node.operation](self.rounding, *map(value, node.inputs))
            require(found.size < self.rounding.huge, "a step may overflow")
            values[place] = found
        return _leaning(values[self._places[-1]])


def _leaning(x: Form) -> Form:
    """A value is both its form and its box, and so also any blend of the two."""
    middle = (x.low + x.high) / 2
    radius = up(np.maximum(x.high - middle, middle - x.low))
    kept = np.minimum(1, SLACK * (radius + 1e-4) / up(x.reach + x.error))
    error = (1 - kept) * radius + OWN * _largest(x)
    return _combined([(kept, x)], (1 - kept) * middle, error, [x.low, x.high])
