"""The local equations that make a quotient good for every continuation, by claim N1.

Nothing here knows how the quotient was found.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.checkpoint import QuotientCheck


@dataclass(frozen=True, eq=False)
class Abstraction:
    """A map from a task's states to classes, and a machine on those classes."""

    class_of: Indices
    """`UNDEFINED` for a state that no word reaches."""
    machine: Machine
    """Its alphabet is the scope: all of the task's letters, or some."""

    @property
    def digest(self) -> str:
        content = self.machine.digest.encode() + self.class_of.astype("<i8").tobytes()
        return hashlib.sha256(content).hexdigest()


def through(table: Indices, values: Indices) -> Indices:
    """Each value's entry in `table`. `UNDEFINED` stays so."""
    return np.where(values == UNDEFINED, UNDEFINED, table[values])


def check_equations(task: Machine, abstraction: Abstraction) -> QuotientCheck:
    """Require O(s) = Ō(q(s)) and q(F_a(s)) = F̄_a(q(s)) on a set of states that no word leaves."""
    quotient, mapped = abstraction.machine, abstraction.class_of != UNDEFINED
    states = np.flatnonzero(mapped)
    classes, successors = abstraction.class_of[states], task.transitions[:, states]
    _require(mapped[task.starts], task.starts, "is a start without a class")
    _require(mapped[successors] | (successors == UNDEFINED), states, "leads to an unmapped state")

    observed = task.observations[states] == quotient.observations[classes]
    _require(observed, states, "is observed otherwise than its class")
    stepped = through(abstraction.class_of, successors[task.encode(quotient.alphabet)])
    commutes = stepped == quotient.transitions[:, classes]
    _require(commutes, states, "steps otherwise than its class")
    return QuotientCheck(
        states=len(states), classes=quotient.states, equations=observed.size + commutes.size
    )


def _require(holds: NDArray[np.bool_], states: Indices, fault: str) -> None:
    """The last axis of `holds` runs over `states`."""
    if not holds.all():
        state = states[np.argwhere(~holds)[0, -1]]
        raise Withheld("failed_check", f"the quotient is wrong: state {state} {fault}")
