"""Finding the coarsest quotient of a task that serves a scope."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from neuralese.impl.bridge.equations import Abstraction, through
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.machines.quotient import minimal_quotient


def discover(task: Machine, letters: Collection[str] | None = None) -> Abstraction:
    """Merge the reachable states that no word over `letters` tells apart.

    The history may have used any letter, so every state that the whole alphabet reaches is kept.
    """
    whole = minimal_quotient(task)
    blocks, scope = whole.block_of, np.arange(task.letters)
    if letters is not None:
        scope = np.unique(task.encode(letters))
        narrowed = replace(
            whole.machine,
            alphabet=task.spell(scope),
            transitions=whole.machine.transitions[scope],
            starts=np.arange(whole.machine.states),
        )
        blocks = through(minimal_quotient(narrowed).block_of, blocks)
    return _numbered(task, blocks, scope)


def _numbered(task: Machine, blocks: Indices, scope: Indices) -> Abstraction:
    """Number the blocks by their lowest states, so that no algorithm's order enters a file."""
    found, first = np.unique(blocks, return_index=True)
    lowest = np.sort(first[found != UNDEFINED])
    class_of = through(np.argsort(blocks[lowest]), blocks)
    quotient = Machine(
        task.spell(scope),
        through(class_of, task.transitions[np.ix_(scope, lowest)]),
        task.observations[lowest],
        class_of[task.starts],
        task.class_names,
    )
    return Abstraction(class_of, quotient)
