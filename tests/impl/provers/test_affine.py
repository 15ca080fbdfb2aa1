"""Certificates for affine recurrences, and proofs by a finite set of states."""

from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

import neuralese
from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.check import objection
from neuralese.impl.certificates.discs import Sweep
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.closure import prove_closure
from neuralese.impl.provers.discs import applies, prove_discs
from neuralese.impl.provers.finite import closed_states
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Discs


class Drifting:
    """Parity as a sign, which the letter 0 wears down by 1/64: it is lost at the 64th."""

    def __init__(self, head=lambda h: h):
        self.head = head

    def initial(self):
        return torch.tensor([[1 - 2**-8, 1.0]])

    def step(self, h, actions):
        sign = torch.tensor([[1.0, 1], [-1, -1]])[actions]
        return sign * h - torch.tensor([[2**-6, 0], [0, 0]])[actions]

    def readout(self, h):
        return self.head(h)[:, :1] * torch.tensor([1.0, -1])


class Turning(Drifting):
    """Parity as a half turn. The letter 0 turns by 1/40 of a quarter, and a little more."""

    def initial(self):
        return torch.ones(1, 1, dtype=torch.cfloat)

    def step(self, h, actions):
        return (
            h * torch.polar(torch.ones(2), torch.tensor([torch.pi / 79, torch.pi]))[actions, None]
        )

    def readout(self, h):
        return torch.cat([h.real, -h.real], 1)


def nonlinear(h):
    normed = nn.functional.rms_norm(h, [2])
    return nn.functional.gelu(normed) - nn.functional.gelu(-normed)


@pytest.mark.parametrize(
    ("model", "first_failure"), [(Drifting(), 64), (Drifting(nonlinear), 64), (Turning(), 40)]
)
def test_discs_come_within_half_of_the_first_failure_and_never_reach_it(model, first_failure):
    subject = load_subject(model, "parity")
    assert applies(subject.graph)
    found = prove_discs(subject.graph, subject.machine, Budget(3))
    assert first_failure / 2 <= found.proved_depth < first_failure
    assert objection(found, subject.graph, subject.machine) is None
    for depth in (first_failure, "all"):
        proof = found.proof.model_copy(update={"parts": 2000})
        forged = found.model_copy(update={"proved_depth": depth, "proof": proof}).sealed()
        assert objection(forged, subject.graph, subject.machine)


class Dense(Drifting):
    def __init__(self):
        torch.manual_seed(0)
        self.matrices, self.offsets = torch.randn(2, 4, 4) / 2, torch.randn(2, 4)

    def initial(self):
        return torch.ones(1, 4)

    def step(self, h, actions):
        return (self.matrices[actions] @ h[..., None])[..., 0] + self.offsets[actions]

    def readout(self, h):
        return h[:, :2]


@pytest.mark.parametrize("groups", [(0, 1, 2, 3), (0, 0, 0, 0), (5, 1, 5, 1), (0, 0, 0, 1)])
@pytest.mark.parametrize("memory", [0, 2, 9])
def test_discs_hold_every_state_of_the_model(groups, memory):
    subject = load_subject(model := Dense(), "parity")
    sweep = Sweep(
        Discs(groups=groups, memory=memory, parts=0), Bounds(subject.graph), subject.machine
    )
    states, places = model.initial(), subject.machine.starts
    for boxes in islice(sweep, 8):
        letters = np.arange(2).repeat(len(states))
        states = model.step(states.repeat(2, 1), torch.tensor(letters))
        places = subject.machine.step(np.tile(places, 2), letters)
        assert boxes.hold(Boxes(places, states.numpy(), states.numpy())).all()
    assert memory < 9 or (boxes.high - boxes.low).max() < 0.01


class Parity:
    def initial(self):
        return torch.ones(1, 1)

    def step(self, state, actions):
        return state * (1 - 2 * actions[:, None])

    def readout(self, state):
        return torch.cat([state, -state], dim=1)


class Counting(Parity):
    """An integer state."""

    def initial(self):
        return torch.zeros(1, dtype=torch.long)

    def step(self, state, actions):
        return (state + actions) % 2

    def readout(self, state):
        return nn.functional.one_hot(state, 2).float()


@pytest.mark.parametrize("model", [Parity(), Counting()])
def test_exact_arithmetic_closes_with_a_certificate(model):
    subject = load_subject(model, "parity")
    assert neuralese.check(prove_closure(subject.graph, subject.machine), model, "parity").valid


class Branching(Parity):
    """A black box that counts to `period`, and errs there if it has a `flaw`."""

    def __init__(self, period, flaw=False, hidden=False):
        self.period, self.flaw, self.hidden, self.calls = period, flaw, hidden, 0

    def initial(self):
        return torch.ones(1, 1), torch.zeros(1, dtype=torch.long)

    def step(self, state, actions):
        if self.hidden and state[1].max() > 20:
            self.calls += 1
        count = torch.tensor([(n + 1) % self.period for n in state[1].tolist()])
        return super().step(state[0], actions * ~((count == 0) & self.flaw)), count

    def readout(self, state):
        return super().readout(state[0])


@pytest.mark.parametrize(
    ("model", "states"),
    [
        (Branching(30), 60),
        (Branching(30, flaw=True), None),
        (Branching(30, hidden=True), None),
        (Branching(10**9), None),
    ],
)
def test_a_black_box_closes_only_if_it_is_finite_right_and_pure(model, states):
    assert closed_states(load_subject(model, "parity"), Budget(5)) == states
