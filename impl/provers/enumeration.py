"""Running every word, to as great a length as the time allows. It gives no certificate."""

import time
from itertools import accumulate

import numpy as np

from neuralese.impl.attacks.target import Target
from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.audits.surface.capacity import MAX_LENGTH, count_words
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.budget import Deadline

SAFETY = 0.7
FIRST_SECONDS = 0.05
GROWTH = 16
"""Each round may cost this many times the last, whose timing it is planned from."""

LENGTH_COST = 1000
"""The overhead of one more length, in words."""


def enumerate_words(subject: Subject, target: Target, known: int, deadline: Deadline) -> int:
    """A depth up to which every word is right and clear of a tie; 0 if `known` cannot be passed.

    The first wrong word is offered to `hunt`, and none is shorter.
    """
    machine, proved = subject.machine, 0
    words = count_words(machine, machine.starts, min(target.longest, MAX_LENGTH))
    costs = list(accumulate(count + LENGTH_COST for count in words))
    seconds, allowed = target.stepper.seconds, FIRST_SECONDS
    if known + 1 >= len(costs) or costs[known + 1] * seconds > deadline.left:
        return 0
    while True:
        affordable = int(np.searchsorted(costs, min(allowed, SAFETY * deadline.left) / seconds)) - 1
        depth = max(affordable, proved + 1)
        if depth >= len(costs) or costs[depth] * seconds > SAFETY * deadline.left:
            return proved
        began = time.monotonic()
        surface = audit_surface(subject, depth, 0, budget=float("inf"))
        spent = time.monotonic() - began
        seconds, allowed = spent / costs[depth], GROWTH * max(spent, FIRST_SECONDS)
        if surface.failure:
            target.confirm(surface.failure.row, np.array(surface.failure.word), "enumeration")
        if (unsure := (surface.errors + surface.near_ties)[1:]).any():
            return int(np.argmax(unsure > 0))
        proved = depth
