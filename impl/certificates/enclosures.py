"""For each operation, a set that holds whatever the model can compute, its rounding included.

The table of what each operation means is `graphs.operations`. Where no bound exists, as in a
division by a set that holds zero, the enclosure is not finite.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neuralese.impl.certificates import functions
from neuralese.impl.certificates.exactness import fits, fixed, grain, settled
from neuralese.impl.certificates.rounding import OWN, Mask, Reals, Rounding, up
from neuralese.impl.certificates.zonotopes import Zonotope, hull
from neuralese.impl.machines.machine import Indices
from neuralese.spec.graph import Node, Operation

Rule = Callable[..., Zonotope]


def _number(rounding: Rounding, node: Node) -> Zonotope:
    """Torch may use a Python number as it is, or round it to the dtype."""
    value = np.full((1, 1), node.number)
    return hull(
        [value, value.astype(rounding.dtype), value.astype(np.promote_types(rounding.dtype, "f4"))]
    )


def _lookup(rounding: Rounding, node: Node, table: Zonotope, positions: Zonotope) -> Zonotope:
    """A position that is not known gives a box around all the rows that it may pick."""
    rows, width = node.shape
    first, last = (np.trunc(bound) for bound in positions.bounds())
    inside = (first >= 0) & (last < rows)
    first, last = (np.where(inside, bound, 0).astype(np.int64) for bound in (first, last))
    low, high = (bound.reshape(-1, rows, width) for bound in table.bounds())
    word = np.arange(len(low))[:, None]
    least, most = low[word, first], high[word, first]
    for offset in range(1, (last - first).max() + 1):
        row = np.minimum(first + offset, last)
        least, most = np.minimum(least, low[word, row]), np.maximum(most, high[word, row])
    least = np.where(inside[..., None], least, np.nan)
    return Zonotope.box(least.reshape(-1, node.size), most.reshape(-1, node.size))


def _linear(
    rounding: Rounding, node: Node, weight: Zonotope, x: Zonotope, *bias: Zonotope
) -> Zonotope:
    """W x = W₀ x + (W − W₀) x, where the second term is bounded by its size."""
    g, m, k, n, terms = node.shape

    def times(matrix: Reals, vectors: Reals) -> Reals:
        """`[rows, g m k]` on `[rows, count, g k n]`."""
        if (len(matrix), g, n) == (1, 1, 1):
            return (vectors.reshape(-1, k) @ matrix.reshape(m, k).T).reshape(*vectors.shape[:2], m)
        right = vectors.reshape(*vectors.shape[:2], g, k, n).transpose(0, 2, 3, 1, 4)
        found = matrix.reshape(-1, g, m, k) @ right.reshape(len(right), g, k, -1)
        found = found.reshape(len(found), g, m, vectors.shape[1], n).transpose(0, 3, 1, 2, 4)
        return found.reshape(*found.shape[:2], node.size)

    def once(matrix: Reals, vector: Reals) -> Reals:
        return times(matrix, vector[:, None])[:, 0]

    size = sum((shift.size for shift in bias), once(weight.size, x.size))
    radius = once(weight.size, x.radius) + rounding.slack(size, terms)
    if weight.order or weight.radius.any():
        radius = radius + once(weight.spread, x.size)
    found = Zonotope(once(weight.centre, x.centre), times(weight.centre, x.generators), up(radius))
    for shift in bias:
        found = found + shift
    if terms > k + 1 or not fixed(x).all(axis=1).any():
        return found
    grains = grain(weight).reshape(-1, g, m, k).min(axis=3)[..., None]
    grains = (grains * grain(x).reshape(-1, g, k, n).min(axis=2)[:, :, None]).reshape(-1, node.size)
    value = once(weight.bounds()[0], x.bounds()[0])
    for shift in bias:
        grains, value = np.minimum(grains, grain(shift)), value + shift.bounds()[0]
    return settled(found, fits(size, grains, rounding), value)


def _sum(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    def total(values: Reals | Mask) -> Reals:
        return np.asarray(values.reshape(*values.shape[:-1], *node.shape).sum(axis=-1))

    low, high = x.bounds()
    error = rounding.slack(total(x.size), node.shape[1])
    found = Zonotope(total(x.centre), total(x.generators), up(total(x.radius) + error))
    if not x.order:  # relative to each end, so that a sum of squares stays above zero
        least, most = (rounding.slack(total(np.abs(end)), node.shape[1]) for end in (low, high))
        floor = np.where(total(low < 0) > 0, -np.inf, 0)
        found = Zonotope.box(np.maximum(total(low) - least, floor), total(high) + most)
    grains = grain(x).reshape(-1, *node.shape).min(axis=2)
    return settled(found, fits(total(x.size), grains, rounding), total(low))


def _centre(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    """Each coordinate errs on its own, which covers a variance that is summed in one pass."""

    def mean(values: Reals) -> Reals:
        groups = values.reshape(*values.shape[:-1], *node.shape)
        return np.asarray(groups.mean(axis=-1).repeat(node.shape[1], axis=-1))

    count = node.shape[1]
    error = rounding.slack(count * (x.size + mean(x.size)), count + 4) / count + rounding.tiny
    radius = up(x.radius + mean(x.radius) + error)
    return Zonotope(x.centre - mean(x.centre), x.generators - mean(x.generators), radius)


def _largest(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    return Zonotope.box(*(bound.reshape(-1, *node.shape).max(axis=2) for bound in x.bounds()))


def _argmax(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    """From the first to the last position that may be largest. Of equal ones, the first wins."""
    low, high = (bound.reshape(-1, *node.shape) for bound in x.bounds())
    sure, place = low.max(axis=2, keepdims=True), np.arange(node.shape[1])
    may = (high > sure) | ((high == sure) & (place <= low.argmax(axis=2)[..., None]))
    return Zonotope.box(may.argmax(axis=2), place[-1] - may[..., ::-1].argmax(axis=2))


def _rounded(rounding: Rounding, z: Zonotope, roundings: int) -> Zonotope:
    """Relative to each end of a box, which so keeps its sign."""
    if z.order:
        return z.widen(rounding.slack(z.size, roundings))
    low, high = z.bounds()
    return Zonotope.box(
        low - rounding.slack(np.abs(low), roundings), high + rounding.slack(np.abs(high), roundings)
    )


def _add(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    (a, b), (c, d) = x.bounds(), y.bounds()
    found = x.scale(1.0) + y.scale(1.0) if x.order or y.order else Zonotope.box(a + c, b + d)
    exact = fits(x.size + y.size, np.minimum(grain(x), grain(y)), rounding)
    exact |= fixed(x) & fixed(y) & ((a == 0) | (c == 0)) & _held(rounding, a + c)
    return settled(_rounded(rounding, found, 1), exact, a + c)


def _multiply(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    value = x.bounds()[0] * y.bounds()[0]
    zero = (fixed(x) & (x.bounds()[0] == 0)) | (fixed(y) & (y.bounds()[0] == 0))
    exact = zero | fits(np.abs(value), grain(x) * grain(y), rounding)
    return settled(_rounded(rounding, x * y, 1), exact, value)


def _divide(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    """A library may multiply by a rounded reciprocal, or reciprocal square root, instead."""
    inverse = functions.RECIPROCAL.enclose(y, 3 * rounding.unit)
    inverse = inverse.widen(rounding.slack(inverse.size, 1))
    divisor = y.bounds()[0]
    value = x.bounds()[0] / divisor
    exact = (grain(y) == np.abs(divisor)) & fits(
        np.abs(value), grain(x) / np.abs(divisor), rounding
    )
    return settled(_rounded(rounding, x * inverse, 1), exact & _held(rounding, 1 / divisor), value)


def _held(rounding: Rounding, values: Reals) -> Mask:
    return np.asarray(values.astype(rounding.dtype) == values)


def _negate(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    low, high = x.bounds()
    return Zonotope(-x.centre, -x.generators, x.radius, (-high, -low))


def _maximum(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    if not (x.order or y.order):
        return Zonotope.box(*map(np.maximum, x.bounds(), y.bounds()))
    return (x.scale(1.0) + y.scale(-1.0)).relu().scale(1.0) + y.scale(1.0)


def _truth(surely: Mask, possibly: Mask) -> Zonotope:
    return Zonotope.box(surely.astype(float), possibly.astype(float))


def _less(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    (a, b), (c, d) = x.bounds(), y.bounds()
    return _truth(b < c, a < d)


def _equal(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    (a, b), (c, d) = x.bounds(), y.bounds()
    return _truth((a == d) & (b == c), (a <= d) & (c <= b))


def _where(rounding: Rounding, node: Node, test: Zonotope, x: Zonotope, y: Zonotope) -> Zonotope:
    low, high = test.bounds()
    first, second = (low > 0) | (high < 0), (low == 0) & (high == 0)
    (a, b), (c, d) = x.bounds(), y.bounds()
    box = Zonotope.box(
        np.where(first, a, np.where(second, c, np.minimum(a, c))),
        np.where(first, b, np.where(second, d, np.maximum(b, d))),
    )
    if not (x.order or y.order):
        return box
    return x.scale(first) + y.scale(second) + box.scale(~(first | second))


def _remainder(rounding: Rounding, node: Node, x: Zonotope, y: Zonotope) -> Zonotope:
    """Of integers, by a positive one that is known."""
    (low, high), modulus = x.bounds(), y.bounds()[0]
    known = (
        fixed(y)
        & (modulus > 0)
        & (modulus % 1 == 0)
        & (low % 1 == 0)
        & (high % 1 == 0)
        & node.whole
    )
    wraps = low // modulus != high // modulus
    least = np.where(known, np.where(wraps, 0, low % modulus), np.nan)
    return Zonotope.box(least, np.where(wraps, modulus, high % modulus))


def _smooth(function: functions.Smooth) -> Rule:
    return lambda rounding, node, x: function.enclose(x, rounding.activation, rounding.least)


def _square(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    found = _rounded(rounding, functions.SQUARE.enclose(x, 0), 1)
    return _never_negative(
        settled(found, fits(x.size**2, grain(x) ** 2, rounding), x.bounds()[0] ** 2)
    )


def _never_negative(z: Zonotope) -> Zonotope:
    low, high = z.bounds()
    return replace(z, limits=(np.maximum(low, 0), high))


def _softplus(rounding: Rounding, node: Node, x: Zonotope) -> Zonotope:
    """Above its threshold t the model drops a term of at most exp(−t)."""
    dropped = np.where(x.bounds()[1] > node.number - 1, 1.01 * np.exp(-node.number), 0)
    return functions.SOFTPLUS.enclose(x, rounding.activation).widen(dropped)


def _tanh(rounding: Rounding, x: Zonotope) -> Zonotope:
    return x.tanh().widen(rounding.activation)


def _sigmoid(rounding: Rounding, x: Zonotope) -> Zonotope:
    return x.sigmoid().widen(rounding.activation)


def _gru(rounding: Rounding, node: Node, fed: Zonotope, held: Zonotope, h: Zonotope) -> Zonotope:
    """`fed` and `held` each pay for the rounding of their whole sum."""
    (fed_r, fed_u, fed_n), (held_r, held_u, held_n) = fed.split(3), held.split(3)
    update = _sigmoid(rounding, fed_u + held_u)
    new = _tanh(rounding, fed_n + _sigmoid(rounding, fed_r + held_r) * held_n)
    error = rounding.slack(h.size + 2 * new.size, 6)
    if not (update.order or new.order or h.order):
        corners = [
            (1 - u) * n + u * old
            for u in update.bounds()
            for n in new.bounds()
            for old in h.bounds()
        ]
        return hull(corners).widen(error + OWN * (h.size + 2 * new.size))
    # (1 − u) n + u h, expanded about the centre u₀ so that the error of n enters once.
    u = update.centre
    swing = update.scale(1.0, -u) * (h.scale(1.0) + new.scale(-1.0))
    return (new.scale(1 - u) + h.scale(u) + swing).widen(error)


def _lstm(rounding: Rounding, node: Node, fed: Zonotope, held: Zonotope, c: Zonotope) -> Zonotope:
    enter, forget, new, output = (fed + held).split(4)
    memory = _sigmoid(rounding, forget) * c + _sigmoid(rounding, enter) * _tanh(rounding, new)
    memory = memory.widen(rounding.slack(c.size + 1, 4))
    h = _sigmoid(rounding, output) * _tanh(rounding, memory)
    return Zonotope.joined([h.widen(rounding.relative(2)), memory])


def _take(rounding: Rounding, node: Node, positions: Indices, *parts: Zonotope) -> Zonotope:
    return Zonotope.joined(parts).columns(positions)


ENCLOSE: dict[Operation, Rule] = {
    "number": _number,
    "take": _take,
    "lookup": _lookup,
    "linear": _linear,
    "sum": _sum,
    "centre": _centre,
    "largest": _largest,
    "argmax": _argmax,
    "add": _add,
    "multiply": _multiply,
    "divide": _divide,
    "negate": _negate,
    "maximum": _maximum,
    "less": _less,
    "equal": _equal,
    "where": _where,
    "floor": lambda rounding, node, x: Zonotope.box(*map(np.floor, x.bounds())),
    "remainder": _remainder,
    "relu": lambda rounding, node, x: x.relu(),
    "tanh": lambda rounding, node, x: _tanh(rounding, x),
    "sigmoid": lambda rounding, node, x: _sigmoid(rounding, x),
    "gelu": _smooth(functions.GELU),
    "softplus": _softplus,
    "exp": _smooth(functions.EXP),
    "log": _smooth(functions.LOG),
    "sqrt": _smooth(functions.SQRT),
    "square": _square,
    "sin": _smooth(functions.SIN),
    "cos": _smooth(functions.COS),
    "rnn": lambda rounding, node, fed, held: _tanh(rounding, fed + held),
    "rnn-relu": lambda rounding, node, fed, held: (fed + held).relu(),
    "gru": _gru,
    "lstm": _lstm,
}
"""Each takes the model's rounding, the node and its inputs. `take` gets its positions first."""
