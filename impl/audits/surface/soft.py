"""Soft estimands: how far outputs vary among histories that end in the same task state."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.runtime.stepper import States, Stepper

Soft = Literal["probabilities", "logits"]

TABLE_NUMBERS = 2**23

_Batch = tuple[int, States, Indices]
"""A length, states, and one label for each state or for each run of them."""


def table_size(machine: Machine, horizon: int) -> float:
    """How many extremes a soft estimand keeps in memory."""
    suffixes = sum(float(machine.letters) ** min(length, 40) for length in range(horizon + 1))
    return suffixes * machine.states * len(machine.classes)


class SoftRanges:
    """The least and greatest value of each class, suffix and task state, over histories."""

    def __init__(
        self, stepper: Stepper, machine: Machine, horizon: int, estimands: list[Soft]
    ) -> None:
        self.stepper = stepper
        self.machine = machine
        self.horizon = horizon
        shapes = [
            (len(machine.classes), machine.letters**length, machine.states)
            for length in range(horizon + 1)
        ]
        self._extremes = {
            name: [(np.full(shape, np.inf), np.full(shape, -np.inf)) for shape in shapes]
            for name in estimands
        }
        reached = np.arange(machine.states)[None]
        self._asked = []
        for _ in shapes:
            self._asked.append(machine.observe(reached) != UNDEFINED)
            if len(self._asked) < len(shapes):
                after = machine.step(reached, np.arange(machine.letters)[:, None, None])
                reached = after.reshape(-1, machine.states)

    def measure(
        self, states: States, task_states: Indices, history: int, advance: Callable[[float], object]
    ) -> dict[str, Floats]:
        """The widest range in each cell `[L + 1, H + 1]`; inf if an output is not finite.

        "relative_logits" divides each range of centred logits by max(1, their magnitude).
        """
        rows: list[dict[str, list[float]]] = []
        for length in range(history + 1):
            for ends, labels in self._histories(states, task_states, length):
                self._continue(ends, labels, length, advance)
            rows.append(self._widest())
        return {
            name: np.maximum.accumulate(np.array([row[name] for row in rows]), axis=1)
            for name in rows[0]
        }

    def _histories(
        self, states: States, task_states: Indices, length: int
    ) -> Iterator[tuple[States, Indices]]:
        """Blocks of all histories of one length, sorted by task state."""
        stepper, machine = self.stepper, self.machine

        def extend(depth: int, states: States, labels: Indices) -> Iterator[_Batch]:
            total = len(labels) * machine.letters
            for first in range(0, total, stepper.rows):
                rows, letters = np.divmod(
                    np.arange(first, min(first + stepper.rows, total)), machine.letters
                )
                after = machine.transitions[letters, labels[rows]]
                if len(kept := np.flatnonzero(after != UNDEFINED)):
                    reached = stepper.step(stepper.take(states, rows[kept]), letters[kept])
                    yield depth + 1, reached, after[kept]

        for depth, ends, labels in _depth_first((0, states, task_states), extend, length):
            if depth == length:
                order = labels.argsort()
                yield stepper.take(ends, order), labels[order]

    def _continue(
        self, states: States, labels: Indices, history: int, advance: Callable[[float], object]
    ) -> None:
        """Run every suffix from these histories. A batch holds all of them for some suffixes."""
        stepper, letters, rows = self.stepper, self.machine.letters, len(labels)
        present, firsts = np.unique(labels, return_index=True)

        def extend(depth: int, states: States, suffixes: Indices) -> Iterator[_Batch]:
            stride = max(1, stepper.rows // (rows * len(suffixes)))
            for first in range(0, letters, stride):
                chosen = np.arange(first, min(first + stride, letters))
                longer = (chosen[:, None] * letters**depth + suffixes).ravel()
                yield depth + 1, stepper.children(states, slice(first, chosen[-1] + 1)), longer

        empty = np.zeros(1, dtype=np.int64)
        for depth, ends, suffixes in _depth_first((0, states, empty), extend, self.horizon):
            logits = stepper.logits(ends, history + depth)[0].astype(np.float64)
            where = (slice(None), suffixes[:, None], present)
            for name, extremes in self._extremes.items():
                values = _estimate(name, logits).reshape(len(logits), len(suffixes), rows)
                for table, pick in zip(extremes[depth], (np.minimum, np.maximum), strict=True):
                    table[where] = pick(table[where], pick.reduceat(values, firsts, axis=2))
            advance(rows * len(suffixes))

    def _widest(self) -> dict[str, list[float]]:
        widest: dict[str, list[float]] = {}
        for name, extremes in self._extremes.items():
            for (low, high), asked in zip(extremes, self._asked, strict=True):
                ranges = {str(name): high - low}
                if name == "logits":
                    ranges["relative_logits"] = (high - low) / np.maximum(np.maximum(high, -low), 1)
                for key, spans in ranges.items():
                    span = spans.max(initial=0, where=asked)
                    widest.setdefault(key, []).append(np.inf if np.isnan(span) else span)
        return widest


def _estimate(name: Soft, logits: Floats) -> Floats:
    values: Floats = logits - (logits.mean(axis=0) if name == "logits" else logits.max(axis=0))
    if name == "probabilities":
        np.exp(values, out=values)
        values /= values.sum(axis=0)
    if not np.isfinite(logits.sum()):
        values[:, ~np.isfinite(logits).all(axis=0)] = np.nan
    return values


def _depth_first(
    root: _Batch, extend: Callable[[int, States, Indices], Iterator[_Batch]], deepest: int
) -> Iterator[_Batch]:
    stack = [iter([root])]
    while stack:
        if (batch := next(stack[-1], None)) is None:
            stack.pop()
            continue
        yield batch
        if batch[0] < deepest:
            stack.append(extend(*batch))
