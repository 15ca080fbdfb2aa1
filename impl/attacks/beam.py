"""A beam on margin, with a share of its width for each pair of task state and rival class.

To first order, a model drifts towards each rival independently, so the worst word for one such
pair extends the worst word for another. A single ranking would keep only the pair that leads now.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.attacks.cells import Grid
from neuralese.impl.attacks.target import Target
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.batches import numbers
from neuralese.impl.runtime.stepper import States

RIVALS = 8
CHILDREN = 16
"""Candidates per place in the beam, when the alphabet is too large to try every letter."""

HISTORY = 2**21
ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Beam:
    """No state is visited twice, so a model with few states is searched in full."""

    width: int
    relative: bool = False
    """Rank by the direction of the logits, which suits a state whose scale is free."""
    spacing: float = 0.0
    """Keep only the worst state in each cell of a grid this fine, so that the beam stays varied."""

    def applies(self, target: Target) -> bool:
        return target.machine.letters > 1 and (target.steady or not self.spacing)

    def steps(self, target: Target) -> Iterator[None]:
        machine, stepper = target.machine, target.stepper
        states, task_states = target.initial, machine.starts
        grid = Grid(target, self.spacing) if self.spacing else None
        history: list[tuple[Indices, Indices]] = []
        seen: set[int] = set()
        while len(history) < min(target.longest, HISTORY // self.width):
            most = target.width(CHILDREN * self.width, states)
            letters, parents = _moves(target, task_states, most)
            if not len(parents):
                return
            states = stepper.take(states, parents)
            batch = target.step(states, task_states[parents], letters, len(history) + 1)
            states, task_states, logits, size, margins = batch
            if margins[worst := int(margins.argmin())] <= target.alarm:
                row, word = _word([*history, (letters, parents)], worst)
                if target.offer(row, word, margins[worst], "beam"):
                    return
            if grid:
                order = np.argsort(margins, kind="stable")
                rows = order[np.unique(grid.slots(batch)[order], return_index=True)[1]]
            else:
                marks, rows = np.unique(_fingerprints(target, states, task_states), True)
                new = np.array([mark not in seen for mark in marks.tolist()])
                marks, rows = marks[new], rows[new]
            gaps = _gaps(logits, size, machine.observations[task_states], relative=self.relative)
            width = min(self.width, max(1, most // min(machine.letters, CHILDREN)))
            chosen = _ranked(gaps[:, rows], task_states[rows])[:width]
            target.budget.spend(1.5e-4 + 8e-9 * gaps.size + 8e-8 * gaps[:RIVALS].size)
            if not grid:
                seen.update(marks[chosen].tolist())
            kept = rows[chosen]
            history.append((letters[kept], parents[kept]))
            states, task_states = stepper.take(states, kept), task_states[kept]
            yield


def _moves(target: Target, task_states: Indices, most: int) -> tuple[Indices, Indices]:
    """Letters, and the rows that take them."""
    count = target.machine.letters * len(task_states)
    moves = np.arange(count) if count <= most else target.rng.integers(count, size=most)
    letters, rows = np.divmod(moves, max(len(task_states), 1))
    defined = target.machine.transitions[letters, task_states[rows]] != UNDEFINED
    return letters[defined], rows[defined]


def _gaps(logits: Floats, size: Floats | float, classes: Indices, *, relative: bool) -> Floats:
    """The lead over each rival, as `[classes, rows]`; infinite where there is no contest."""
    rows = np.arange(len(classes))
    gaps = logits[classes, rows].astype(float) - logits
    if relative:
        gaps /= gaps.sum(axis=0) if len(logits) > 2 else size
    gaps[classes, rows] = gaps[:, classes == UNDEFINED] = np.inf
    return np.asarray(gaps)


def _ranked(gaps: Floats, task_states: Indices) -> Indices:
    """Rows, ordered by their best place within any pair of task state and rival."""
    classes, rows = gaps.shape
    rivals = np.broadcast_to(np.arange(classes)[:, None], gaps.shape)
    if classes > RIVALS:
        rivals = np.argpartition(gaps, RIVALS, axis=0)[:RIVALS]
        gaps = np.take_along_axis(gaps, rivals, axis=0)
    by_gap = np.argsort(gaps, axis=None)
    pairs = (task_states * classes + rivals).ravel()[by_gap]
    grouped = np.argsort(pairs.astype(np.min_scalar_type(pairs.max(initial=0))), kind="stable")
    ordered = pairs[grouped]
    places = np.empty(gaps.size)
    within = np.arange(gaps.size) - np.searchsorted(ordered, ordered)
    places[by_gap[grouped]] = within + grouped / max(gaps.size, 1)
    places[~np.isfinite(gaps).ravel()] += rows
    return np.argsort(places.reshape(gaps.shape).min(axis=0))


def _fingerprints(target: Target, states: States, task_states: Indices) -> NDArray[np.uint64]:
    """A hash of each row's task state and numbers."""
    bits = np.vstack([numbers(states), task_states], dtype=float).view(np.uint64)
    target.budget.spend(4e-9 * bits.size + 1.5e-7 * len(task_states))
    mixed = (bits ^ bits >> np.uint64(32)) * np.cumprod(np.full(len(bits), ODD))[:, None]
    return np.asarray((mixed ^ mixed >> np.uint64(29)).sum(axis=0))


def _word(history: list[tuple[Indices, Indices]], row: int) -> tuple[int, Indices]:
    word = []
    for letters, parents in reversed(history):
        word.append(letters[row])
        row = int(parents[row])
    return row, np.array(word[::-1])
