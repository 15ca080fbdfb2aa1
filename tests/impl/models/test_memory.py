"""Parity models that go wrong, long after the first trials, through something outside the state."""

import array
import re
import sys
from types import ModuleType

import pytest
import torch

from neuralese import InputError
from neuralese.impl.models.subject import load_subject


class Parity:
    def initial(self):
        return torch.ones(1, 1)

    def step(self, state, actions):
        return self.change(state * (1 - 2 * actions[:, None]))

    def readout(self, state):
        return torch.cat([state, -state], dim=1)


class Position(Parity):
    """A walk over the tree of words makes too few calls to reach the fault."""

    def __init__(self, wrong):
        self.wrong = wrong

    def initial(self):
        self.position = 0
        return super().initial()

    def change(self, h):
        self.position += 1
        return -h if self.wrong(self.position) else h


@pytest.mark.parametrize("wrong", [lambda t: t == 12, lambda t: t % 64 == 0, lambda t: t > 200])
def test_a_position_that_is_kept_outside_the_state_is_refused(wrong):
    with pytest.raises(InputError, match=r"`position` changes.*keep all memory in the state"):
        load_subject(Position(wrong), "parity")


def test_a_counter_that_no_answer_reads_is_only_a_black_box():
    assert "`position`" in load_subject(Position(lambda t: False), "parity").captured


class FirstStep(Parity):
    def initial(self):
        self.first = True
        return super().initial()

    def change(self, h):
        gain, self.first = 1.0 if self.first else 1 - 2**-23, False
        return h * gain


class EveryThirdStep(Parity):
    phase = 0

    def change(self, h):
        self.phase = (self.phase + 1) % 3
        return h * (1 - 2**-23 * self.phase)


class Hebbian(Parity):
    def __init__(self):
        self.fast = torch.zeros(32, 32)

    def change(self, h):
        self.fast.data.add_(1e-9)
        return h * (self.fast[0, 0] < 1).item()


class InferenceCache(Hebbian):
    __init__ = torch.inference_mode()(Hebbian.__init__)

    @torch.inference_mode()
    def change(self, h):
        self.fast += 1e-9
        return h * (self.fast[0, 0] < 1).item()


class Rebound(Parity):
    def __init__(self):
        self.peak = torch.ones(())

    def change(self, h):
        self.peak.data = self.peak.maximum(h.max())
        return h / self.peak


class Alternating(Parity):
    def __init__(self):
        self.act, self.other = torch.abs, torch.square

    def change(self, h):
        self.act, self.other = self.other, self.act
        return h * self.act(h)


class Packed(Parity):
    def __init__(self):
        self.calls = array.array("q", [0])

    def change(self, h):
        self.calls[0] += 1
        return h * (self.calls[0] < 10**9)


class Tagged(Parity):
    def __init__(self):
        self.gain = torch.ones(())
        self.gain.calls = 0

    def change(self, h):
        self.gain.calls += 1
        return h * (self.gain.calls < 10**9)


class LateImport(Parity):
    def change(self, h):
        import tallies

        tallies.calls += 1
        return h * (tallies.calls < 10**9)


class EagerOnly(Parity):
    def change(self, h):
        return -h if not torch.compiler.is_compiling() and h.max() > 9 else h


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (FirstStep, "`first` changes"),
        (EveryThirdStep, "`phase` changes"),
        (Hebbian, "`fast` changes"),
        (InferenceCache, "`fast` changes"),
        (Rebound, "`peak` changes"),
        (Alternating, "`(act|other)` changes"),
        (Packed, "`calls` changes"),
        (Tagged, "`calls` changes"),
        (LateImport, "`calls` changes"),
        (EagerOnly, r"whether it is being exported \(test_memory.py, line \d+\)"),
    ],
)
def test_nothing_is_proved_of_a_model_that_does_more_than_compute(model, reason, monkeypatch):
    monkeypatch.setitem(sys.modules, "tallies", tallies := ModuleType("tallies"))
    tallies.calls = 0
    subject = load_subject(model(), "parity")
    assert subject.code.impurity
    assert re.search(reason, subject.captured)


def test_parts_of_a_state_that_are_one_tensor_are_not_pulled_apart():
    class Twins(Parity):
        def initial(self):
            return torch.ones(1, 1), torch.ones(1, 1)

        def step(self, state, actions):
            h = state[0].mul_(1 - 2 * actions[:, None]) * state[1].abs_()
            return h, h

        def readout(self, state):
            return super().readout(state[0])

    with pytest.raises(InputError, match="share memory"):
        load_subject(Twins(), "parity")


def test_capture_leaves_nothing_in_a_cache():
    class Cached(Parity):
        def __init__(self):
            self.ones = {}

        def change(self, h):
            return h * self.ones.setdefault(len(h), torch.ones(len(h), 1))

    assert load_subject(model := Cached(), "parity").graph
    assert {type(ones) for ones in model.ones.values()} == {torch.Tensor}
