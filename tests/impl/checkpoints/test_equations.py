from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralese.impl.checkpoints.discovery import discover
from neuralese.impl.checkpoints.equations import Abstraction, check_equations
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.machines.machine import UNDEFINED, Machine

PARITY_OF_SIX = Machine(("a", "b"), [(np.arange(6) + 1) % 6, range(6)], np.arange(6) % 2, [0])


@st.composite
def machines(draw):
    size = draw(st.integers(1, 5))
    row = st.lists(st.integers(UNDEFINED, size - 1), min_size=size, max_size=size)
    observations = draw(st.lists(st.integers(0, 1), min_size=size, max_size=size))
    return Machine(("a", "b", "c"), [draw(row) for _ in range(3)], observations, [0])


def ends(machine, state, letters):
    """Where every word of up to five letters leads."""
    words = (np.array([*product(letters, repeat=n)], dtype=int) for n in range(6))
    return np.concatenate([machine.run(np.full(len(w), state), w) for w in words])


@given(machines(), st.sampled_from([None, ["a"], ["c", "a"]]))
def test_states_share_a_class_exactly_when_no_word_in_scope_separates_them(machine, scope):
    abstraction = discover(machine, scope)
    check_equations(machine, abstraction)
    reached = sorted(set(ends(machine, 0, range(3)).tolist()) - {UNDEFINED})
    assert np.flatnonzero(abstraction.class_of != UNDEFINED).tolist() == reached
    letters, numbers = machine.encode(scope or machine.alphabet), {}
    for state in reached:
        future = machine.observe(ends(machine, state, letters)).tobytes()
        assert abstraction.class_of[state] == numbers.setdefault(future, len(numbers))


def test_the_check_counts_one_equation_per_state_and_letter_and_one_per_observation():
    check = check_equations(PARITY_OF_SIX, discover(PARITY_OF_SIX))
    assert (check.states, check.classes, check.equations) == (6, 2, 18)


@pytest.mark.parametrize("state", range(6))
@pytest.mark.parametrize("dropped", [False, True])
def test_one_misplaced_state_fails_the_check(state, dropped):
    sound = discover(PARITY_OF_SIX)
    class_of = sound.class_of.copy()
    class_of[state] = UNDEFINED if dropped else 1 - class_of[state]
    with pytest.raises(Withheld, match="the quotient is wrong"):
        check_equations(PARITY_OF_SIX, replace(sound, class_of=class_of))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"transitions": [[1, 0], [0, 0]]}, "state 1 steps otherwise"),
        ({"transitions": [[1, 0], [UNDEFINED, 1]]}, "state 0 steps otherwise"),
        ({"observations": [0, 0]}, "state 1 is observed otherwise"),
    ],
)
def test_one_wrong_entry_of_the_quotient_fails_the_check(change, fault):
    sound = discover(PARITY_OF_SIX)
    with pytest.raises(Withheld, match=fault):
        check_equations(
            PARITY_OF_SIX, Abstraction(sound.class_of, replace(sound.machine, **change))
        )
