"""All depths for any model whose reachable states are finitely many, bit for bit.

Like enumeration, this runs the model as it was given, here, and so yields no certificate.
"""

from collections.abc import Callable, Hashable

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.batches import joined, row_bytes
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.costs import Costs
from neuralese.impl.runtime.decisions import expected_codes, margins
from neuralese.impl.runtime.stepper import States, own_stepper

MAX_BYTES = 2**26
MOST_PER_STATE = 256
"""A model with more states than this for each state of the task is taken to have no end of them."""


def closed_states(subject: Subject, budget: Budget) -> int | None:
    """How many states the model can reach, if they are few and all decide rightly.

    Batches show cheaply whether they are few. Then every step is taken alone, as a witness is.
    """
    if getattr(getattr(subject.code, "inner", None), "black_box", None):
        return None  # its state is the word so far
    with np.errstate(all="ignore"):
        if _close(subject, budget, alone=False) is None:
            return None
        if subject.code is None:
            return _close(subject, budget, alone=True)
        from neuralese.impl.models.purity import watching

        with watching(getattr(subject.code, "inner", subject.code)) as watch:
            count = _close(subject, budget, alone=True)
    return None if watch.impurity or getattr(subject.code, "impurity", None) else count


def _close(subject: Subject, budget: Budget, *, alone: bool) -> int | None:
    machine, stepper = subject.machine, own_stepper(subject)
    costs, expected, seen = Costs(stepper), expected_codes(machine), set[Hashable]()
    states, places = stepper.initial(), machine.starts
    size = row_bytes(states)
    while len(places):
        letters, rows = np.nonzero(machine.transitions[:, places] != UNDEFINED)
        if not len(rows):
            break
        cost, count = costs.at(states), len(rows)
        work = count * cost.of(1) * 4 if alone else cost.of(count) + count * 1e-6
        if (len(seen) + count) * size > MAX_BYTES or not budget.affords(work):
            return None
        budget.spend(work)
        places, parts = machine.transitions[letters, places[rows]], []
        for some in np.arange(count)[:, None] if alone else [np.arange(count)]:
            parts.append(after := stepper.step(stepper.take(states, rows[some]), letters[some]))
            right = margins(stepper.logits(after, 0)[0], expected[places[some]]) > 0
            if row_bytes(after) != size or not right.all():
                return None
        states = joined(parts)
        fresh = _unseen(seen, _keys(states), places)
        if len(seen) > MOST_PER_STATE * machine.states:
            return None
        states, places = stepper.take(states, fresh), places[fresh]
    return len(seen)


def _unseen(seen: set[Hashable], key: Callable[[int], Hashable], places: Indices) -> Indices:
    fresh = []
    for row, place in enumerate(places.tolist()):
        if (found := (place, key(row))) not in seen:
            seen.add(found)
            fresh.append(row)
    return np.array(fresh, dtype=np.int64)


def _keys(states: States) -> Callable[[int], Hashable]:
    """Every bit of a row, with its shapes and dtypes."""
    if isinstance(states, np.ndarray):
        return lambda row: states[:, row].tobytes()
    import torch

    from neuralese.impl.models.states import leaves

    parts = [part.detach().cpu().resolve_conj() for part in leaves(states)]
    layout = tuple((part.shape[1:], part.dtype) for part in parts)
    bits = np.hstack(
        [
            p.reshape(len(p), -1)
            .clone(memory_format=torch.contiguous_format)
            .view(torch.uint8)
            .numpy()
            for p in parts
        ]
    )
    return lambda row: (layout, bits[row].tobytes())
