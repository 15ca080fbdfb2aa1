"""A model that comes with no task."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.groups import all_permutations, permutation_action
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import ModelLike, Subject, load_subject, resolve_model
from neuralese.spec.errors import InputError


def load_alone(
    model: ModelLike, dynamics: str | None, device: str | None, letters: Sequence[str] | None
) -> Subject:
    """The model, held to a machine that has its letters, starts and classes and nothing else."""
    found = resolve_model(model, dynamics)
    if isinstance(found, Graph):
        count, starts = found.letters, len(found.initial)
    else:
        from neuralese.impl.models.guard import Guarded
        from neuralese.impl.models.states import count_rows

        count = getattr(found, "letter_count", 0) or 0
        starts = count_rows(Guarded(found, None).initial())
    if letters is None and not count:
        raise InputError(
            "this model does not say how many letters it has; name them in its order with "
            "--letters, as in --letters 0,1"
        )
    alphabet = tuple(map(str, range(count) if letters is None else letters))
    if count and len(alphabet) != count:
        raise InputError(f"the model has {count} letters, but --letters names {len(alphabet)}")
    zero = np.zeros(1, dtype=np.int64)
    blank = Machine(alphabet, np.tile(zero, (len(alphabet), 1)), zero, zero.repeat(starts))
    arrays = found.arrays if isinstance(found, Graph) else None
    if isinstance(arrays, OperatorArrays) and arrays.entries is not None:
        # Its letters are permutations by construction, so it fits no other table.
        action = permutation_action(len(arrays.entries))
        names = action.alphabet if letters is None else alphabet
        blank = replace(action, alphabet=names, class_names=None)
    subject = load_subject(found, blank, device=device)  # type: ignore[arg-type]
    name = str(model) if found is not model and not isinstance(model, dict) else subject.model_name
    return replace(subject, model_name=name, task_name="the learned machine")


def held_to(subject: Subject, machine: Machine) -> Subject:
    """A copy with another machine of the same shape. It keeps what is known about the model."""
    arrays = subject.arrays if subject.code is None else None
    if (
        isinstance(arrays, OperatorArrays)
        and arrays.entries is not None
        and not np.array_equal(machine.transitions, all_permutations(len(arrays.entries)))
    ):
        summed = replace(arrays, operators=arrays.matrices(), entries=None)
        return replace(subject, machine=machine, given=summed)
    other = copy.copy(subject)
    object.__setattr__(other, "machine", machine)
    return other
