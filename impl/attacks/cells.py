"""A coarse grid on states. Two states in one cell are taken to have much the same future."""

import numpy as np

from neuralese.impl.attacks.target import Batch, Target
from neuralese.impl.machines.machine import Indices
from neuralese.impl.runtime.batches import numbers

BITS = 20
PROJECTIONS = 6
MARGIN_STEP = 0.5


class Grid:
    """A cell is the task state, the margin, and a few projections of the state on a log scale.

    Cells are hashed to `2**BITS` slots; a collision only hides a cell.
    """

    def __init__(self, target: Target, step: float) -> None:
        self.budget = target.budget
        dimension = len(numbers(target.starts(np.array([0]))[0]))
        axes = target.rng.normal(size=(PROJECTIONS, dimension)) / (step * np.sqrt(dimension))
        self.axes = axes.astype(np.float32)
        self.factors = target.rng.integers(2**62, size=PROJECTIONS + 2) * 2 + 1

    def slots(self, batch: Batch) -> Indices:
        states = numbers(batch.states)
        self.budget.spend(4e-5 + 3e-9 * states.size + 5e-8 * len(batch.margins))
        squashed = np.copysign(np.log(1 + np.abs(states)), states)
        places = np.vstack([self.axes @ squashed, batch.margins.clip(-1, 64) / MARGIN_STEP])
        whole = np.floor(np.nan_to_num(places, posinf=0, neginf=0)).astype(np.int64)
        mixed = self.factors[1:] @ whole + self.factors[0] * batch.task_states
        return np.asarray((mixed >> (63 - BITS)) & (2**BITS - 1))
