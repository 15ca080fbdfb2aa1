"""A model's programs together with its weights: what every verdict is about."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.model import ArrayModel, Floats
from neuralese.impl.machines.machine import Machine
from neuralese.spec.graph import Node, Program, Programs

CAPTURED = "graph"
"""Stands where an array file has its dynamics."""


class Depends(Flag):
    """What a value changes with."""

    NOTHING = 0
    LETTER = auto()
    STATE = auto()


@dataclass(frozen=True, eq=False)
class Graph:
    """The state is one flat vector. `arrays` is the array model that it was built from, if any."""

    programs: Programs
    weights: Mapping[str, NDArray[Any]]
    arrays: ArrayModel | None = None

    @property
    def initial(self) -> Floats:
        return self.weights["initial"]

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        return self.initial.dtype

    @property
    def dimension(self) -> int:
        return int(self.initial.shape[1])

    @property
    def letters(self) -> int:
        return self.programs.letters

    @property
    def classes(self) -> int:
        return self.programs.readout[-1].size

    @property
    def dynamics(self) -> str:
        return CAPTURED if self.arrays is None else self.arrays.dynamics

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that defines the model: its array file, or its programs and weights."""
        if self.arrays is not None:
            return self.arrays.digest
        content = hashlib.sha256(self.programs.model_dump_json().encode())
        for name, array in sorted(self.weights.items()):
            content.update(f"{name!r} {array.dtype.name} {array.shape}".encode())
            content.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return content.hexdigest()

    def fit(self, machine: Machine) -> Machine:
        """The task with one class per logit, or an error that names the mismatch."""
        if self.arrays is not None:
            return self.arrays.fit(machine)
        return machine.fitted(starts=len(self.initial), letters=self.letters, logits=self.classes)


def dependence(program: Program) -> list[Depends]:
    found: list[Depends] = []
    for node in program:
        found.append(depends_on(node, found))
    return found


def depends_on(node: Node, earlier: Sequence[Depends]) -> Depends:
    """Of one node, given the same for the nodes before it."""
    own = {"state": Depends.STATE, "letter": Depends.LETTER}.get(node.operation, Depends.NOTHING)
    for place in node.inputs:
        own |= earlier[place]
    return own
