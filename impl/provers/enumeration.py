"""Running every word on the model as it was given, as deep as the budget allows.

It gives no certificate.
"""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.attacks.target import Target
from neuralese.impl.audits.surface.audit import Origin, audit_surface
from neuralese.impl.audits.surface.capacity import MAX_LENGTH, count_words
from neuralese.impl.runtime.budget import Budget

FIRST_WORK = 0.05
GROWTH = 16
"""Each round may cost this many times the last, so a short witness is found early."""

LENGTH_WORK = 1e-3
WORD_WORK = 2e-8
CLASS_WORK = 1e-9
STATE_WORK = 1e-7


class _Late(Exception):
    pass


def enumerate_words(target: Target, known: int, budget: Budget) -> int:
    """A depth up to which every word is right and clear of a tie; 0 if `known` cannot be passed.

    The first wrong word is offered to the target, and none is shorter.
    """
    costs = list(_costs(target, budget.left))
    proved, allowed = 0, FIRST_WORK
    if known + 1 >= len(costs):
        return 0
    while not budget.passed:
        depth = max(int(np.searchsorted(costs, allowed)) - 1, proved + 1)
        while depth > proved and (depth >= len(costs) or not budget.affords(costs[depth])):
            depth -= 1
        if depth == proved:
            break
        try:
            right = _right_through(target, depth, costs[depth], budget)
        except _Late:
            break
        if right < depth:
            return right
        proved, allowed = depth, GROWTH * max(costs[depth], FIRST_WORK)
    return proved


def affordable_depth(target: Target, work: float) -> int:
    """The length up to which that much work runs every word."""
    return max(0, len(list(_costs(target, work))) - 1)


def _costs(target: Target, most: float) -> Iterator[float]:
    """The work of running all words of up to 0, 1, 2, … letters, while it is at most `most`."""
    machine, own = target.machine, target.replayer
    states, zero = own.stepper.take(own.stepper.initial(), slice(1)), np.zeros(1, dtype=np.int64)
    longest = int(min(target.longest, MAX_LENGTH, most / _per_length(target)))
    total = 0.0
    for length, count in enumerate(count_words(machine, machine.starts, longest)):
        if length and not target.steady:
            states = own.stepper.step(states, zero)
        cost = own.costs.at(states)
        each = cost.row + WORD_WORK + CLASS_WORK * len(machine.classes)
        total += _per_length(target) + count * (each + cost.call / 2048) + cost.call
        if total > most:
            return
        yield total


def _per_length(target: Target) -> float:
    return LENGTH_WORK + STATE_WORK * target.machine.states


def _right_through(target: Target, depth: int, work: float, budget: Budget) -> int:
    subject, machine = target.subject, target.machine
    words, before = sum(count_words(machine, machine.starts, depth)), budget.meter.spent

    def watch(done: float) -> None:
        budget.spend(work * done / words)
        if budget.late:
            raise _Late

    # A fast form may round in its own way. From an origin, the audit runs the user's code alone.
    origin = None if target.exact else Origin(subject.model.initial(), machine.starts)
    surface = audit_surface(subject, depth, 0, origin=origin, budget=float("inf"), watch=watch)
    budget.meter.spent = before + work  # the audit's blocks may differ from run to run
    if surface.failure:
        target.confirm(surface.failure.row, np.array(surface.failure.word), "enumeration")
    unsure = (surface.errors + surface.near_ties)[1:]
    return int(np.argmax(unsure > 0)) if unsure.any() else depth
