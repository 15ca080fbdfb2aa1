"""Finding the coarsest quotient of a task that serves a scope."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from neuralese.impl.checkpoints.equations import Abstraction, through
from neuralese.impl.machines.machine import Machine
from neuralese.impl.machines.quotient import minimal_quotient


def discover(task: Machine, letters: Collection[str] | None = None) -> Abstraction:
    """Merge the reachable states that no word over `letters` tells apart.

    The history may have used any letter, so every state that the whole alphabet reaches is kept.
    """
    whole = minimal_quotient(task)
    if letters is None:
        return Abstraction(whole.block_of, whole.machine)
    scope = np.unique(task.encode(letters))
    narrowed = replace(
        whole.machine,
        alphabet=task.spell(scope),
        transitions=whole.machine.transitions[scope],
        starts=np.arange(whole.machine.states),
    )
    coarser = minimal_quotient(narrowed)
    return Abstraction(through(coarser.block_of, whole.block_of), coarser.machine)
