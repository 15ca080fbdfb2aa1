from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralese import Machine, load_task
from neuralese.impl.machines import refinement
from neuralese.impl.machines.quotient import minimal_quotient, reachable, separating_word
from tests.impl.audits.surface.oracle import random_machine


def separation_depths(machine):
    """By table filling: the length of the shortest separating word, with the sink last."""
    shown = np.append(machine.observations, -2)
    table = np.hstack([machine.transitions, np.full((machine.letters, 1), -1)])
    depths = np.where(shown[:, None] != shown, 0, np.inf)
    for _ in shown:
        depths = np.minimum(depths, 1 + depths[table[:, :, None], table[:, None]].min(axis=0))
    return depths


@pytest.mark.parametrize("rounds", [0, 8], ids=["hopcroft", "moore"])
@given(seed=st.integers(0, 2**32), letters=st.integers(1, 3), gaps=st.sampled_from([0, 0.2]))
def test_blocks_and_words_equal_table_filling(rounds, seed, letters, gaps):
    rng = np.random.default_rng(seed)
    base = random_machine(rng, states=7, letters=letters, classes=2, gaps=gaps)
    twice = np.tile(base.transitions, 2)
    twice += 7 * rng.integers(2, size=twice.shape) * (twice >= 0)
    machine = Machine(base.alphabet, twice, np.tile(base.observations, 2), [0, 1, 9])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(refinement, "STALLED_ROUNDS", rounds)
        quotient = minimal_quotient(machine)
    depths, block_of = separation_depths(machine), quotient.block_of
    for one, other in combinations(np.flatnonzero(reachable(machine)), 2):
        word = separating_word(machine, one, other)
        assert (
            (block_of[one] == block_of[other]) == (depths[one, other] == np.inf) == (word is None)
        )
        if word is not None:
            ends = machine.run(np.array([one, other]), np.array([word, word], dtype=int))
            assert (len(word), depths[*ends]) == (depths[one, other], 0)
    words = rng.integers(letters, size=(3, 4))
    shown = [m.observe(m.run(m.starts, words)) for m in (machine, quotient.machine)]
    assert np.array_equal(*shown)


def test_a_long_chain_keeps_every_reachable_state():
    size = 20_000
    chain = Machine(
        "a", [np.minimum(np.arange(1, size + 1), size - 1)], np.arange(size) == size - 1, [5]
    )
    assert minimal_quotient(chain).machine.states == size - 5
    assert len(separating_word(chain, 5, 6)) == size - 7


def test_many_letters():
    machine = load_task("permutations-6")
    blind = Machine(machine.alphabet, machine.transitions, np.arange(6) == 0, machine.starts)
    assert minimal_quotient(blind).machine.states == 6
