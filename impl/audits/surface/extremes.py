"""Linear models at the ends of their dtype's range, where the order of a sum decides a word.

A partial sum can overflow although the whole sum fits, and a state that has passed through the
subnormal numbers has lost its precision for good. Every decision after such a step is reported
as a near tie. A sum that overflows in any order is simply an error.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.model import Floats, OperatorArrays
from neuralese.impl.machines.machine import Indices
from neuralese.impl.runtime.stepper import Stepper
from neuralese.impl.runtime.stepping import GraphStepper

FEW_OPERATORS = 2**20
"""With more numbers than this, watching is cheaper than finding out whether it is needed."""


def watched(stepper: Stepper, longest: int) -> Stepper:
    """The same stepper, unless it is linear and words this long might leave the normal range."""
    arrays = stepper.graph.arrays if isinstance(stepper, GraphStepper) else None
    if not isinstance(arrays, OperatorArrays) or arrays.dynamics != "linear":
        return stepper
    limits = np.finfo(arrays.dtype)
    if arrays.letters * arrays.dimension**2 <= FEW_OPERATORS:
        gains = np.linalg.svdvals(arrays.matrices().astype(np.float64))
        starts, steps = np.abs(arrays.initial).max(axis=1), min(longest, 10**6)
        room = np.log2(4 * arrays.dimension**2 * max(1, float(np.abs(arrays.readout).max())))
        highest = np.log2(starts.max()) + steps * np.log2(max(1, gains.max())) + room
        lowest = np.log2(starts.min()) + steps * np.log2(min(1, gains.min())) - room
        if limits.minexp < lowest and highest < limits.maxexp:
            return stepper
    return WatchfulStepper(arrays)


class WatchfulStepper(GraphStepper):
    """Each state has one more row, which is 1 once the state has depended on an order of sums."""

    def __init__(self, arrays: OperatorArrays) -> None:
        super().__init__(graph_of(arrays))
        absolute: dict[str, Any] = {name: np.abs(a) for name, a in arrays.named().items()}
        self._bounds = GraphStepper(graph_of(replace(arrays, **absolute)))
        self._limits = np.finfo(self.dtype)
        terms = arrays.dimension * (1 if arrays.entries is None else len(arrays.entries))
        weights = max(float(a.max()) for name, a in absolute.items() if name != "initial")
        self._headroom = int(np.frexp(max(1, weights))[1]) + terms.bit_length() + 1

    def adopt(self, state: Any) -> Floats:
        vectors = super().adopt(state)
        return np.vstack([vectors, np.zeros_like(vectors[:1])])

    def children(self, states: Floats, letters: slice) -> Floats:
        return self._advance(states, lambda by, z: GraphStepper.children(by, z, letters))

    def step(self, states: Floats, letters: Indices) -> Floats:
        return self._advance(states, lambda by, z: GraphStepper.step(by, z, letters))

    def logits(self, states: Floats, depth: int) -> tuple[Floats, Floats]:
        logits, size = super().logits(states[:-1], depth)
        size[(states[-1] > 0) | self._on_edge(states[:-1], lambda by, z: by.model.logits(z))] = (
            np.inf
        )
        return logits, size

    def _advance(self, states: Floats, apply: Callable[[GraphStepper, Floats], Floats]) -> Floats:
        images = apply(self, states[:-1])
        marks = np.tile(states[-1] > 0, images.shape[1] // states.shape[1])
        marks |= np.abs(images).max(axis=0) < self._limits.tiny
        return np.vstack([images, marks | self._on_edge(states[:-1], apply)])

    def _on_edge(
        self, vectors: Floats, apply: Callable[[GraphStepper, Floats], Floats]
    ) -> NDArray[np.bool_] | bool:
        """Where the terms of some sum could overflow, but no sum itself clearly does."""
        limit = np.ldexp(self._limits.max, -self._headroom)
        if np.abs(vectors).max() < limit:
            return False
        scaled = np.ldexp(vectors, -self._headroom)
        sums, terms = np.abs(apply(self, scaled)), apply(self._bounds, np.abs(scaled))
        return np.asarray((sums.max(axis=0) < 1.001 * limit) & (terms.max(axis=0) > 0.999 * limit))
