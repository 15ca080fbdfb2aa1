import math
import random
from fractions import Fraction

import pytest

from neuralese.impl.semantics import surface as surfaces
from neuralese.impl.semantics.closeness import intransitive_triple, quantise, tolerance_chain
from neuralese.impl.semantics.realisation import Defect, Realisation
from neuralese.impl.semantics.surface import Split, induced_map, reachable, surface
from neuralese.impl.semantics.system import System, swap_system, table_system
from neuralese.spec.errors import InputError, TooLargeError

BITS = [(0, 0), (0, 1), (1, 0), (1, 1)]
COUNTER = System([lambda n: n + 1, lambda n: 2 * n], lambda n: n % 3)
MOD_3 = table_system([[1, 2, 0], [0, 2, 1]], [0, 1, 2])


def test_the_first_letter_acts_first():
    assert COUNTER.run(1, [0, 1]) == 4
    assert list(COUNTER.words(2)) == [(), (0,), (1,), (0, 0), (0, 1), (1, 0), (1, 1)]
    assert COUNTER.signature(2, 1) == (2, 0, 1)


def test_a_realisation_predicts_words_and_names_each_defect():
    realisation = Realisation(COUNTER, MOD_3, lambda n: n % 3)
    assert realisation.predict(10, [0, 1, 1]) == 44 % 3
    assert list(realisation.defects([0])) == [Defect("forward-invariance", 0, 0)]
    wrong = Realisation(MOD_3, table_system([[1, 2, 0], [0, 2, 2]], [0, 5, 2]), lambda n: n)
    assert list(wrong.defects(range(3))) == [
        Defect("output-factorisation", 1, None),
        Defect("operation-compatibility", 2, 1),
    ]


def test_the_swap_has_two_classes_now_and_four_after_a_step():
    system = swap_system()
    cells = surface(system, BITS, 1, 1)
    assert cells[0, 0].classes == [BITS[:2], BITS[2:]]
    assert len(cells[0, 1]) == 4
    assert system.run((0, 1), [0]) == (1, 0)
    assert induced_map(system, cells[0, 1], cells[1, 0], [0]) == {0: 0, 1: 1, 2: 0, 3: 1}
    assert induced_map(system, cells[0, 1], cells[0, 0], []) == {0: 0, 1: 0, 2: 1, 3: 1}
    assert induced_map(system, cells[0, 0], cells[1, 0], [0]) == Split((0, 0), (0, 1))


def test_reachable_states_come_with_their_depth():
    assert reachable(COUNTER, [1], 2) == {1: 0, 2: 1, 3: 2, 4: 2}
    assert reachable(COUNTER, [1], 0) == {1: 0}


@pytest.mark.parametrize("seed", range(8))
def test_every_cell_matches_the_definition(seed):
    rng = random.Random(seed)
    tables = [rng.choices(range(40), k=40) for _ in range(2)]
    system = table_system(tables, rng.choices([0, 0, 0, 1], k=40))
    cells = surface(system, [0, 1], 2, 3)
    assert sorted(cells) == [(past, seen) for past in range(3) for seen in range(4)]
    for (history, horizon), cell in cells.items():
        expected = {}
        for state in reachable(system, [0, 1], history):
            expected.setdefault(system.signature(state, horizon), []).append(state)
        assert cell.classes == list(expected.values())


def test_the_cost_follows_states_and_not_words():
    assert len(surface(MOD_3, [0], 40, 40)[40, 40]) == 3


def test_too_many_states_are_refused(monkeypatch):
    monkeypatch.setattr(surfaces, "MAX_STATES", 4)
    assert len(reachable(COUNTER, [1], 2)) == 4
    with pytest.raises(TooLargeError, match="over 4 states"):
        reachable(COUNTER, [1], 3)


def test_tolerance_is_not_transitive_but_quantisation_is():
    points = tolerance_chain(0.5)
    assert points == (0, Fraction(3, 8), Fraction(3, 4))
    assert intransitive_triple(points, lambda x, y: abs(x - y) <= 0.5) == points
    assert intransitive_triple([0, 3, 2, 1], lambda x, y: abs(x - y) <= 2) == (0, 2, 3)
    assert (
        intransitive_triple(points, lambda x, y: quantise([x], 0.5) == quantise([y], 0.5)) is None
    )
    assert quantise([-0.1, 1.0, 1.4], 0.5) == (-1, 2, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: COUNTER.run(0, [-1]), "letter -1"),
        (lambda: COUNTER.signature(0, -1), "the horizon must"),
        (lambda: table_system([[0, 2]], [0, 0]), "letter 0"),
        (lambda: table_system([[0, 0], [0, -1]], [0, 0]), "letter 1"),
        (lambda: table_system([[0]], [0, 0]), "each of 2 states"),
        (lambda: Realisation(COUNTER, swap_system(), str), "2 letters"),
        (lambda: reachable(COUNTER, [0], -1), "the history must"),
        (lambda: surface(COUNTER, [0], -1, 2), "the history must"),
        (lambda: surface(COUNTER, [0], 2, -1), "the horizon must"),
        (lambda: induced_map(COUNTER, *surface(COUNTER, [0], 0, 1).values(), [0]), "lacks 1"),
        (lambda: tolerance_chain(0), "positive"),
        (lambda: quantise([0], math.inf), "finite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
