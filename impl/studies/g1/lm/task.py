"""The late-binding task: one prompt sets a problem, and a separate one asks about its result.

A problem applies a permutation of six states, never the identity, to a start several times. The
query comes only after the workspace has finished, so its state must serve every kind of query.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.machine import Indices
from neuralese.spec.errors import InputError

STATES = 6
PERMUTATIONS = all_permutations(STATES)
"""All 720, the identity first. Rules and letter codes are indices into this."""

_MOVING = np.arange(1, len(PERMUTATIONS))
TEST_POOL = _MOVING[_MOVING % 5 == 0]
VALIDATION_POOL = _MOVING[_MOVING % 10 == 1]
TRAINING_POOL = np.setdiff1d(_MOVING, np.union1d(TEST_POOL, VALIDATION_POOL))
"""A split takes its rules and its codes from its own pool, whatever the seed."""

TRAINED_DEPTHS = range(1, 6)
UNSEEN_DEPTHS = range(6, 11)

QUERIES = ("direct", "parity", "codebook")
CODES = 96
"""The most letter codes in one split. Each is a prompt to run and keep."""
LETTERS = "ABCDEF"
WORDS = ("zero", "one", "two", "three", "four", "five", "even", "odd", *LETTERS)
"""The answers, whatever tokens a wording gives them."""
ASKED_BY = np.repeat(np.arange(len(QUERIES)), [STATES, 2, len(LETTERS)])
"""The query that each answer belongs to."""


@dataclass(frozen=True, eq=False)
class Problems:
    """Row `i` applies the rules `word[i]` in turn to `start[i]`. The identity pads a word."""

    word: Indices
    start: Indices
    code: Indices
    """The permutation that gives each state its letter in the codebook query."""

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Indices | slice) -> Self:
        return type(self)(self.word[rows], self.start[rows], self.code[rows])

    @property
    def depth(self) -> Indices:
        return np.asarray(np.count_nonzero(self.word, axis=1))

    @property
    def paths(self) -> Indices:
        """The start and the state after each rule, as `[problems, rules + 1]`."""
        path = [self.start]
        for rule in self.word.T:
            path.append(PERMUTATIONS[rule, path[-1]])
        return np.stack(path, axis=1)

    @property
    def final(self) -> Indices:
        return self.paths[:, -1]

    def answers(self, states: Indices | None = None) -> Indices:
        """The index into `WORDS` that answers each of `QUERIES` about the final or given states."""
        states = self.final if states is None else states
        letters = PERMUTATIONS[self.code, states]
        return np.stack([states, STATES + states % 2, STATES + 2 + letters], axis=1)

    def named(self, split: str) -> dict[str, Indices]:
        """As arrays of a bank."""
        return {f"{split}.{field}": values for field, values in vars(self).items()}

    @classmethod
    def from_bank(cls, bank: Mapping[str, Indices], split: str) -> Self:
        return cls(*(bank[f"{split}.{field}"] for field in ("word", "start", "code")))


def draw_problems(count: int, depths: range, pool: Indices, rng: np.random.Generator) -> Problems:
    """Distinct problems that repeat one rule, balanced over depth and final state."""
    final, depth = _balanced(count, depths)
    cells = len(depths) * STATES
    if count > cells * len(pool):
        raise InputError(f"this split has only {cells * len(pool):,} problems, not {count:,}")
    rules = rng.permuted(np.tile(pool, (cells, 1)), axis=1).T.ravel()[:count]
    return _ending_at(final, depth, np.tile(rules[:, None], max(depths)), pool, rng)


def draw_streams(count: int, depths: range, pool: Indices, rng: np.random.Generator) -> Problems:
    """Problems with a new rule at every step, balanced over depth and final state."""
    final, depth = _balanced(count, depths)
    return _ending_at(final, depth, rng.choice(pool, (count, max(depths))), pool, rng)


def incompatible_donors(final: Indices, rng: np.random.Generator) -> Indices:
    """Pair each row with one of the other parity, whose answer to all three queries differs.

    Half of the states must be even.
    """
    even, odd = (rng.permutation(np.flatnonzero(final % 2 == parity)) for parity in (0, 1))
    donors = np.empty_like(final)
    donors[even], donors[odd] = odd, even
    return donors


def _balanced(count: int, depths: range) -> tuple[Indices, Indices]:
    """Final states and depths that go through every pair in turn."""
    cells = len(depths) * STATES
    if count % cells:
        raise InputError(f"a balanced split needs a multiple of {cells} problems, not {count}")
    depth, final = np.divmod(np.arange(count) % cells, STATES)
    return final, depths.start + depth


def _ending_at(
    final: Indices, depth: Indices, rules: Indices, pool: Indices, rng: np.random.Generator
) -> Problems:
    word = np.where(np.arange(rules.shape[1]) < depth[:, None], rules, 0)
    inverses, start = PERMUTATIONS.argsort(axis=1), final
    for rule in word.T[::-1]:
        start = inverses[rule, start]
    codes = rng.permutation(pool)[:CODES]
    return Problems(word, start, rng.choice(codes, len(word)))
