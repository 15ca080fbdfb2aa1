"""The same answer under any load, a cap on the clock, many witnesses, and the assertion."""

import itertools
import time

import numpy as np
import pytest
import torch

import neuralese
from neuralese.impl.machines.load import load_task
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.bracket import bracket
from neuralese.impl.runtime import budget as budgets
from neuralese.impl.runtime.budget import Budget
from tests import planted
from tests.planted import D4, constant_task


class Clock:
    """Stands for the `time` module, and moves on each time that it is read."""

    def __init__(self, tick):
        self.monotonic = itertools.count(0, tick).__next__


class Counting:
    """A black box that is right until its word has `limit` letters 1 in a row."""

    def __init__(self, limit, pause=0.0):
        self.limit, self.pause = limit, pause

    def initial(self):
        return torch.zeros(1, 2, dtype=torch.float64)

    def step(self, state, letters):
        time.sleep(self.pause)
        ones = torch.tensor(letters.numpy() == 1)
        return torch.stack([(state[:, 0] + 1) * ones, 0.9 * state[:, 1] + letters], 1)

    def readout(self, state):
        return torch.stack([self.limit - state[:, 0], 0 * state[:, 1]], 1)


@pytest.fixture(autouse=True)
def short_assertions(monkeypatch):
    monkeypatch.setattr("neuralese.testing.ATTACK_WORK", 0.2)


def summary(subject, seconds):
    found = bracket(subject, Budget(0.25, seconds))
    return found.cut, found.proved, found.witness.word.tolist(), found.target.budget.meter.spent


@pytest.mark.parametrize("code", [False, True])
def test_a_slower_clock_changes_nothing_unless_it_cuts_and_then_says_so(monkeypatch, code):
    drifting = planted.conjugated("projective", 1, 0.01), D4
    subject = load_subject(*((Counting(20), constant_task(2)) if code else drifting))
    monkeypatch.setattr(budgets, "time", Clock(1e-9))
    idle = summary(subject, 300)
    monkeypatch.setattr(budgets, "time", Clock(1e-4))
    assert summary(subject, 300) == idle
    assert not idle[0]
    monkeypatch.setattr(budgets, "time", Clock(1e-2))
    assert bracket(subject, Budget(0.25, 1)).cut


def test_a_model_far_slower_than_it_looks_is_cut_and_the_result_says_so():
    result = neuralese.certify(Counting(10**6, pause=0.01), constant_task(2), budget=0.3)
    assert (result.verdict, result.cut) == ("undecided", True)
    assert any("budget cut" in note for note in result.notes)


def test_an_undecided_result_says_how_far_the_attacks_got(monkeypatch):
    monkeypatch.setattr(budgets, "DEFAULT_WORK", 0.3)
    result = neuralese.certify(Counting(10**6), constant_task(2))
    search = result.search
    assert (result.verdict, result.cut, search.growing) == ("undecided", False, True)
    assert search.deepest > result.proved_depth > 0
    assert 10**6 - search.deepest <= search.least_margin < 10**6 - 20
    assert search.cells > 20


def test_witnesses_are_labelled_and_follow_the_seed(monkeypatch):
    monkeypatch.setattr(budgets, "DEFAULT_WORK", 0.2)
    model = planted.conjugated("projective", 1, 0.05)
    first, again, other = (neuralese.certify(model, D4, witnesses=12, seed=s) for s in (1, 1, 2))
    assert first == again
    assert first.witnesses != other.witnesses
    assert len({(each.start, each.word) for each in first.witnesses}) == 12
    assert first.witnesses[0].word == first.witness.word
    for each in first.witnesses:
        assert planted.is_wrong(model, D4, each.start, each.word)
        end = D4.run(np.array([each.start]), D4.encode(each.word)[None])
        assert each.decided != each.expected == D4.classes[D4.observe(end)[0]]


@pytest.mark.parametrize("option", [{"witnesses": 0}, {"witnesses": 10**6}, {"seed": -1}])
def test_bad_counts_name_their_cause(option):
    with pytest.raises(neuralese.InputError, match=next(iter(option))):
        neuralese.certify(planted.compiled("linear"), D4, **option)


def test_the_assertion_attacks_beyond_the_rectangle_that_it_chose():
    with pytest.raises(AssertionError, match="right to length 12, but wrong at length 17"):
        neuralese.assert_implements(Counting(17), constant_task(2))


def test_a_stated_rectangle_is_all_that_is_asserted_unless_a_depth_is_too():
    options = {"history": 2, "horizon": 2}
    neuralese.assert_implements(Counting(11), constant_task(2), **options)
    neuralese.assert_implements(Counting(11), constant_task(2), depth=10, **options)
    with pytest.raises(AssertionError, match="wrong at length 11"):
        neuralese.assert_implements(Counting(11), constant_task(2), depth=11, **options)


def test_the_default_rectangle_fits_a_large_alphabet():
    task = load_task("s5-all")
    result = neuralese.assert_implements(planted.compiled("linear", task), task)
    assert 2 <= result.history + result.horizon <= 4
