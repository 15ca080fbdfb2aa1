"""The last few letters of every word, run on the graph within a bound on the rounding.

The model as given computes the states at some depth. The graph goes on from those, and decides a
word only if its lead exceeds the most by which the two can differ there. The model as given
decides every other word, so the counts are its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.endings import Endings
from neuralese.impl.audits.surface.signatures import Tree
from neuralese.impl.audits.surface.walk import Extent, Handover, Method, Walk
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.decisions import FIRST_CLASS, Codes, code_type, sole_leaders, tie_band
from neuralese.impl.runtime.expansion import Expander
from neuralese.impl.runtime.stepper import States, Stepper
from neuralese.impl.runtime.stepping import GraphStepper

LEAST_WORDS = 2**15
WORDS_PER_STATE = 64
TABLE_WORDS = 2**19
TABLE_LOGITS = 2**22
STATE_NUMBERS = 2**21
PILOT_WORDS = 2**11

GRAPH_COST = 0.4
"""Roughly what a word costs on the graph, if it costs 1 on the model as given."""


@dataclass(frozen=True)
class Bounded:
    """`columns` turns the states of the model as given into the graph's."""

    expander: Expander
    columns: Callable[[States], Floats]
    height: int
    epsilon: float

    @classmethod
    def plan(
        cls, subject: Subject, stepper: Stepper, scope: Extent, words: Sequence[float]
    ) -> Method | None:
        """With the height that a few random words show to be cheapest; None if none would pay."""
        letters, longest = subject.machine.letters, scope.longest
        if scope.margins or letters == 1 or words[longest] < LEAST_WORDS:
            return None
        if (found := _graph(subject, stepper)) is None:
            return None
        if (expander := Expander.of(found[0], in_torch=subject.code is not None)) is None:
            return None
        tallest = min(longest, max(1, round(np.log(WORDS_PER_STATE) / np.log(letters))))
        trial = cls(expander, found[1], tallest, stepper.epsilon)
        states = _pilot(
            stepper, subject.machine, longest - tallest, PILOT_WORDS // letters**tallest
        )
        costs = {}
        for height, codes in enumerate(trial.decide(states, longest), 1):
            above = words[longest - height]
            wasted = above * letters**height / words[longest]
            costs[height] = (
                above / words[longest] + GRAPH_COST * wasted + height * np.mean(codes == 0)
            )
        height = min(costs, key=costs.__getitem__)
        chosen = replace(trial, height=height)
        return (
            Method("bounded graph", longest - height, chosen.handover)
            if costs[height] < 1
            else None
        )

    def decide(self, states: States, longest: int) -> list[Codes]:
        """For each length, the codes `[suffixes, rows]` that are certain, and 0 for the others."""
        graph, found = self.expander.graph, self.expander(self.columns(states), self.height)
        names = (FIRST_CLASS + np.arange(graph.classes)[:, None]).astype(code_type(graph.classes))
        levels = []
        for level, allowance in enumerate(found.allowances):
            lead = allowance + 2 * tie_band(self.epsilon, longest) * found.size
            batches = (batch[level] for batch in found.logits)
            codes = (sole_leaders(logits, logits.max(axis=0) - lead, names) for logits in batches)
            levels.append(np.hstack([c.reshape(graph.letters ** (level + 1), -1) for c in codes]))
        return levels

    def handover(self, walk: Walk) -> Handover:
        graph, endings = self.expander.graph, Endings(walk, self.height)
        rows = min(TABLE_WORDS, TABLE_LOGITS // graph.classes) // int(endings.bounds[-1])
        rows = max(1, min(rows, STATE_NUMBERS // graph.dimension))
        return Handover(walk.scope.longest - self.height, rows, partial(self._below, endings))

    def _below(self, endings: Endings, block: Block) -> Tree:
        walk, expected = endings.walk, endings.expected(block.task_states)
        codes = np.vstack(self.decide(block.states, walk.scope.longest))
        asked = endings.asked(expected)
        if asked.sum() < expected.size:
            codes[expected == 0] = 0
        wrong = codes != expected
        unsure = np.flatnonzero(wrong & (codes == 0))
        if len(unsure) * self.height > asked.sum():
            return walk.step_below(block)
        if len(unsure):
            suffixes, rows = np.divmod(unsure, len(block))
            codes.flat[unsure] = endings.step(block, rows, suffixes, expected.flat[unsure])
            wrong = codes != expected
        walk.tally.decisions[block.depth + 1 :] += asked
        endings.count(block, np.arange(len(block)), np.arange(len(codes)), wrong)
        walk.advance(int(asked.sum()))
        return endings.tree(codes)


def _graph(subject: Subject, stepper: Stepper) -> tuple[Graph, Callable[[States], Floats]] | None:
    """An array file gains only if it has cells, since it already runs as its graph."""
    if isinstance(stepper, GraphStepper):
        cells = {node.operation for node in stepper.graph.programs.step} & {"gru", "lstm"}
        return (stepper.graph, np.asarray) if cells else None
    if subject.code is None or isinstance(subject.captured, str):
        return None
    from neuralese.impl.models.capture.export import flat
    from neuralese.impl.models.states import leaves

    graph = subject.captured.graph
    if not leaves(stepper.initial())[0].is_cpu:
        return None
    return graph, lambda states: np.ascontiguousarray(flat(states, graph.dtype).T)


def _pilot(stepper: Stepper, machine: Machine, depth: int, count: int) -> States:
    rng, rows = np.random.default_rng(0), np.arange(max(4, count)) % len(machine.starts)
    states, where = stepper.take(stepper.initial(), rows), machine.starts[rows]
    for _ in range(depth):
        inside = machine.transitions[:, where] >= 0
        letters = (rng.random(inside.shape) + inside).argmax(axis=0)
        states, where = stepper.step(states, letters), machine.step(where, letters)
    return states
