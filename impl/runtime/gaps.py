"""For each operation, how the difference between two runs grows, with the rounding of both."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.rounding import Reals, Rounding
from neuralese.impl.machines.machine import Indices
from neuralese.spec.graph import Node, Operation

SPARE = 1.001
"""Pays for the rounding of these bounds themselves."""


class Gap(NamedTuple):
    """Both runs lie from `low` to `high`, and differ by at most `error` in each coordinate.

    Over the coordinates that share a number in `groups`, the difference has at most that norm.
    """

    low: Reals
    high: Reals
    error: Reals
    groups: Indices
    norms: Reals

    @classmethod
    def of(cls, low: Reals, high: Reals, error: Reals, norm: float = np.inf) -> "Gap":
        norm = np.minimum(norm, np.linalg.norm(error))
        return cls(low, high, np.minimum(error, norm), np.zeros(len(low), int), np.array([norm]))

    @property
    def size(self) -> Reals:
        return np.maximum(-self.low, self.high)

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.norms))

    def within(self, low: Reals, high: Reals) -> "Gap":
        """Given the range of our own run."""
        low, high = np.maximum(self.low, low - self.error), np.minimum(self.high, high + self.error)
        return self._replace(low=low, high=high)


def taken(positions: Indices, *parts: Gap) -> Gap:
    fields = zip(*(part[:3] for part in parts), strict=True)
    low, high, error = (np.concatenate(field)[positions] for field in fields)
    firsts = np.cumsum([0, *(len(part.norms) for part in parts)])
    labels = np.concatenate([p.groups + n for p, n in zip(parts, firsts, strict=False)])[positions]
    present, groups = np.unique(labels, return_inverse=True)
    norms = np.concatenate([p.norms for p in parts])[present] * np.bincount(positions).max() ** 0.5
    return Gap(low, high, error, groups, np.minimum(norms, np.bincount(groups, error**2) ** 0.5))


def spread(gap: Gap, node: Node) -> Gap:
    repeated = len(gap.low) == 1 and node.operation in ("add", "multiply", "divide", "maximum")
    return taken(np.zeros(node.size, int), gap) if repeated else gap


def _moved(low: Reals, high: Reals, own: Reals | float, *terms: tuple[Reals | float, Gap]) -> Gap:
    """A function of each coordinate alone: its range, its rounding, and its slope in each input.

    An input that is several times as long gives that many values to each coordinate.
    """
    error = 2 * own + np.zeros(len(low))
    norm = float(np.linalg.norm(error))
    for slope, gap in terms:
        slopes = np.broadcast_to(slope, len(gap.error)).reshape(-1, len(low))
        parts = (slopes * gap.error.reshape(slopes.shape)).sum(axis=0)
        error = error + parts
        norm += np.minimum(np.linalg.norm(slopes, axis=0).max() * gap.norm, np.linalg.norm(parts))
    return Gap.of(low - own, high + own, SPARE * error, SPARE * norm)


def _rounded(rounding: Rounding, ends: list[Reals], *terms: tuple[Reals | float, Gap]) -> Gap:
    """One arithmetic operation, whose extremes are among `ends`. A division may round 4 times."""
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    gap = _moved(low, high, rounding.slack(np.maximum(-low, high), 4), *terms)
    return gap._replace(low=low - rounding.slack(np.abs(low), 4))


def linear(rounding: Rounding, node: Node, gain: float, weight: Gap, x: Gap, *bias: Gap) -> Gap:
    g, m, k, n, terms = node.shape

    def times(matrix: Reals, vector: Reals) -> Reals:
        return (matrix.reshape(g, m, k) @ vector.reshape(g, k, n)).ravel()

    size = sum((shift.size for shift in bias), times(weight.size, x.size))
    own = 2 * rounding.slack(size, terms) + times(weight.error, x.size)
    own = sum((shift.error for shift in bias), own)
    rows = np.linalg.norm(weight.size.reshape(g * m, k), axis=1).repeat(n)
    error = np.minimum(times(weight.size, x.error), rows * x.norm) + own
    norm = gain * x.norm + float(np.linalg.norm(own))
    return Gap.of(-size - own, size + own, SPARE * error, SPARE * norm)


def _sum(rounding: Rounding, node: Node, x: Gap) -> Gap:
    low, high, size, error = (
        v.reshape(node.shape).sum(1) for v in (x.low, x.high, x.size, x.error)
    )
    own, reach = rounding.slack(size, node.shape[1]), node.shape[1] ** 0.5 * x.norm
    norm = reach + 2 * float(np.linalg.norm(own))
    return Gap.of(low - own, high + own, SPARE * (np.minimum(error, reach) + 2 * own), SPARE * norm)


def _centre(rounding: Rounding, node: Node, x: Gap) -> Gap:
    def mean(values: Reals) -> Reals:
        return np.asarray(values.reshape(node.shape).mean(axis=1).repeat(node.shape[1]))

    own = rounding.slack(x.size + mean(x.size), node.shape[1] + 4)
    error, norm = x.error + mean(x.error) + 2 * own, x.norm + 2 * float(np.linalg.norm(own))
    low, high = x.low - mean(x.high) - own, x.high - mean(x.low) + own
    return Gap.of(low, high, SPARE * error, SPARE * norm)


def _multiply(rounding: Rounding, node: Node, x: Gap, y: Gap) -> Gap:
    return _rounded(rounding, [a * b for a in x[:2] for b in y[:2]], (y.size, x), (x.size, y))


def _divide(rounding: Rounding, node: Node, x: Gap, y: Gap) -> Gap:
    least = np.maximum(np.maximum(y.low, -y.high), 0)
    ends = [a / b for a in (x.low, x.high) for b in (y.low, y.high)]
    ends[0] = np.where(least > 0, ends[0], np.nan)
    return _rounded(rounding, ends, (1 / least, x), (x.size / least**2, y))


def _sqrt(rounding: Rounding, node: Node, x: Gap) -> Gap:
    low, high = np.sqrt(x.low), np.sqrt(x.high)
    return _moved(low, high, rounding.activation * high, (0.5 / low, x))


def _sigmoid(x: Reals) -> Reals:
    return np.asarray((1 + np.tanh(x / 2)) / 2 + 2.0**-50)


def _steepest(low: Reals, high: Reals) -> Reals:
    """The sigmoid's greatest slope in a range."""
    return np.asarray(0.25 / np.cosh(np.minimum(np.abs(np.clip(0, low, high)), 60) / 2) ** 2)


def _sums(rounding: Rounding, fed: Gap, held: Gap) -> tuple[Reals, Reals, Reals]:
    """The range of a cell's sums, and what scaling them for an exponential may cost."""
    own = rounding.slack(fed.size + held.size, 4)
    return fed.low + held.low - own, fed.high + held.high + own, own


def _gru(rounding: Rounding, node: Node, fed: Gap, held: Gap, old: Gap) -> Gap:
    low, high, scaled = (part.reshape(3, -1) for part in _sums(rounding, fed, held))
    steep, most = _steepest(low, high), _sigmoid(high)
    let_in, recalled = _sigmoid(-low[1]), held.size[-node.size :]
    new = np.tanh(fed.size[-node.size :] + recalled) + 2 * rounding.activation
    slopes = np.array([let_in * recalled * steep[0], (old.size + new) * steep[1], let_in])
    own = (slopes * scaled).sum(axis=0) + rounding.activation * (4 + recalled + 2 * old.size)
    through_state = np.concatenate([*slopes[:2], let_in * most[0]])
    size = np.maximum(old.size, new)
    return _moved(-size, size, own, (slopes.ravel(), fed), (through_state, held), (most[1], old))


def _lstm(rounding: Rounding, node: Node, fed: Gap, held: Gap, old: Gap) -> Gap:
    low, high, scaled = (part.reshape(4, -1) for part in _sums(rounding, fed, held))
    steep, (enter, forget, _, show) = _steepest(low, high), _sigmoid(high)
    new, none = np.tanh(np.maximum(-low[2], high[2])), np.zeros_like(enter)
    slopes = np.array(
        [steep[0] * new, steep[1] * old.size, 4 * enter * _steepest(2 * low[2], 2 * high[2]), none]
    )
    own = (slopes * scaled).sum(axis=0) + rounding.activation * (4 + 2 * old.size)
    size = forget * old.size + enter * new
    memory = _moved(-size, size, own, (slopes.ravel(), fed), (slopes.ravel(), held), (forget, old))
    size = np.tanh(memory.size)
    shown = np.concatenate([none, none, none, steep[3] * size])
    own = steep[3] * scaled[3] + 4 * rounding.activation
    hidden = _moved(-size, size, own, (show, memory), (shown, fed), (shown, held))
    return taken(np.arange(node.size), hidden, memory)


def _rising(function: Callable[[Reals], Reals], slope: float = 1) -> Callable[..., Gap]:
    """A function that never falls, of the sum of its inputs."""

    def rule(rounding: Rounding, node: Node, *inputs: Gap) -> Gap:
        low = function(np.sum([gap.low for gap in inputs], axis=0))
        high = function(np.sum([gap.high for gap in inputs], axis=0))
        own = rounding.activation * sum((gap.size for gap in inputs), np.ones(1))
        return _moved(low, high, own, *((slope, gap) for gap in inputs))

    return rule


def _gelu(rounding: Rounding, node: Node, x: Gap) -> Gap:
    own = 2 * rounding.activation * (1 + x.size)
    return _moved(np.full(node.size, -0.17), np.maximum(x.high, 0), own, (1.13, x))


def _relu(x: Reals) -> Reals:
    return np.maximum(x, 0)


RULES: dict[Operation, Callable[..., Gap]] = {
    "add": lambda r, node, x, y: _rounded(r, [x.low + y.low, x.high + y.high], (1, x), (1, y)),
    "negate": lambda r, node, x: x._replace(low=-x.high, high=-x.low),
    "square": lambda r, node, x: _rounded(r, [0 * x.size, x.size**2], (2 * x.size, x)),
    "maximum": lambda r, node, x, y: _moved(
        np.maximum(x.low, y.low), np.maximum(x.high, y.high), 0, (1, x), (1, y)
    ),
    "multiply": _multiply,
    "divide": _divide,
    "sum": _sum,
    "centre": _centre,
    "sqrt": _sqrt,
    "relu": _rising(_relu),
    "tanh": _rising(np.tanh),
    "sigmoid": _rising(_sigmoid, 0.25),
    "gelu": _gelu,
    "rnn": _rising(np.tanh),
    "rnn-relu": _rising(_relu),
    "gru": _gru,
    "lstm": _lstm,
}
