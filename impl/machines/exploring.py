"""A task from a Python step function."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from neuralese.impl.code import user_code
from neuralese.impl.machines.listed import MAX_TRANSITIONS, ordered
from neuralese.impl.machines.machine import UNDEFINED, Machine, listing
from neuralese.impl.progress import progress
from neuralese.spec.errors import InputError, TooLargeError

MAX_STATES = 1_000_000


def task_from_step(
    step: Callable[[Any, Any], Hashable],
    *,
    alphabet: Iterable[object],
    start: Hashable,
    observe: Callable[[Any], object] = lambda state: state,
    classes: Sequence[object] | None = None,
) -> Machine:
    """The machine of every state that `step(state, letter)` reaches from `start`.

    Args:
        step: Returns the next state, which must be hashable, or None for a missing transition.
        alphabet: The letters in the model's order. Each is named by its `str`.
        start: The first state.
        observe: Returns a state's class, or None to ask for no decision. By default, the state.
        classes: The classes in the order of the logits. Without it, whole numbers from 0 up and
            booleans are logit indices, and anything else is sorted by name.
    """
    if isinstance(alphabet, set | frozenset):
        raise InputError("the alphabet is a set, which has no order; list it in the model's order")
    letters = list(alphabet)
    most = min(MAX_STATES, MAX_TRANSITIONS // max(len(letters), 1))
    states, rows = [start], []
    with user_code("the task's step"), progress("states", None) as advance:
        numbers: dict[Hashable, int] = {None: UNDEFINED, start: 0}
        for state in states:
            row = []
            for letter in letters:
                target = step(state, letter)
                row.append(numbers.setdefault(target, len(states)))
                if row[-1] == len(states):
                    states.append(target)
            rows.append(row)
            if len(states) > most:
                raise TooLargeError(
                    f"the step function reaches over {most:,} states, such as "
                    f"{repr(states[-1])[:60]}; a task has finitely many"
                )
            advance(1)
    with user_code("the task's observe"):
        observations, names = _classified([observe(state) for state in states], classes)
    return Machine(
        tuple(map(str, letters)),
        np.array(rows).T,
        np.array(observations),
        np.array([0]),
        names,
        tuple(map(str, states)),
    )


def _classified(
    shown: list[object], classes: Sequence[object] | None
) -> tuple[list[int], tuple[str, ...] | None]:
    values = [value for value in dict.fromkeys(shown) if value is not None]
    if not values:
        raise InputError("observe returns None in every state, so the task asks for nothing")
    if classes is None and all(
        isinstance(value, int | np.integer | np.bool_) and value >= 0 for value in values
    ):
        return [UNDEFINED if value is None else int(value) for value in shown], None  # type: ignore[call-overload]
    if classes is None:
        rank = {name: number for number, name in enumerate(ordered(map(str, values)))}
        classes = sorted(values, key=lambda value: rank[str(value)])
    index = {None: UNDEFINED} | {value: number for number, value in enumerate(classes)}
    if strays := [repr(value) for value in values if value not in index]:
        raise InputError(f"observe returns {listing(strays)}, which the classes leave out")
    return [index[value] for value in shown], tuple(map(str, classes))
