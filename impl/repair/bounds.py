"""Interval arithmetic with gradients. It guides training, and proves nothing.

A value is `[size, letters, 2 × rows]`: every row's lower bound, and then every row's upper bound.
An operation that never decreases therefore runs unchanged, from the table that runs models.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from neuralese.impl.graphs.graph import Depends
from neuralese.impl.graphs.operations import RUN
from neuralese.impl.graphs.running import Folded
from neuralese.impl.models.devices import torch_library
from neuralese.spec.graph import Node

TORCH = torch_library()

GELU_DIP = -0.7518
"""Where GELU is least."""


def interval(low: Tensor, high: Tensor) -> Tensor:
    return torch.cat([low, high], dim=-1)


def ends(x: Tensor) -> tuple[Tensor, ...]:
    """A value that does not depend on the state is both of its ends."""
    return (x, x) if x.shape[-1] == 1 else x.chunk(2, dim=-1)


def _ball(x: Tensor) -> tuple[Tensor, Tensor]:
    low, high = ends(x)
    return (low + high) / 2, (high - low) / 2


def _reversed(x: Tensor) -> Tensor:
    return x.roll(x.shape[-1] // 2, dims=-1)


def _linear(node: Node, weight: Tensor, x: Tensor, *bias: Tensor) -> Tensor:
    product, (centre, radius) = partial(RUN["linear"], TORCH, node), _ball(x)
    if weight.shape[-1] == 1:
        value, reach = product(weight, centre), product(weight.abs(), radius)
    else:
        middle, spread = _ball(weight)
        value = product(middle, centre)
        reach = product(middle.abs(), radius) + product(spread, centre.abs() + radius)
    return sum(bias, interval(value - reach, value + reach))


def _multiply(node: Node, x: Tensor, y: Tensor) -> Tensor:
    corners = torch.stack([a * b for a in ends(x) for b in ends(y)])
    return interval(corners.amin(dim=0), corners.amax(dim=0))


def _gated(gate: Tensor, x: Tensor) -> Tensor:
    """A product whose first factor is never negative."""
    (least, most), (low, high) = ends(gate), ends(x)
    return interval(
        torch.minimum(least * low, most * low), torch.maximum(least * high, most * high)
    )


def _centre(node: Node, x: Tensor) -> Tensor:
    return x - _reversed(x - RUN["centre"](TORCH, node, x))


def _valley(bottom: float, node: Node, x: Tensor) -> Tensor:
    """For a function that falls until `bottom` and then rises."""
    run, (low, high) = partial(RUN[node.operation], TORCH, node), ends(x)  # type: ignore[index]
    return interval(run(high.clamp(max=bottom).maximum(low)), torch.maximum(run(low), run(high)))


def _wave(node: Node, x: Tensor) -> Tensor:
    centre, radius = _ball(x)
    value = RUN[node.operation](TORCH, node, centre)  # type: ignore[index]
    return interval(value - radius, value + radius).clamp(-1, 1)


def _gru(node: Node, fed: Tensor, held: Tensor, old: Tensor) -> Tensor:
    size = node.size
    reset, update = (fed[:-size] + held[:-size]).sigmoid().chunk(2)
    candidate = (fed[-size:] + _gated(reset, held[-size:])).tanh()
    return candidate + _gated(update, old - candidate)


def _lstm(node: Node, fed: Tensor, held: Tensor, old: Tensor) -> Tensor:
    enter, forget, candidate, show = (fed + held).chunk(4)
    memory = _gated(forget.sigmoid(), old) + _gated(enter.sigmoid(), candidate.tanh())
    return torch.cat([_gated(show.sigmoid(), memory.tanh()), memory])


BOUND: dict[str, Callable[..., Tensor]] = {
    "linear": _linear,
    "multiply": _multiply,
    "divide": lambda node, x, y: _multiply(node, x, _reversed(y.reciprocal())),
    "negate": lambda node, x: _reversed(-x),
    "centre": _centre,
    "square": partial(_valley, 0.0),
    "gelu": partial(_valley, GELU_DIP),
    "sin": _wave,
    "cos": _wave,
    "gru": _gru,
    "lstm": _lstm,
}
"""The operations that may decrease. A comparison is taken at each end, as in a leaky ReLU."""


class Interval(Folded):
    """A program on intervals of states."""

    def _rule(self, node: Node) -> Callable[..., Tensor] | None:
        varies = any(Depends.STATE in self.depends[place] for place in node.inputs)
        if varies and node.operation in BOUND:
            return partial(BOUND[node.operation], node)
        return super()._rule(node)
