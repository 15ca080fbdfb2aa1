"""A search for states unlike any seen, for failures that build up where the readout does not look.

An archive keeps the shortest known word into each cell. Each round draws from it, favouring cells
seldom drawn and cells of low margin, and extends each word by a short period or by random letters.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from neuralese.impl.attacks.cells import BITS, Grid
from neuralese.impl.attacks.rolling import inside
from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.batches import joined, row_bytes

WIDTH = 256
STEP = 0.25
EXTENSIONS = (6, 12, 40)
PERIODS = (1, 2, 3, 4, 6, max(EXTENSIONS))
ARCHIVE_BYTES = 2**26
MAX_CELLS = 2**16
QUIET_ROUNDS = 60
"""The search ends when this many rounds add under `QUIET_GROWTH` to its cells."""

QUIET_GROWTH = 0.02

_ENTRY = np.dtype(
    [(name, np.int64) for name in ("slot", "state", "length", "round", "row", "taken")]
    + [("margin", float), ("draws", float)]
)
"""A word is the first `taken` letters of a row of a round, after the word that the row extended."""


class _Round(NamedTuple):
    origins: np.ndarray[tuple[int], np.dtype[np.void]]
    letters: Indices


class Novelty:
    """Keeps its count of cells, which an undecided result reports."""

    def __init__(self) -> None:
        self.counts: list[int] = []

    @property
    def growing(self) -> bool:
        return not self._quiet(QUIET_ROUNDS // 3)

    def _quiet(self, rounds: int) -> bool:
        recent = self.counts[-rounds - 1 :]
        return len(recent) > rounds and recent[-1] <= recent[0] * (1 + QUIET_GROWTH)

    def applies(self, target: Target) -> bool:
        return target.steady and target.machine.letters > 1

    def steps(self, target: Target) -> Iterator[None]:
        archive = Archive(target)
        while not self._quiet(QUIET_ROUNDS) and archive.open(target.longest):
            yield from archive.extend(
                target.longest, lambda row, word: target.confirm(row, word, "novelty"), every=False
            )
            self.counts.append(archive.cells)


class Archive:
    def __init__(self, target: Target) -> None:
        self.target, self.grid = target, Grid(target, STEP)
        self.room = min(MAX_CELLS, max(16, ARCHIVE_BYTES // row_bytes(target.initial)))
        rows = target.rng.permutation(len(target.machine.starts))[: self.room]
        self.states, task_states = target.starts(rows)
        self.entries = np.zeros(len(rows), _ENTRY)
        self.entries["state"], self.entries["row"] = task_states, rows
        self.entries["slot"] = self.entries["round"] = -1
        self.shortest = np.full(2**BITS + 1, np.iinfo(np.int32).max, dtype=np.int32)
        self.rounds: list[_Round] = []
        self.cells = 0

    def open(self, longest: int) -> bool:
        return bool((self.entries["length"] < longest).any())

    def extend(
        self, longest: int, failed: Callable[[int, Indices], object], *, every: bool
    ) -> Iterator[None]:
        """One round. `failed` hears of the shortest failing word of each step, or of every one."""
        target, rng = self.target, self.target.rng
        drawn = self._draw(target.width(WIDTH), longest)
        origins, index = self.entries[drawn], np.arange(len(drawn))
        size = EXTENSIONS[len(self.rounds) % len(EXTENSIONS)]
        letters = rng.integers(target.machine.letters, size=(size, len(drawn)))
        letters = letters[np.arange(size)[:, None] % rng.choice(PERIODS, len(drawn)), index]
        self.rounds.append(_Round(origins, letters))
        states, task_states = target.stepper.take(self.states, drawn), origins["state"].copy()
        entries, kept = [self.entries], [self.states]
        for taken in range(1, size + 1):
            lengths = origins["length"] + taken
            task_states[lengths > longest] = UNDEFINED
            if not (live := task_states != UNDEFINED).any():
                break
            chosen = inside(target, task_states, letters[taken - 1])
            batch = target.step(states, task_states, chosen, int(lengths[live].max()))
            states, task_states = batch.states, batch.task_states
            wrong = np.flatnonzero(batch.margins <= 0)
            for row in wrong[np.argsort(lengths[wrong])][: None if every else 1].tolist():
                failed(*self._word(len(self.rounds) - 1, row, taken))
            if 0 < (least := batch.margins.min()) <= target.alarm:
                worst = self._word(len(self.rounds) - 1, int(batch.margins.argmin()), taken)
                target.offer(*worst, least, "novelty")
            task_states[wrong] = UNDEFINED
            slots = self.grid.slots(batch)
            new = np.flatnonzero((lengths < self.shortest[slots]) & (task_states != UNDEFINED))
            if len(new):
                new = new[np.argsort(lengths[new], kind="stable")]
                new = new[np.unique(slots[new], return_index=True)[1]]
                self.cells += int(np.count_nonzero(self.shortest[slots[new]] == self.shortest[-1]))
                self.shortest[slots[new]] = lengths[new]
                found = np.zeros(len(new), _ENTRY)
                found["slot"], found["state"] = slots[new], task_states[new]
                found["length"], found["margin"] = lengths[new], batch.margins[new]
                found["round"], found["row"], found["taken"] = len(self.rounds) - 1, new, taken
                entries.append(found)
                kept.append(target.stepper.take(states, new))
                target.budget.spend(8e-5)
            yield
        self._store(np.concatenate(entries), kept, longest)

    def _draw(self, count: int, longest: int) -> Indices:
        """Half by how seldom a cell was drawn, and half by that and the rank of its margin."""
        entries = self.entries
        self.target.budget.spend(2e-4 + 2.5e-7 * len(entries))
        rarity = (entries["length"] < longest) / (1 + entries["draws"])
        ranks = np.empty(len(entries))
        ranks[np.argsort(entries["margin"], kind="stable")] = np.arange(len(entries))
        danger = np.sqrt(rarity) / (4 + ranks)
        weights = (rarity / rarity.sum() + danger / danger.sum()) / 2
        drawn = self.target.rng.choice(len(entries), count, p=weights)
        np.add.at(entries["draws"], drawn, 1)
        return drawn

    def _store(
        self, entries: np.ndarray[tuple[int], np.dtype[np.void]], kept: list[object], longest: int
    ) -> None:
        """Drop words that were beaten, and then, if there is no room, some of high margin."""
        useful = (entries["length"] <= self.shortest[entries["slot"]]) & (
            entries["length"] < longest
        )
        rows = np.flatnonzero(useful)
        if len(rows) > self.room:
            worth = np.argsort(np.argsort(entries["margin"][rows], kind="stable"))
            luck = self.target.rng.random(len(rows))
            rows = rows[np.argsort(worth * luck, kind="stable")[: self.room // 2]]
        self.entries, self.states = entries[rows], self.target.stepper.take(joined(kept), rows)
        self.target.budget.spend(5e-10 * len(entries) * row_bytes(self.states))

    def _word(self, number: int, row: int, taken: int) -> tuple[int, Indices]:
        pieces = []
        while number >= 0:
            origins, letters = self.rounds[number]
            pieces.append(letters[:taken, row])
            number, row, taken = origins[["round", "row", "taken"]][row].item()
        return row, np.concatenate(pieces[::-1])
