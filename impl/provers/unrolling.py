"""A certificate of finite depth for a nonlinear model: every word, with its rounding errors."""

from contextlib import suppress

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.regions import Frontier, Words
from neuralese.impl.certificates.rounding import Rejected, require
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers.work import SetWork
from neuralese.impl.provers.writing import certificate_of
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate, Regions

ORDER = 2
"""Used once plain intervals, which are far cheaper, grow too wide."""


def prove_unrolled(
    model: Graph | ArrayModel, machine: Machine, depth: int, budget: Budget | None = None
) -> Certificate | None:
    """A certificate for as many letters as can be followed in time, up to `depth`."""
    model, best, order, goal = graph_of(model), None, 0, 1
    budget = budget or Budget()
    with np.errstate(all="ignore"), suppress(Rejected):
        while goal <= depth:
            reached = _unroll(Frontier(model, machine, order), goal, budget)
            if reached > (best.steps if best else 0):
                best = Regions(boxes=(), steps=reached, order=order)
            if reached == goal:
                doubling = machine.letters == 1
                goal = max(goal + 1, min(depth, 2 * goal if doubling else 0))
            elif order == ORDER or budget.passed:
                break
            else:
                order = ORDER
    return certificate_of(best, best.steps, model, machine) if best else None


def _unroll(walk: Frontier, depth: int, budget: Budget) -> int:
    """The depth up to which every word is decided, or 0 if time ran out."""
    walk.extend(Words.empty(Boxes.starts(walk.model, walk.machine), walk.order))
    work = SetWork(walk.model)
    while walk.pending:
        if budget.passed:
            return 0
        behind = walk.pending[-1][0].length
        try:
            words = walk.advance()
            budget.spend(work.of(len(words.states), words.latents.order))
            require(walk.decided(words), "a decision may be wrong")
        except Rejected:
            depth = min(depth, behind)
            continue
        if words.length < depth:
            walk.extend(words)
    return depth
