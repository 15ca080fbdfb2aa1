"""Where a learned machine and a task differ, and whether a convention explains it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, permutations, product
from typing import NamedTuple

import numpy as np

from neuralese.impl.learning.queries import Word
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.machines.quotient import minimal_quotient

MOST_PERMUTED_LETTERS = 5
MOST_REVERSED_ENTRIES = 2**26


class Convention(NamedTuple):
    """The learned machine is the task, once it is read in this way."""

    reverse: bool
    """The last letter acts first."""
    letters: tuple[int, ...]
    """The task's letter for each of the model's."""
    classes: dict[int, int]
    """The task's class for each logit that wins somewhere."""


class _Path(NamedTuple):
    """A word as its last letter and the word before, so that a long chain stays linear."""

    row: int
    letter: int = UNDEFINED
    before: "_Path | None" = None

    def word(self) -> Word:
        letters, path = [], self
        while path.before is not None:
            letters.append(path.letter)
            path = path.before
        return Word(self.row, tuple(reversed(letters)))


def first_difference(learned: Machine, task: Machine) -> tuple[Word, int, int] | None:
    """A shortest word, not empty, that they answer differently, with the two answers."""
    for path, given, wanted in _answer_pairs(learned, task):
        if given != wanted:
            return path.word(), given, wanted
    return None


def convention(learned: Machine, task: Machine) -> Convention | None:
    """The plainest reading under which the machines agree on every word but the empty one."""
    orders = permutations(range(task.letters))
    tried = list(islice(orders, None if task.letters <= MOST_PERMUTED_LETTERS else 1))
    readings = [(False, task), (True, _reversal(task, 4 * learned.states + 4))]
    found = []
    for order, (reverse, machine) in product(tried, readings):
        moved = machine and replace(machine, transitions=machine.transitions[list(order)])
        if moved and (classes := _renaming(learned, moved)):
            renamed = any(logit != meant for logit, meant in classes.items())
            reordered = order != tried[0]
            changes = (reverse + renamed + reordered, reordered, renamed)
            found.append((changes, Convention(reverse, order, classes)))
    return min(found, key=lambda entry: entry[0])[1] if found else None


def _answer_pairs(learned: Machine, task: Machine) -> Iterator[tuple[_Path, int, int]]:
    """Both answers on a shortest word to each pair of states at which the task asks."""
    own, other = learned.transitions.T.tolist(), task.transitions.T.tolist()
    starts = zip(learned.starts.tolist(), task.starts.tolist(), strict=True)
    queue = deque((_Path(row), *pair) for row, pair in enumerate(starts))
    seen = set()
    while queue:
        path, state, place = queue.popleft()
        for letter, pair in enumerate(zip(own[state], other[place], strict=True)):
            if pair in seen or pair[1] == UNDEFINED:
                continue
            seen.add(pair)
            longer = _Path(path.row, letter, path)
            given = UNDEFINED if pair[0] == UNDEFINED else learned.observations.item(pair[0])
            if (wanted := task.observations.item(pair[1])) != UNDEFINED:
                yield longer, given, wanted
            if pair[0] != UNDEFINED:
                queue.append((longer, *pair))


def _renaming(learned: Machine, task: Machine) -> dict[int, int] | None:
    forward: dict[int, int] = {}
    backward: dict[int, int] = {}
    for _, given, wanted in _answer_pairs(learned, task):
        matched = forward.setdefault(given, wanted), backward.setdefault(wanted, given)
        if given == UNDEFINED or matched != (wanted, given):
            return None
    return forward


def _reversal(task: Machine, most: int) -> Machine | None:
    """The task read from the last letter to the first, unless a start needs over `most` states.

    By Brzozowski's construction, a state is the answer that each state of the task would give.
    """
    if not task.complete:
        return None
    task = minimal_quotient(task).machine
    states = [(start, task.observations) for start in task.starts.tolist()]
    most = min(most * len(states), MOST_REVERSED_ENTRIES // (task.letters * task.states))
    numbers: dict[tuple[int, bytes], int] = {}
    rows = []
    for start, answers in states:
        row = []
        for moved in answers[task.transitions]:
            row.append(numbers.setdefault((start, moved.tobytes()), len(states)))
            if row[-1] == len(states):
                states.append((start, moved))
        rows.append(row)
        if len(states) > most:
            return None
    shown = np.array([answers[start] for start, answers in states])
    return Machine(task.alphabet, np.array(rows).T, shown, np.arange(len(task.starts)))
