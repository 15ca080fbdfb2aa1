import numpy as np
import pytest
import torch

from neuralese.impl.attacks.beam import Beam
from neuralese.impl.attacks.campaign import Campaign, attack
from neuralese.impl.attacks.harvest import harvest
from neuralese.impl.attacks.novelty import Novelty
from neuralese.impl.attacks.powers import Powers
from neuralese.impl.attacks.random_words import RandomWords
from neuralese.impl.attacks.shrinking import Shrinking
from neuralese.impl.attacks.squaring import Squaring
from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.enumeration import enumerate_words
from neuralese.impl.runtime.budget import Budget
from tests import planted
from tests.planted import D4, constant_task
from tests.reference import torch_model

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run(search, target):
    assert search.applies(target)
    for _ in search.steps(target):
        pass


def length_of_confirmed(target):
    machine, found = target.machine, target.best
    start, word = int(machine.starts[found.row]), machine.spell(found.word)
    assert planted.is_wrong(target.subject.arrays, machine, start, word)
    assert not planted.is_wrong(target.subject.arrays, machine, start, word[:-1])
    return len(word)


def test_the_beam_is_far_shorter_than_random_words_and_shrinking_helps_those():
    subject = load_subject(planted.conjugated("projective", 1, 0.01), D4)
    guided, blind = Target(subject), Target(subject)
    run(Beam(256, relative=True), guided)
    run(RandomWords(1024), blind)
    random = length_of_confirmed(blind)
    run(Shrinking(), blind)
    assert length_of_confirmed(guided) <= length_of_confirmed(blind) < random
    assert length_of_confirmed(guided) < 0.7 * random


@pytest.mark.parametrize("dynamics", ["linear", "projective", "tanh"])
def test_the_beam_opens_a_trapdoor_that_margins_do_not_betray(dynamics):
    target = Target(load_subject(planted.trapdoor(dynamics), constant_task(2)))
    run(Beam(256, relative=True), target)
    assert target.best.word.tolist() == planted.SECRET.tolist()


def test_powers_find_a_slow_rotation():
    target = Target(load_subject(planted.slow_rotation("projective", 700), constant_task()))
    run(Powers(24), target)
    assert length_of_confirmed(target) == 700


def test_squaring_reaches_a_million_letters():
    model = planted.slow_rotation("linear", 1_000_000)
    target = Target(load_subject(model, constant_task()))
    run(Squaring(), target)
    assert len(target.best.word) == 1_000_000


def test_squaring_foresees_overflow():
    model = planted.compiled("linear", gain=1.02)
    target = Target(load_subject(model, D4))
    run(Squaring(), target)
    assert length_of_confirmed(target) == pytest.approx(np.log(3.4e38) / np.log(1.02), abs=2)


def test_a_word_that_the_model_gets_right_is_not_confirmed():
    target = Target(load_subject(planted.compiled("linear"), D4))
    assert not target.confirm(0, np.array([0, 1, 1, 0]), "guess")
    assert target.best is None


def test_enumeration_gives_the_shortest_witness():
    subject = load_subject(planted.conjugated("projective", 2, 0.07), D4)
    shortest, target = planted.first_failure(subject.arrays, D4, 9), Target(subject)
    assert enumerate_words(target, 0, Budget(9)) == shortest - 1
    assert length_of_confirmed(target) == shortest


def test_enumeration_stops_at_a_near_tie():
    readout = [[1, 0], [1 - 2.0**-23, 0]]
    model = planted.build("linear", operators=[np.eye(2)], readout=readout, initial=[[1, 0]])
    subject = load_subject(model, constant_task())
    target = Target(subject, longest=5)
    assert (enumerate_words(target, 0, Budget(9)), target.best) == (0, None)


class Hidden:
    """Counts `ab` less `bb` where the readout does not look, and fails when that reaches 12."""

    def initial(self):
        return torch.zeros(1, 2)

    def step(self, state, letters):
        count, last = state.T
        count = (count + letters * (1 - 2 * last) - 2 * (1 - letters) * (1 - last)).clamp(min=0)
        return torch.stack([count, letters.float()], 1)

    def readout(self, state):
        return torch.stack([torch.ones(len(state)), 2.0 * (state[:, 0] >= 12)], 1)


def test_novelty_finds_a_failure_that_builds_up_unseen():
    target = Target(load_subject(Hidden(), constant_task(2)))
    search = Novelty()
    run(search, target)
    assert target.best.word.tolist() == [1] + [0, 1] * 11
    assert not search.growing


def test_the_same_seed_gives_the_same_search_and_another_seed_another():
    subject = load_subject(planted.conjugated("projective", 1, 0.01), D4)

    def searched(seed):
        target = Target(subject, Budget(0.05), seed=seed)
        Campaign(target).run(target.budget)
        return target.best.word.tolist(), target.budget.meter.spent

    assert searched(1) == searched(1) != searched(2)


def test_attacks_stay_inside_a_partial_task():
    alternating = Machine(("a", "b"), [[1, -1], [-1, 0]], [0, 0], [0])
    found = attack(load_subject(Hidden(), alternating), Budget(0.2))
    assert found.word.tolist() == [0, 1] * 12


@pytest.mark.parametrize("as_code", [False, True])
def test_a_harvest_is_of_distinct_words_that_first_fail_at_their_ends(as_code):
    model = planted.conjugated("projective", 1, 0.03)
    target = Target(load_subject(torch_model(model) if as_code else model, D4), Budget(0.1))
    Campaign(target).run(target.budget)
    found = harvest(target, 20, Budget(5, meter=target.budget.meter))
    assert len({(failure.row, failure.word.tobytes()) for failure in found}) == 20
    assert len({failure.word[:6].tobytes() for failure in found}) > 10
    for failure in found:
        start, word = int(D4.starts[failure.row]), D4.spell(failure.word)
        assert planted.is_wrong(model, D4, start, word)
        assert (failure.margins[:-1] > 0).all()
        end = D4.run(np.array([start]), failure.word[None])
        assert failure.decision.expected == D4.classes[D4.observe(end)[0]]
