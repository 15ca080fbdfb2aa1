"""Following an affine recurrence with discs, for as long as they decide."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.sparse.csgraph import connected_components

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.discs import LENGTH_WORK, MAX_NUMBERS, MAX_WORK, Sweep
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import Rejected, require
from neuralese.impl.certificates.splitting import deciding
from neuralese.impl.graphs.folding import affine_form, is_affine
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.running import GraphModel
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.provers.writing import certificate_of
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate, Discs
from neuralese.spec.errors import InputError

LONGEST = 2**16
TRIAL = 0.06
"""The share of the budget on which each way of grouping is tried."""

STRIDE = 8
"""Lengths are decided in runs of one in this many of those before, and at least one."""

LENGTH_SECONDS = 1.5e-4
NUMBER_SECONDS = 7e-8
NODE_SECONDS = 1e-4
FEW_PARTS = 64
GROWTH = 2.5
CORNERS = 1024
LIFTED = 8
"""How much more a part costs than a box that plain intervals decide."""


def applies(graph: Graph) -> bool:
    small = graph.letters * graph.dimension**2 <= MAX_NUMBERS
    return small and is_affine(graph, graph.programs.step)


def prove_discs(
    graph: Graph, machine: Machine, budget: Budget, longest: int = LONGEST
) -> Certificate | None:
    """The deepest certificate found, of at most `longest` letters."""
    with np.errstate(all="ignore"), suppress(Rejected):
        bounds, longest = Bounds(graph), min(longest, LONGEST)
        tried: list[tuple[int, int, Discs]] = []
        for proof in _candidates(graph):
            if not any(0 < proof.memory <= depth or depth == longest for depth, _, _ in tried):
                tried.append(
                    (*_follow(proof, bounds, machine, budget.share(TRIAL), longest), proof)
                )
        depth, parts, proof = max(tried, key=lambda entry: entry[0])
        if depth < longest:
            depth, parts = max((depth, parts), _follow(proof, bounds, machine, budget, longest))
        if depth:
            proof = proof.model_copy(update={"parts": 2 * parts + FEW_PARTS})
            return certificate_of(proof, depth, graph, machine)
    return None


def _candidates(graph: Graph) -> Iterator[Discs]:
    """Coordinates alone, or with all that they mix with. Last, every word is kept apart."""
    form = affine_form(graph, graph.programs.step)
    require(form is not None, "the step is not affine")
    assert form is not None
    mixing = tuple(connected_components((form.matrices != 0).any(axis=0))[1].tolist())
    for groups in dict.fromkeys([mixing, tuple(range(graph.dimension))]):
        yield Discs(groups=groups, memory=0, parts=0)
    words = MAX_NUMBERS / graph.dimension / len(graph.initial)
    memory = min(int(np.log(words) / np.log(max(2, graph.letters))), 64)
    yield Discs(groups=mixing, memory=memory, parts=0)


def _follow(
    proof: Discs, bounds: Bounds, machine: Machine, budget: Budget, longest: int
) -> tuple[int, int]:
    """The depth reached, and the parts that it took. A run that fails is tried again in halves.

    The parts that a run needs grow geometrically, so runs shorten to keep within the budget.
    """
    graph, depth, parts, work, stride = bounds.graph, 0, 0, 0, longest
    waiting, cut = list[Boxes](), 0
    with suppress(Rejected):
        sweep = iter(Sweep(proof, bounds, machine))
        while stride and depth < longest:
            run = min(stride, 1 + depth // STRIDE, longest - depth)
            while len(waiting) < run:
                if (boxes := next(sweep, None)) is None:
                    break
                waiting.append(boxes)
                work += LENGTH_WORK + boxes.low.size
                require(work <= MAX_WORK, "the checker would refuse it")
                _pay(budget, LENGTH_SECONDS + NUMBER_SECONDS * boxes.low.size * graph.letters / 4)
            if not waiting:
                return longest, parts  # a partial task has no longer word
            before, spent = cut, budget.meter.spent
            try:
                cut = _decide(Boxes.joined(waiting[:run]), bounds, machine, budget)
            except Rejected:
                stride = run // 2
                continue
            depth, waiting, parts = depth + len(waiting[:run]), waiting[run:], parts + cut
            if FEW_PARTS < before < cut:
                growth = min(GROWTH, 1 + 0.7 * budget.left / (budget.meter.spent - spent))
                stride = min(stride, int(run * math.log(growth, cut / before)))
    return depth, parts


def _decide(boxes: Boxes, bounds: Bounds, machine: Machine, budget: Budget) -> int:
    """A wrong corner ends it at once: no halving would help."""
    call, row = NODE_SECONDS * len(bounds.graph.programs.readout), NUMBER_SECONDS * bounds.head_size
    rng = np.random.default_rng(0)
    states, low, high = boxes.rows(rng.integers(len(boxes.states), size=CORNERS))
    corners = np.where(rng.random(low.shape) < 0.5, low, high).astype(bounds.graph.dtype)
    with suppress(InputError, IndexError):  # an integer part may be out of range
        decided, classes = (
            GraphModel(bounds.graph).readout(corners).argmax(axis=1),
            machine.observe(states),
        )
        require((decided == classes) | (classes == UNDEFINED), "a corner is wrong")
    _pay(budget, 2 * call + row * len(boxes.states))
    parts = 0
    for count in deciding(boxes, bounds, machine):
        _pay(budget, 3 * call + row * count * (LIFTED + bounds.graph.dimension / 4))
        parts += count
    return parts


def _pay(budget: Budget, work: float) -> None:
    require(budget.affords(work), "the budget is spent")
    budget.spend(work)
