"""Nonlinear models, by following every word with a zonotope.

From every start and every box, each word decides rightly until its states lie in a box again, and
that takes at most `steps` letters. By induction, every word of any length decides rightly.
"""

from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.rounding import MAX_TERMS, Mask, Rounding, require
from neuralese.impl.certificates.zonotopes import Zonotope, decides
from neuralese.impl.graphs.model import ArrayModel, CellArrays, Floats, Layer
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.certificate import Depth, Regions

NUMBERS_AT_ONCE = 2**17
MAX_NUMBERS = 2**32


class Words(NamedTuple):
    """Words of one length: the box each began in, its task state and its latent states."""

    length: int
    sources: Indices
    states: Indices
    latents: Zonotope

    @classmethod
    def empty(cls, boxes: Boxes, order: int) -> "Words":
        latents = Zonotope.box(boxes.low, boxes.high).gathered(order)
        return cls(0, np.arange(len(boxes.states)), boxes.states, latents)

    def rows(self, index: Indices | Mask) -> "Words":
        return Words(self.length, self.sources[index], self.states[index], self.latents.rows(index))

    def boxes(self) -> Boxes:
        return Boxes(self.states, *self.latents.bounds())


class Frontier:
    """A depth-first walk over words, in batches of bounded size."""

    def __init__(self, model: ArrayModel, machine: Machine, order: int) -> None:
        require(model.dynamics not in ("projective", "retract"), "regions do not fit the dynamics")
        require(order * model.dimension <= MAX_TERMS, "there are too many generators")
        self.model, self.machine, self.order = model, machine, order
        self.step = (
            CellStep(model) if isinstance(model, CellArrays) else OperatorStep(Operators(model))
        )
        self.pending: list[tuple[Words, Indices, Indices]] = []
        self.numbers = 0

    def extend(self, words: Words) -> None:
        """Queue each word with each letter that the task allows next."""
        letters, rows = np.nonzero(self.machine.transitions[:, words.states] != UNDEFINED)
        count = max(1, NUMBERS_AT_ONCE // self._row_size())
        for first in range(0, len(rows), count):
            self.pending.append(
                (words, rows[first : first + count], letters[first : first + count])
            )

    def advance(self) -> Words:
        """The next batch of longer words."""
        words, rows, letters = self.pending.pop()
        self.numbers += NUMBERS_AT_ONCE // 16 + len(rows) * self._row_size()
        require(self.numbers <= MAX_NUMBERS, "the proof needs more work than the checker's limit")
        latents = self.step(words.latents.rows(rows), letters).gathered(self.order)
        states = self.machine.step(words.states[rows], letters)
        return Words(words.length + 1, words.sources[rows], states, latents)

    def decided(self, words: Words) -> Mask:
        return decides(self.model, words.latents, self.machine.observe(words.states))

    def _row_size(self) -> int:
        return self.model.dimension * (self.order * self.model.dimension + 16)


def check_regions(proof: Regions, depth: Depth, model: ArrayModel, machine: Machine) -> None:
    boxes = Boxes.stated(proof.boxes, model, machine)
    if depth != "all":
        require(depth == proof.steps and not proof.boxes, "the proof is for another depth")
    walk = Frontier(model, machine, proof.order)
    walk.extend(Words.empty(Boxes.joined([boxes, Boxes.starts(model, machine)]), proof.order))
    while walk.pending:
        words = walk.advance()
        require(walk.decided(words), f"a decision after {words.length} letters may be wrong")
        outside = ~boxes.hold(words.boxes())
        if words.length < proof.steps:
            walk.extend(words.rows(outside))
        elif depth == "all":
            require(~outside, "a word does not return to the boxes")


class OperatorStep(NamedTuple):
    """One step of linear or tanh dynamics."""

    operators: Operators

    def __call__(self, z: Zonotope, letters: Indices) -> Zonotope:
        rounding, sizes = self.operators.rounding, self.operators.sizes
        size = (sizes[letters % len(sizes)] @ z.size[..., None])[..., 0]
        error = rounding.error(size, self.operators.terms)
        image = z.affine(self.operators.matrices[letters], 0.0, error)
        linear = self.operators.model.dynamics == "linear"
        return image if linear else image.tanh().widen(rounding.activation)


class CellStep:
    """One step of stacked RNN, GRU or LSTM cells, by torch's equations."""

    def __init__(self, model: CellArrays) -> None:
        self.model, self.rounding = model, Rounding(model.dtype)

    def __call__(self, z: Zonotope, letters: Indices) -> Zonotope:
        model, inputs = self.model, self.model.inputs[letters]
        parts = z.split(model.dimension // model.hidden)
        signal = Zonotope.box(inputs, inputs, z.generators.shape[1])
        for index, layer in enumerate(model.layers):
            fed, held = self._gates(layer, signal, parts[index])
            if model.dynamics == "lstm":
                memory = index + len(model.layers)
                signal, parts[memory] = self._lstm(fed + held, parts[memory])
            elif model.dynamics == "gru":
                signal = self._gru(fed, held, parts[index])
            else:
                signal = self._tanh(fed + held) if model.dynamics == "rnn" else (fed + held).relu()
            parts[index] = signal
        fields = zip(*((p.centre, p.generators, p.radius) for p in parts), strict=True)
        return Zonotope(*(np.concatenate(field, axis=-1) for field in fields))

    def _gates(self, layer: Layer, x: Zonotope, h: Zonotope) -> tuple[Zonotope, Zonotope]:
        """Both halves of the gates' sums. Each pays for the rounding of the whole sum."""
        terms = layer.weight_ih.shape[1] + layer.weight_hh.shape[1] + 4

        def half(z: Zonotope, weight: Floats, bias: Floats) -> Zonotope:
            size = z.size @ np.abs(weight).T + np.abs(bias)
            return z.affine(weight, bias, self.rounding.error(size, terms))

        return half(x, layer.weight_ih, layer.bias_ih), half(h, layer.weight_hh, layer.bias_hh)

    def _gru(self, fed: Zonotope, held: Zonotope, h: Zonotope) -> Zonotope:
        (fed_r, fed_u, fed_n), (held_r, held_u, held_n) = fed.split(3), held.split(3)
        update = self._sigmoid(fed_u + held_u)
        new = self._tanh(fed_n + self._sigmoid(fed_r + held_r) * held_n)
        # (1 − u) n + u h, expanded about the centre u₀ so that the error of n enters once.
        u = update.centre
        swing = update.scale(1.0, -u) * (h.scale(1.0) + new.scale(-1.0))
        blend = new.scale(1 - u) + h.scale(u) + swing
        return blend.widen(self.rounding.error(h.size + 2 * new.size, 6))

    def _lstm(self, gates: Zonotope, c: Zonotope) -> tuple[Zonotope, Zonotope]:
        enter, forget, new, output = gates.split(4)
        memory = self._sigmoid(forget) * c + self._sigmoid(enter) * self._tanh(new)
        memory = memory.widen(self.rounding.error(c.size + 1, 4))
        h = self._sigmoid(output) * self._tanh(memory)
        return h.widen(self.rounding.relative(2)), memory

    def _tanh(self, z: Zonotope) -> Zonotope:
        return z.tanh().widen(self.rounding.activation)

    def _sigmoid(self, z: Zonotope) -> Zonotope:
        return z.sigmoid().widen(self.rounding.activation)
