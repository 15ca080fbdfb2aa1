"""Machines whose outputs lie on their transitions."""

from dataclasses import dataclass, replace

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine


@dataclass(frozen=True, eq=False)
class Mealy:
    """`outputs[a, s]` is a class of `graph`, in which no state is observed."""

    graph: Machine
    outputs: Indices

    def as_task(self) -> Machine:
        """The machine that shows the last letter's output, and nothing on the empty word.

        The first states are the graph's own. One more follows for each pair of a state and an
        output with which it is entered.
        """
        graph, classes = self.graph, len(self.graph.classes)
        defined = graph.transitions != UNDEFINED
        pairs, numbers = np.unique(
            (graph.transitions * classes + self.outputs)[defined], return_inverse=True
        )
        transitions = graph.transitions.copy()
        transitions[defined] = graph.states + numbers
        entered, shown = np.divmod(pairs, classes)
        names = graph.state_names
        return replace(
            graph,
            transitions=np.hstack([transitions, transitions[:, entered]]),
            observations=np.append(graph.observations, shown),
            state_names=names and (*names, *(names[state] for state in entered)),
        )


def without_empty_word(machine: Machine) -> Machine:
    """The same task, except that it asks for no decision before the first letter.

    The starts keep their numbers. A word that returns to one arrives at an observed copy.
    """
    starts = np.unique(machine.starts)
    arrival = np.append(np.arange(machine.states), UNDEFINED)
    arrival[starts] = machine.states + np.arange(len(starts))
    original = np.append(np.arange(machine.states), starts)
    observations = machine.observations[original]
    observations[starts] = UNDEFINED
    names = machine.state_names
    return replace(
        machine,
        transitions=arrival[machine.transitions[:, original]],
        observations=observations,
        state_names=names and tuple(names[state] for state in original),
    )
