"""Angluin's observation table, filled a level of words at a time.

Each word is continued from the model's state after it, and every decision along a suffix is kept.
The empty word is not in the table, because few models are trained to decide it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuralese.impl.learning.queries import Reached, Teacher, Word, padded
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine

Suffix = tuple[int, ...]

BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Hypothesis:
    table: Machine
    """Its first states are the starts, which no letter enters."""
    access: list[Word]
    """A shortest word to each state of `table`."""

    @property
    def depth(self) -> int:
        return len(self.access[-1].letters)

    @cached_property
    def machine(self) -> Machine:
        """`table`, with each start merged into a state that has the same future, if there is one.

        Of several, the one that shows the model's decision on the empty word is taken.
        """
        table, first = self.table, len(self.table.starts)
        merged = np.arange(table.states + 1)
        for start in range(first):
            same = (table.transitions == table.transitions[:, [start]]).all(axis=0)
            agrees = table.observations == table.observations[start]
            entered = np.arange(table.states) >= first
            merged[start] = np.argmax(same * (1 + agrees + 2 * entered))
        kept = np.array(list(dict.fromkeys(merged[:-1].tolist())))
        number = np.full(table.states + 1, UNDEFINED)
        number[kept] = np.arange(len(kept))
        return replace(
            table,
            transitions=number[table.transitions[:, kept]],
            observations=table.observations[kept],
            starts=number[merged[:first]],
        )


def close(queries: Teacher, suffixes: list[Suffix], most: int) -> Hypothesis | None:
    """The machine of the words that these suffixes tell apart, unless it has over `most` states."""
    domain, tests = queries.domain, padded(sorted(suffixes, key=len, reverse=True))
    level = queries.initial()
    access = [Word(row, ()) for row in range(len(domain.starts))]
    shown, starts = queries.decisions(level).tolist(), np.arange(len(access))
    known: dict[bytes, int] = {}
    moves, first = [], 0
    while True:
        sources, letters = np.nonzero(domain.transitions[:, level.places].T != UNDEFINED)
        targets, fresh, after = [], [], len(access)
        size = max(1, BLOCK_ROWS // max(len(tests), 1))
        for part in (slice(low, low + size) for low in range(0, len(letters), size)):
            children = queries.step(queries.take(level, sources[part]), letters[part])
            for index, signature in enumerate(_signatures(queries, children, tests), part.start):
                targets.append(known.setdefault(signature.tobytes(), len(access)))
                if targets[-1] == len(access):
                    row, word = access[first + sources[index]]
                    access.append(Word(row, (*word, int(letters[index]))))
                    shown.append(int(signature[0]))
                    fresh.append(index)
            if len(known) > most:
                return None
        moves.append((letters, first + sources, targets))
        if not fresh:
            break
        level, first = queries.step(queries.take(level, sources[fresh]), letters[fresh]), after
    transitions = np.full((domain.letters, len(access)), UNDEFINED)
    for letters, sources, targets in moves:
        transitions[letters, sources] = targets
    table = Machine(domain.alphabet, transitions, np.array(shown), starts, domain.class_names)
    return Hypothesis(table, access)


def distinguishing_suffix(queries: Teacher, hypothesis: Hypothesis, word: Word) -> Suffix | None:
    """Rivest and Schapire's suffix for a word that the hypothesis gets wrong, if it does.

    Every prefix is replaced by the access word of its state. The answer changes somewhere, and
    what follows that place separates two words that the hypothesis merges.
    """
    state, spliced = word.row, [word]
    for position, letter in enumerate(word.letters, 1):
        state = hypothesis.table.transitions.item(letter, state)
        row, access = hypothesis.access[state]
        spliced.append(Word(row, access + word.letters[position:]))
    changes = np.flatnonzero(np.diff(queries.answers(spliced)))
    return word.letters[changes[-1] + 1 :] if len(changes) else None


def _signatures(queries: Teacher, batch: Reached, tests: Indices) -> Indices:
    """For each row its decision, its place in the domain, and its decisions along each test."""
    rows = len(batch.places)
    columns = [queries.decisions(batch), batch.places]
    if len(tests):
        copies = queries.take(batch, np.tile(np.arange(rows), len(tests)))
        columns += queries.along(copies, tests.repeat(rows, axis=0))
    return np.ascontiguousarray(np.concatenate(columns).reshape(-1, rows).T)
