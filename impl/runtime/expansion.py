"""The logits after every word of a few letters, by the quickest arithmetic that `drift` covers.

A cell's gates are 1 / (1 + 2^fed · 2^held), so a state pays for its exponentials once, whatever the
number of letters. Torch's exponential and GELU are several times faster than NumPy's and SciPy's,
and are used where the model is torch code.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neuralese.impl.certificates.rounding import Reals, Rejected
from neuralese.impl.graphs.folding import origins
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import Floats
from neuralese.impl.graphs.operations import NUMPY, RUN
from neuralese.impl.graphs.running import Folded
from neuralese.impl.runtime.drift import Drift, Ranges
from neuralese.impl.runtime.gaps import Gap
from neuralese.spec.graph import Node, Program

BLOCK_NUMBERS = 2**19
MOST_LETTERS = 2**10
WIDEST = 2**12
ROOM = 1 / 16
LARGEST_FED = 20
"""Below this, an exponential that overflows belongs to a gate that is shut to within 1e-20."""


class Expansion(NamedTuple):
    logits: list[list[Floats]]
    """For each batch of states and each length from 1, `[classes, words × states]`."""
    allowances: list[float]
    """For each length, a lead that the user's own code is sure to keep. NaN if there is none."""
    size: float
    """No logit is a sum of terms larger than this."""


class _Known(NamedTuple):
    ranges: list[Ranges]
    allowances: list[float]
    size: float


class Expander:
    def __init__(self, graph: Graph, *, in_torch: bool) -> None:
        self.graph, programs = graph, (graph.programs.step, graph.programs.readout)
        self.drifts = [Drift(graph, program) for program in programs]
        self.runs = [_Quick(graph, program, in_torch=in_torch) for program in programs]
        self._known: _Known | None = None

    @classmethod
    def of(cls, graph: Graph, *, in_torch: bool) -> "Expander | None":
        """None for a graph whose rounding has no bound here, or that is too large to gain."""
        if graph.dtype.itemsize < 4 or graph.letters > MOST_LETTERS or graph.dimension > WIDEST:
            return None
        try:
            found = cls(graph, in_torch=in_torch)
        except Rejected:
            return None
        return found if all(drift.bounded for drift in found.drifts) else None

    def __call__(self, states: Floats, height: int) -> Expansion:
        """From `states[dimension, rows]`. Within a batch, the last letter varies slowest."""
        width = max(self.graph.dimension, self.graph.classes) * self.graph.letters**height
        stride, logits = max(1, BLOCK_NUMBERS // width), []
        seen: list[dict[int, list[Floats]]] = [{}, {}]
        for first in range(0, states.shape[1], stride):
            level, found = states[:, first : first + stride], []
            _note(seen[0], -1, level[:, None])
            for _ in range(height):
                level = self._run(0, seen, level, self.graph.letters)
                _note(seen[0], -1, level[:, None])
                found.append(self._run(1, seen, level, 1))
            logits.append(found)
        return Expansion(logits, *self._allowances(seen, height))

    def _run(self, which: int, seen: list[Any], states: Floats, letters: int) -> Floats:
        values = self.runs[which].values(states[:, None], slice(None))
        for place in self.drifts[which].watched:
            _note(seen[which], place, values[place])
        shape = (len(values[-1]), letters, states.shape[1])
        value = values[-1] if values[-1].shape == shape else np.broadcast_to(values[-1], shape)
        return np.reshape(value, (shape[0], -1))

    def _allowances(self, seen: list[Any], height: int) -> tuple[list[float], float]:
        """Ranges are kept with a little room, so that later calls seldom need new bounds."""
        ranges: list[Ranges] = [{p: _range(ends) for p, ends in noted.items()} for noted in seen]
        known = self._known
        if known and height <= len(known.allowances) and all(map(_inside, ranges, known.ranges)):
            return known.allowances[:height], known.size
        stepping, reading = ranges = list(map(_roomy, ranges, known.ranges if known else ranges))
        state, found = Gap.of(*stepping[-1], np.zeros(self.graph.dimension)), []
        for _ in range(height):
            state = self.drifts[0](state, stepping).within(*stepping[-1])
            logits = self.drifts[1](state, reading)
            found.append(float(np.minimum(2 * logits.error.max(), math.sqrt(2) * logits.norm)))
        self._known = known = _Known(ranges, found, float(logits.size.max()))
        if not np.isfinite(found[0]):
            self._known = None
        return found, known.size


def _note(seen: dict[int, list[Floats]], place: int, value: Floats) -> None:
    lines = value.reshape(len(value), -1)
    seen.setdefault(place, []).extend([lines.min(axis=1), lines.max(axis=1)])


def _range(ends: list[Floats]) -> tuple[Reals, Reals]:
    values: Reals = np.array(ends, dtype=np.float64)
    return values.min(axis=0), values.max(axis=0)


def _inside(ranges: Ranges, wider: Ranges) -> bool:
    pairs = ((ranges[place], wider[place]) for place in ranges)
    return all(((least <= low) & (high <= most)).all() for (low, high), (least, most) in pairs)


def _roomy(ranges: Ranges, earlier: Ranges) -> Ranges:
    found = {}
    for place, (low, high) in ranges.items():
        below, above = (ROOM * np.minimum(high - low, np.abs(end)) for end in (low, high))
        least, most = earlier[place]
        found[place] = np.minimum(low - below, least), np.maximum(high + above, most)
    return found


class _Quick(Folded):
    def __init__(self, graph: Graph, program: Program, *, in_torch: bool) -> None:
        self._in_torch = in_torch
        super().__init__(graph, tuple(_rejoined(graph, program, p) for p in range(len(program))))

    def _rule(self, node: Node) -> Callable[..., Any] | None:
        if node.operation == "gelu" and self._in_torch:
            return _gelu
        if node.operation == "gru" or node.operation == "lstm":
            return partial(self._cell, node)
        return super()._rule(node)

    def _cell(self, node: Node, fed: Floats, held: Floats, old: Floats) -> Any:
        if (old.shape[1] > 1 and held.shape[1] == 1) or old.shape[2] > held.shape[2]:
            return RUN[node.operation](NUMPY, node, fed, held, old)  # type: ignore[index]
        shared = fed.shape[2] == held.shape[1] == 1 and np.abs(fed).max() < LARGEST_FED
        size = len(old)
        gated = slice(2 * size if node.operation == "gru" else None)
        scales = np.repeat(np.array([-1, -1, 2, -1], fed.dtype), size)[gated, None, None]
        gates: Floats
        if shared:
            gates = self._exp(fed[gated], scales) * self._exp(held[gated], scales)
        else:
            gates = self._exp(fed[gated] + held[gated], scales)
        gates += 1
        if node.operation == "gru":
            return self._gru(gates[:size], gates[size:], fed[-size:], held[-size:], old)
        enter, forget, candidate, show = gates.reshape(4, size, *gates.shape[1:])
        return self._lstm(enter, forget, candidate, show, old)

    def _gru(self, reset: Floats, update: Floats, fed: Floats, held: Floats, old: Floats) -> Floats:
        """The gates come as their reciprocals."""
        candidate = np.divide(held, reset, out=reset)
        candidate += fed
        self._tanh(candidate, candidate)
        new: Floats = old - candidate
        new /= update
        new += candidate
        return new

    def _lstm(
        self, enter: Floats, forget: Floats, candidate: Floats, show: Floats, old: Floats
    ) -> Floats:
        new = np.empty((2 * len(old), *enter.shape[1:]), old.dtype)
        hidden, memory = new[: len(old)], new[len(old) :]
        np.divide(-2, candidate, out=candidate)
        candidate += 1
        candidate /= enter
        np.divide(old, forget, out=memory)
        memory += candidate
        self._tanh(memory, hidden)
        hidden /= show
        return new

    def _tanh(self, x: Floats, out: Floats) -> None:
        self._exp(x, 2, out)
        out += 1
        np.divide(-2, out, out=out)
        out += 1

    def _exp(self, x: Floats, scale: Floats | int, out: Floats | None = None) -> Floats:
        value: Floats = np.multiply(
            x, scale * (math.log2(math.e) if self._in_torch else 1), out=out
        )
        if self._in_torch:
            import torch

            torch.from_numpy(value).exp2_()
            return value
        return np.exp(value, out=value)


def _rejoined(graph: Graph, program: Program, place: int) -> Node:
    """A value that is cut up and joined again, as an LSTM's state is, need not be copied."""
    node = program[place]
    if node.operation != "take" or node.whole or len(node.inputs) == 1:
        return node
    places, positions = origins(graph, program, place)
    same = (places == places[0]).all() and np.array_equal(
        positions, graph.weights[str(node.weight)]
    )
    return node.model_copy(update={"inputs": (int(places[0]),)}) if same else node


def _gelu(x: Floats) -> Floats:
    import torch

    return torch.nn.functional.gelu(torch.from_numpy(np.require(x, requirements="W"))).numpy()
