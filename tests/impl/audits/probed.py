"""Small models whose behaviour under every audit is known in closed form."""

import numpy as np
import torch

from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine

PARTIAL = Machine(
    ("open", "send", "close", "ping"),
    np.array([[1, -1, -1], [-1, 2, 1], [-1, 0, -1], [0, 1, 2]]),
    np.array([0, 1, -1]),
    np.array([0]),
)
"""A session that may close only after an even number of sends. The odd state is not observed."""

IDLE = Machine(("a",), np.array([[0, 1]]), np.array([0, 1]), np.array([0]))


def exact(task):
    """One-hot states, as arrays for linear dynamics."""
    machine = load_task(task)
    states = np.vstack([np.eye(machine.states), np.zeros(machine.states)])
    classes = np.vstack([np.eye(len(machine.classes)), np.zeros(len(machine.classes))])
    return {
        "operators": states[machine.transitions].mT,
        "readout": classes[machine.observations].T,
        "initial": states[machine.starts],
    }


def turning(angle, scale=1.0):
    """For IDLE: each step turns the plane, and the margin after k steps is 2·cos(k·angle)."""
    cos, sin = np.cos(angle), np.sin(angle)
    return {
        "operators": scale * np.array([[[cos, -sin], [sin, cos]]]),
        "readout": np.array([[1.0, 0], [-1, 0]]),
        "initial": np.array([[1.0, 0]]),
    }


class Nested:
    """An exact model whose state is a nest: the task's state, a useless vector and a clock."""

    def __init__(self, task):
        self.arrays = {name: torch.tensor(array) for name, array in exact(task).items()}

    def initial(self):
        own = self.arrays["initial"]
        rest = torch.ones(len(own), 2, 2).double(), torch.zeros(len(own), dtype=torch.int64)
        return {"own": own, "rest": rest}

    def step(self, state, actions):
        own = (self.arrays["operators"][actions] @ state["own"].unsqueeze(-1)).squeeze(-1)
        useless, clock = state["rest"]
        return {"own": own, "rest": (useless, clock + 1)}

    def readout(self, state):
        return state["own"] @ self.arrays["readout"].T


def whole_sequence_parity(tokens):
    """Logits at every position."""
    return torch.nn.functional.one_hot(tokens.cumsum(1) % 2, 2).float()
