import numpy as np
import pytest

from neuralese.impl.attacks.beam import beam
from neuralese.impl.attacks.rollouts import powers, random_words, shrink
from neuralese.impl.attacks.squaring import squaring
from neuralese.impl.attacks.target import Target
from neuralese.impl.models.subject import Subject
from neuralese.impl.provers.enumeration import enumerate_words
from neuralese.impl.runtime.budget import NEVER
from tests import planted
from tests.planted import D4, constant_task

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def length_of_confirmed(target):
    machine, found = target.machine, target.best
    start, word = int(machine.starts[found.row]), machine.spell(found.word)
    assert planted.is_wrong(target.arrays, machine, start, word)
    assert not planted.is_wrong(target.arrays, machine, start, word[:-1])
    return len(word)


def test_the_beam_is_far_shorter_than_random_words_and_shrinking_helps_those():
    subject = Subject(D4, planted.conjugated("projective", 1, 0.01))
    guided, blind = Target(subject), Target(subject)
    beam(guided, NEVER, width=256, relative=True)
    random_words(blind, NEVER)
    random = length_of_confirmed(blind)
    shrink(blind, NEVER)
    assert length_of_confirmed(guided) <= length_of_confirmed(blind) < random
    assert length_of_confirmed(guided) < 0.7 * random


@pytest.mark.parametrize("dynamics", ["linear", "projective", "tanh"])
def test_the_beam_opens_a_trapdoor_that_margins_do_not_betray(dynamics):
    target = Target(Subject(constant_task(2), planted.trapdoor(dynamics)))
    beam(target, NEVER, width=256, relative=True)
    assert target.best.word.tolist() == planted.SECRET.tolist()


def test_powers_find_a_slow_rotation():
    target = Target(Subject(constant_task(), planted.slow_rotation("projective", 700)))
    powers(target, NEVER)
    assert length_of_confirmed(target) == 700


def test_squaring_reaches_a_million_letters():
    model = planted.slow_rotation("linear", 1_000_000)
    target = Target(Subject(constant_task(), model))
    squaring(target, model, NEVER)
    assert len(target.best.word) == 1_000_000


def test_squaring_foresees_overflow():
    model = planted.compiled("linear", gain=1.02)
    target = Target(Subject(D4, model))
    squaring(target, model, NEVER)
    assert length_of_confirmed(target) == pytest.approx(np.log(3.4e38) / np.log(1.02), abs=2)


def test_a_word_that_the_model_gets_right_is_not_confirmed():
    target = Target(Subject(D4, planted.compiled("linear")))
    assert not target.confirm(0, np.array([0, 1, 1, 0]), "guess")
    assert target.best is None


def test_enumeration_gives_the_shortest_witness():
    subject = Subject(D4, planted.conjugated("projective", 2, 0.07))
    shortest, target = planted.first_failure(subject.arrays, D4, 9), Target(subject)
    assert enumerate_words(subject, target, 0, NEVER) == shortest - 1
    assert length_of_confirmed(target) == shortest


def test_enumeration_stops_at_a_near_tie():
    readout = [[1, 0], [1 - 2.0**-23, 0]]
    model = planted.build("linear", operators=[np.eye(2)], readout=readout, initial=[[1, 0]])
    subject = Subject(constant_task(), model)
    target = Target(subject, 5)
    assert (enumerate_words(subject, target, 0, NEVER), target.best) == (0, None)
