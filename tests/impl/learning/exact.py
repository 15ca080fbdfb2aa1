"""Models that are exactly a machine."""

import numpy as np

from neuralese import load_task, task_from_step


def exact(machine):
    """The arrays of a one-hot linear model."""
    codes = np.eye(machine.states)
    return {
        "operators": codes[machine.transitions].mT,
        "readout": np.eye(len(machine.classes))[machine.observations].T,
        "initial": codes[machine.starts],
    }


def forgetful(name, memory):
    """The task for `memory` letters, after which it stays in its start."""
    task = load_task(name)

    def step(state, letter):
        place, length = state
        return (task.transitions.item(letter, place), length + 1) if length < memory else (0, 99)

    def observe(state):
        return task.observations.item(state[0])

    return task_from_step(step, alphabet=range(task.letters), start=(0, 0), observe=observe)
