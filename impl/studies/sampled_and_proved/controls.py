"""Models built by hand, whose brackets are known."""

import numpy as np

from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import array_model
from neuralese.impl.machines.machine import Machine

PLANTED_LENGTH = 40
GAIN = 8.0


def exact(task: Machine) -> Graph:
    """A tanh recurrence that holds ±1 for each task state, and 1 in a last coordinate."""
    size = task.states
    moves = np.eye(size)[task.transitions].mT
    operators = np.zeros((task.letters, size + 1, size + 1))
    operators[:, :size, :size], operators[:, :size, size] = moves, moves.sum(axis=2) - 1
    operators[:, size, size] = 1
    initial = np.append(2 * np.eye(size)[task.starts] - 1, [[1]], axis=1)
    arrays = {"operators": GAIN * operators, "readout": _readout(task), "initial": initial}
    return graph_of(array_model("tanh", arrays))


def planted(task: Machine) -> Graph:
    """One-hot, with a count of the first letter's run that outvotes them at `PLANTED_LENGTH`.

    The first letter must leave the start where it is, in class 0.
    """
    size, readout = task.states, _readout(task)
    operators = np.zeros((task.letters, size + 1, size + 1))
    operators[:, :size, :size], operators[0, size] = np.eye(size)[task.transitions].mT, 1
    readout[1, size] = 1 / (PLANTED_LENGTH - 0.5)
    arrays = {"operators": operators, "readout": readout, "initial": np.eye(size + 1)[task.starts]}
    return graph_of(array_model("linear", arrays))


def _readout(task: Machine) -> np.typing.NDArray[np.float64]:
    """Each state votes for its class, and the last coordinate for none."""
    return np.pad(np.eye(len(task.classes))[task.observations].T, ((0, 0), (0, 1)))
