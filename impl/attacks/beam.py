"""A beam on margin, with a share of its width for each pair of task state and rival class.

To first order, a model drifts towards each rival independently, so the worst word for one such
pair extends the worst word for another. A single ranking would keep only the pair that leads now.
"""

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.attacks.target import Target
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.budget import Deadline
from neuralese.impl.runtime.stepper import States

RIVALS = 8
CHILDREN = 16
"""Candidates per place in the beam, when the alphabet is too large to try every letter."""

HISTORY = 2**21
ODD = np.uint64(0x9E3779B97F4A7C15)


def beam(target: Target, deadline: Deadline, *, width: int, relative: bool) -> None:
    """`relative` ranks by the direction of the logits, which suits a state whose scale is free.

    No state is visited twice, so a model with few states is searched in full, whatever its margins.
    """
    machine, stepper = target.machine, target.stepper
    states, task_states = stepper.initial(), machine.starts
    history: list[tuple[Indices, Indices]] = []
    seen: set[int] = set()
    while len(history) < min(target.longest, HISTORY // width) and not deadline.passed:
        letters, parents = _moves(target, task_states, CHILDREN * width)
        if not len(parents):
            return
        states = stepper.step(stepper.take(states, parents), letters)
        task_states = machine.transitions[letters, task_states[parents]]
        logits, size = stepper.logits(states, 0)
        margins = target.margins_of(logits, task_states)
        if margins[worst := int(margins.argmin())] <= 0:
            row, word = _word([*history, (letters, parents)], worst)
            if target.confirm(row, word, "beam"):
                return
        marks, distinct = np.unique(_fingerprints(states, task_states), return_index=True)
        new = np.array([mark not in seen for mark in marks.tolist()])
        gaps = _gaps(logits, size, machine.observations[task_states], relative=relative)
        chosen = _ranked(gaps[:, distinct[new]], task_states[distinct[new]])[:width]
        kept = distinct[new][chosen]
        seen.update(marks[new][chosen].tolist())
        history.append((letters[kept], parents[kept]))
        states, task_states = stepper.take(states, kept), task_states[kept]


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


def _fingerprints(states: States, task_states: Indices) -> NDArray[np.uint64]:
    """A hash of each row's task state and real numbers."""
    if not isinstance(states, np.ndarray):
        from neuralese.impl.models.states import leaves

        parts = [part.detach().cpu().unsqueeze(-1).flatten(1) for part in leaves(states)]
        states = np.hstack([part.real.double().numpy() for part in parts]).T
    bits = np.vstack([states, task_states], dtype=float).view(np.uint64)
    mixed = (bits ^ bits >> np.uint64(32)) * np.cumprod(np.full(len(bits), ODD))[:, None]
    return np.asarray((mixed ^ mixed >> np.uint64(29)).sum(axis=0))


def _word(history: list[tuple[Indices, Indices]], row: int) -> tuple[int, Indices]:
    word = []
    for letters, parents in reversed(history):
        word.append(letters[row])
        row = int(parents[row])
    return row, np.array(word[::-1])
