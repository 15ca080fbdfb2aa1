"""The paper's four families: two permutations of eight states.

A table lists each state's successor, so `tables[e, slot, s]` is where slot `slot` of episode `e`
sends state `s`.
"""

from typing import Literal, get_args

import numpy as np

from neuralese.impl.machines.machine import Indices, Machine

Family = Literal["d4", "c8", "mixed-cycle", "arbitrary"]
FAMILIES: tuple[Family, ...] = get_args(Family)
STATES = 8

_STATE = np.arange(STATES)
_FLIP, _TURN = np.divmod(_STATE, 4)

GENERATORS: dict[str, Indices] = {
    "d4": np.stack([4 * _FLIP + (_TURN + 1) % 4, 4 * (1 - _FLIP) + -_TURN % 4]),
    "c8": np.stack([(_STATE + 1) % STATES, (_STATE + 3) % STATES]),
    "mixed-cycle": np.stack([(_STATE + 1) % STATES, _STATE ^ 1]),
}
"""Each structured family before relabelling. For D4 the rows are R and F, on state 4b+k."""


def random_permutations(rng: np.random.Generator, *shape: int) -> Indices:
    """Uniform permutations of the eight states, as `[*shape, 8]`."""
    return rng.permuted(np.broadcast_to(_STATE, (*shape, STATES)), axis=-1)


def disguise(
    generators: Indices, episodes: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Conjugate `generators[2, 8]` at random and swap their slots with probability one half.

    Returns `tables[E, 2, 8]` and `swapped[E]`: generator `g` sits in slot `g ^ swapped[e]`.
    """
    labels = random_permutations(rng, episodes)
    swapped = rng.integers(2, size=episodes)
    episode = np.arange(episodes)[:, None, None]
    slots = (np.arange(2) ^ swapped[:, None])[:, :, None]
    tables = np.empty((episodes, 2, STATES), dtype=np.int64)
    tables[episode, slots, labels[:, None, :]] = labels[:, generators]
    return tables, swapped


def sample_tables(family: Family, episodes: int, rng: np.random.Generator) -> Indices:
    """Episodes of a family, as `tables[E, 2, 8]`."""
    if family == "arbitrary":
        return random_permutations(rng, episodes, 2)
    return disguise(GENERATORS[family], episodes, rng)[0]


def episode_machine(tables: Indices) -> Machine:
    """The task of `tables[2, n]` (letters a, b), or of `tables[E, 2, n]` with letter 2e + slot.

    Every state is a start and is its own class.
    """
    states = np.arange(tables.shape[-1])
    suffixes = [""] if tables.ndim == 2 else map(str, range(len(tables)))
    alphabet = tuple(slot + suffix for suffix in suffixes for slot in "ab")
    return Machine(alphabet, tables.reshape(-1, len(states)), states, states)
