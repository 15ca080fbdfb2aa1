"""The first stage: give each transition a saturated state, and fit the weights to those states.

The codes are variables of their own. The loss compares them with each gate's sum, before the
tanh or sigmoid, so a gate that is saturated on the wrong side still has a gradient. With the
codes fixed, each gate's fit is a margin regression. The codes begin soft, and harden.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.running import Folded
from neuralese.impl.graphs.writer import Writer
from neuralese.impl.repair.bounds import TORCH
from neuralese.impl.repair.gates import CellGate, gates_of
from neuralese.impl.repair.lesson import Lesson, Repaired

LENGTH, HOPELESS = 3, 1.5
"""In periods, like the schedules below: an attempt, and when most decisions must be right."""

MARGIN, MARGIN_GROWTH = 1.25, 0.6
PULL, PULL_DECAY = 0.5, 0.15
HARDENED = 2 / 3
CODE_RATE, CONTRAST = 0.05, 1.5
READOUT_MARGIN = 2.0
SEPARATION, GAP = 10.0, 2.5
"""The weight of the loss on codes of different task states that are nearer than `GAP`."""

FORGETTING = 30.0
"""The weight of the loss on whatever passes from one state to the next around the gates."""

REVIEW = 25
"""Steps between searches for a proof."""

DOUBTFUL, FLIPPED = 0.35, 0.3
"""Of the codes whose sums reach under this part of the margin, that share changes sides."""


class Attempt(NamedTuple):
    period: int
    """In steps."""
    kept: float
    """The weights begin at this multiple of the given ones. Less than 1 frees saturated gates."""
    noise: float = 0.1
    """What is added to the codes, which begin at the model's own states."""


def fit_codes(lesson: Lesson, attempt: Attempt) -> Repaired | None:
    """Train until boxes close. The margin grows, and the pull to the given weights fades."""
    lesson.restart()
    coding = Coding(lesson, attempt.noise)
    lesson.restart(attempt.kept)
    optimiser = lesson.optimiser(coding.codes.values(), CODE_RATE, 1)
    for step in range(1, LENGTH * attempt.period + 1):
        time = step / attempt.period
        margin = MARGIN + MARGIN_GROWTH * time
        loss = coding.loss(margin, max(0, 1 - time / HARDENED))
        if not lesson.descend(optimiser, loss, PULL * PULL_DECAY**time, attempt.kept):
            return None
        for codes in coding.codes.values():
            codes.detach().clamp_(-1, 1)
        if time > HARDENED and step % REVIEW == 0:
            if proved := lesson.proved():
                return proved
            if time == HOPELESS and lesson.accuracy() < 1 / 2:
                return None
            if 1 < time < LENGTH - 0.5:
                coding.shake(margin)
    return None


class Coding:
    def __init__(self, lesson: Lesson, noise: float) -> None:
        self.lesson, self.step = lesson, lesson.graph.programs.step
        self.gates = gates_of(self.step)
        self.coded = _coded(lesson.graph, self.gates)
        self.letters = torch.tensor(lesson.transitions.letters[lesson.early :])
        later = torch.tensor(lesson.transitions.states[lesson.early :])
        self.unlike = later[:, None] != later
        self.sums: dict[int, Tensor] = {}
        with torch.no_grad():
            self.codes = self._own(noise)
            self.leaks = bool(self._leak(self._outputs(0.5)).any())
        for codes in self.codes.values():
            codes.requires_grad_()

    def loss(self, margin: float, softness: float) -> Tensor:
        """With softness 1, a code is best where its sum puts it; with 0, at one of its ends."""
        lesson, height = self.lesson, math.tanh(margin)
        step, outputs = lesson.program(self.step), self._outputs(height)
        states = torch.cat([lesson.early_states(step), self._states(outputs, 0)], dim=1)[:, None]
        logits = lesson.program(lesson.graph.programs.readout)(states)[:, 0]
        total = lesson.misread(logits, logits, READOUT_MARGIN)
        total = total + SEPARATION * self._crowding(states[:, 0, lesson.early :], height * GAP)
        values = step.values(states, slice(None))
        for place, gate in self.gates.items():
            inputs = [values[index] for index in self.step[place].inputs]
            codes, sums = lesson.at_targets(self.codes[place]), gate.sums(*inputs)
            below, above = (margin - sums).relu().square(), (margin + sums).relu().square()
            misfit = torch.lerp(above, below, (1 + codes) / 2)
            if softness:
                misfit = misfit - softness * margin**2 * (1 - codes.square())
            total = total + (misfit * (gate.relevance(codes) * lesson.taught)).sum()
            if (holding := gate.holding(height * codes, *inputs)) is not None:
                total = total + ((margin + holding).relu().square() * lesson.taught).sum()
            self.sums[place] = sums.detach()
        return total + FORGETTING * self._leak(outputs).square().sum() if self.leaks else total

    @torch.no_grad()
    def shake(self, margin: float) -> None:
        """Where no weights fit a gate's codes, its sums sit near zero and favour neither side."""
        for place, codes in self.codes.items():
            doubtful = self.lesson.mean(self.sums[place]) * codes < DOUBTFUL * margin
            codes[
                doubtful & (torch.rand(codes.shape, generator=self.lesson.random) < FLIPPED)
            ] *= -1

    def _own(self, noise: float) -> dict[int, Tensor]:
        values = self.lesson.program(self.step).values(self.lesson.centres()[:, None], slice(None))
        found = {}
        for place, gate in self.gates.items():
            inputs = [values[index] for index in self.step[place].inputs]
            codes = CONTRAST * gate.own(self.lesson.mean, values[place], *inputs)
            scatter = noise * torch.randn(codes.shape, generator=self.lesson.random)
            found[place] = (codes.nan_to_num().clamp(-1, 1) + scatter).clamp(-1, 1)
        return found

    def _crowding(self, states: Tensor, gap: float) -> Tensor:
        """Two codes that have merged get no gradient from the readout that could part them."""
        products = states.T @ states
        squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
        return ((gap - (squares + 0.01).sqrt()).relu().square() * self.unlike).sum()

    def _outputs(self, height: float) -> Tensor:
        later = slice(self.lesson.early, None)
        return torch.cat(
            [g.output(height * self.codes[p][:, later]) for p, g in self.gates.items()]
        )

    def _states(self, outputs: Tensor, old: float) -> Tensor:
        """The states after the later transitions, if every coordinate was `old` before."""
        step = Folded(self.coded, self.coded.programs.step, TORCH, np.float32, self.lesson.values)
        given = functional.pad(outputs, (0, 0, self.lesson.graph.dimension, 0), value=old)
        return step(given[:, None], self.letters)[:, 0]  # type: ignore[no-any-return]

    def _leak(self, outputs: Tensor) -> Tensor:
        return self._states(outputs, 1) - self._states(outputs, 0)


def _coded(graph: Graph, gates: dict[int, CellGate]) -> Graph:
    """The step with its gates' values given: they follow the old state, in one longer state."""
    step = graph.programs.step
    writer = Writer(np.zeros((1, graph.dimension + sum(step[place].size for place in gates))))
    writer.weights = {**graph.weights, **writer.weights}
    moved, end = list[int](), graph.dimension
    for place, node in enumerate(step):
        if node.operation == "state":
            moved.append(writer.take(np.arange(graph.dimension), writer.state))
        elif place in gates:
            moved.append(writer.take(np.arange(end, end := end + node.size), writer.state))
        else:
            fields = node.model_dump(exclude={"operation", "inputs"})
            moved.append(writer.node(node.operation, *(moved[i] for i in node.inputs), **fields))
    return writer.graph(graph.letters, moved[-1], moved[-1])
