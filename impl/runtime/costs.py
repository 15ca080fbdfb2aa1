"""The work of one step and one decision, from formulas and never from a clock."""

from typing import NamedTuple

import numpy as np

from neuralese.impl.graphs.graph import Depends, dependence
from neuralese.impl.runtime.batches import row_bytes
from neuralese.impl.runtime.stepper import States, Stepper
from neuralese.impl.runtime.stepping import GraphStepper

NODE = 5e-6
ARRAY_ROW = 1.5
STREAMED = 12
"""Reading the weights once costs as much as this many rows."""

GROWTH = 1.25


class Cost(NamedTuple):
    call: float
    row: float

    def of(self, rows: float) -> float:
        return self.call + self.row * rows


class Costs:
    """A stepper's cost on a batch. A state that grows is counted again whenever it has grown."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self._known: dict[int, Cost] = {}

    def at(self, states: States) -> Cost:
        size = int(np.log(1 + row_bytes(states)) / np.log(GROWTH))
        if size not in self._known:
            if isinstance(self.stepper, GraphStepper):
                programs = self.stepper.graph.programs
                varying = [Depends.STATE in on for on in dependence(programs.step)]
                call = NODE * (4 + sum(varying) + len(programs.readout))
                row = ARRAY_ROW * self.stepper.seconds
            else:
                from neuralese.impl.runtime.counting import count_step

                call, row = count_step(self.stepper, states)
            self._known[size] = Cost(call + STREAMED * row, row)
        return self._known[size]
