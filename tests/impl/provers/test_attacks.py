import numpy as np
import pytest

from neuralese.impl.models.subject import Subject
from neuralese.impl.provers.attacks.beam import beam
from neuralese.impl.provers.attacks.hunt import Hunt
from neuralese.impl.provers.attacks.rollouts import powers, random_words, shrink
from neuralese.impl.provers.attacks.squaring import squaring
from neuralese.impl.provers.budget import NEVER
from neuralese.impl.provers.enumeration import enumerate_words
from tests import planted
from tests.planted import D4, constant_task

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def length_of_confirmed(hunt):
    machine, found = hunt.machine, hunt.best
    start, word = int(machine.starts[found.row]), machine.spell(found.word)
    assert planted.is_wrong(hunt.arrays, machine, start, word)
    assert not planted.is_wrong(hunt.arrays, machine, start, word[:-1])
    return len(word)


def test_the_beam_is_far_shorter_than_random_words_and_shrinking_helps_those():
    subject = Subject(D4, planted.conjugated("projective", 1, 0.01))
    guided, blind = Hunt(subject), Hunt(subject)
    beam(guided, NEVER, width=256, relative=True)
    random_words(blind, NEVER)
    random = length_of_confirmed(blind)
    shrink(blind, NEVER)
    assert length_of_confirmed(guided) <= length_of_confirmed(blind) < random
    assert length_of_confirmed(guided) < 0.7 * random


@pytest.mark.parametrize("dynamics", ["linear", "projective", "tanh"])
def test_the_beam_opens_a_trapdoor_that_margins_do_not_betray(dynamics):
    hunt = Hunt(Subject(constant_task(2), planted.trapdoor(dynamics)))
    beam(hunt, NEVER, width=256, relative=True)
    assert hunt.best.word.tolist() == planted.SECRET.tolist()


def test_powers_find_a_slow_rotation():
    hunt = Hunt(Subject(constant_task(), planted.slow_rotation("projective", 700)))
    powers(hunt, NEVER)
    assert length_of_confirmed(hunt) == 700


def test_squaring_reaches_a_million_letters():
    model = planted.slow_rotation("linear", 1_000_000)
    hunt = Hunt(Subject(constant_task(), model))
    squaring(hunt, model, NEVER)
    assert len(hunt.best.word) == 1_000_000


def test_squaring_foresees_overflow():
    model = planted.compiled("linear", gain=1.02)
    hunt = Hunt(Subject(D4, model))
    squaring(hunt, model, NEVER)
    assert length_of_confirmed(hunt) == pytest.approx(np.log(3.4e38) / np.log(1.02), abs=2)


def test_a_word_that_the_model_gets_right_is_not_confirmed():
    hunt = Hunt(Subject(D4, planted.compiled("linear")))
    assert not hunt.confirm(0, np.array([0, 1, 1, 0]), "guess")
    assert hunt.best is None


def test_enumeration_gives_the_shortest_witness():
    subject = Subject(D4, planted.conjugated("projective", 2, 0.07))
    shortest, hunt = planted.first_failure(subject.arrays, D4, 9), Hunt(subject)
    assert enumerate_words(subject, hunt, 0, NEVER) == shortest - 1
    assert length_of_confirmed(hunt) == shortest


def test_enumeration_stops_at_a_near_tie():
    readout = [[1, 0], [1 - 2.0**-23, 0]]
    model = planted.build("linear", operators=[np.eye(2)], readout=readout, initial=[[1, 0]])
    subject = Subject(constant_task(), model)
    hunt = Hunt(subject, 5)
    assert (enumerate_words(subject, hunt, 0, NEVER), hunt.best) == (0, None)
