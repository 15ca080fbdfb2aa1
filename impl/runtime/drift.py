"""How far two runs of one graph can drift apart from the same states, whatever their rounding.

One run is ours, and the ranges of a few of its values are known. The other is the user's code,
under the assumptions of a certificate. Their difference is bounded in each coordinate and in
Euclidean norm, each of which tightens the other. An operation without a rule here has no bound.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from neuralese.impl.certificates.programs import Enclosed
from neuralese.impl.certificates.rounding import Reals, Rounding
from neuralese.impl.graphs.graph import Depends, Graph
from neuralese.impl.runtime.gaps import RULES, Gap, linear, spread, taken
from neuralese.spec.graph import Program

Ranges = Mapping[int, tuple[Reals, Reals]]
"""For some nodes, the least and greatest value that each coordinate took in our run."""

_WATCHED = {"divide": 1, "sqrt": 0, "gru": 1, "lstm": 1}
"""The input of an operation whose measured range makes its bound far tighter."""


class Drift:
    """One program. Raises `Rejected` if its constants or its letters' tables have no enclosure."""

    def __init__(self, graph: Graph, program: Program) -> None:
        self.graph, self.program, self.rounding = graph, program, Rounding(graph.dtype)
        enclosed = Enclosed(graph, program)
        self._stateful = [p for p, on in enumerate(enclosed.depends) if Depends.STATE in on]
        self._tables = {place: z.bounds() for place, z in enclosed.tables().items()}
        nodes = [(place, program[place]) for place in self._stateful]
        self.bounded = len(program) - 1 in self._stateful and all(
            node.operation in ("state", "take", *RULES)
            or (node.operation == "linear" and node.inputs[0] in self._tables)
            for _, node in nodes
        )
        quotients = {place for place, node in nodes if node.operation == "divide" and node.size > 1}
        inputs = {
            node.inputs[_WATCHED[node.operation]] for _, node in nodes if node.operation in _WATCHED
        }
        self.watched = quotients | (inputs & set(self._stateful))
        """The nodes whose ranges `__call__` needs."""

    def __call__(self, state: Gap, ranges: Ranges) -> Gap:
        gaps = dict(self._fixed)
        for place in self._stateful:
            node = self.program[place]
            gap = self._gap(place, [gaps[index] for index in node.inputs] or [state])
            gap = gap.within(*ranges[place]) if place in self.watched else gap
            if not gap.size.max() < self.rounding.huge or (node.whole and gap.error.any()):
                gap = Gap.of(gap.low, gap.high, np.full(node.size, np.nan))
            gaps[place] = gap
        return gaps[len(self.program) - 1]

    @cached_property
    def _fixed(self) -> dict[int, Gap]:
        return {
            place: Gap.of(low.min(axis=0), high.max(axis=0), (high - low).max(axis=0))
            for place, (low, high) in self._tables.items()
        }

    @cached_property
    def _gains(self) -> dict[int, float]:
        """The greatest spectral norm of each product's matrix, over the letters."""
        gains = {}
        for place in self._stateful:
            if (node := self.program[place]).operation == "linear":
                low, high = (b.reshape(-1, *node.shape[1:3]) for b in self._tables[node.inputs[0]])
                width = np.linalg.norm(high - low, axis=(1, 2))
                gains[place] = float((np.linalg.svdvals(low)[:, 0] + width).max())
        return gains

    def _gap(self, place: int, inputs: list[Gap]) -> Gap:
        node = self.program[place]
        if node.operation == "state":
            return inputs[0]
        if node.operation == "take":
            return taken(self.graph.weights[str(node.weight)], *inputs)
        if node.operation == "linear":
            return linear(self.rounding, node, self._gains[place], *inputs)
        full = [spread(gap, node) for gap in inputs]
        return RULES[node.operation](self.rounding, node, *full)  # type: ignore[index]
