"""`kernel` on code that is affine in its state."""

import numpy as np
import pytest
import torch

import neuralese
from neuralese.spec.errors import InputError


class Diagonal:
    """Coordinates 0 and 1 decay alike, so only their sum shows. Nothing writes to coordinate 2."""

    rates = torch.tensor([[0.5, 0.5, 0.9], [-0.3, -0.3, 0.1]])
    writes = torch.tensor([[1.0, 0, 0], [0, 1, 0]])

    def initial(self):
        return torch.zeros(1, 3)

    def step(self, state, letters):
        return self.rates[letters] * state + self.writes[letters]

    def readout(self, state):
        total = state.sum(1, keepdim=True) + 0.25
        return torch.cat([total, -total], 1)


class Headed(Diagonal):
    def readout(self, state):
        return super().readout(state).tanh() * 2


class Turning:
    """The first complex coordinate turns, and its real part shows. The second never shows."""

    turns = torch.polar(torch.ones(2, 2), torch.tensor([[0.0, 1], [1, 2]]))

    def initial(self):
        return torch.ones(1, 2, dtype=torch.cfloat)

    def step(self, state, letters):
        return self.turns[letters] * state

    def readout(self, state):
        return torch.stack([state.real[:, 0], -state.real[:, 0]], 1)


class Saturating(Diagonal):
    def step(self, state, letters):
        return super().step(state, letters).tanh()


class Branching(Diagonal):
    def step(self, state, letters):
        return state if state.sum() > 1e9 else super().step(state, letters)


def test_offsets_move_the_reachable_states_and_hide_nothing():
    found = neuralese.kernel(Diagonal(), letters=["a", "b"])
    assert (found.ranks, found.status, found.precision) == ((1, 2, 2), "decided", "float32")
    assert np.abs(found.hidden[0]) == pytest.approx([0.5**0.5, 0.5**0.5, 0], abs=1e-6)
    assert (found.affine, found.reachable.ranks) == (True, (0, 2, 2))
    words = [[d.word for d in horizon.directions] for horizon in found.reachable.horizons]
    assert words == [[], [("a",), ("b",)], []]


def test_a_head_that_is_not_linear_is_observed_at_its_inputs(cli, tmp_path):
    neuralese.save(Headed(), "parity", out=tmp_path / "headed.safetensors")
    ran = cli("kernel", tmp_path / "headed.safetensors")
    assert "Observable rank 2" in ran.out
    assert "may see less" in ran.out
    assert "this head is not" in cli("kernel", tmp_path / "headed.safetensors", "--centred").err


def test_a_complex_coordinate_counts_as_two():
    found = neuralese.kernel(Turning(), task="parity")
    assert (found.ranks, found.dimension, found.affine) == ((1, 2, 2), 4, False)


@pytest.mark.parametrize(
    ("model", "message"), [(Saturating, "applies tanh"), (Branching, "black box")]
)
def test_any_other_model_is_refused_with_the_cause(model, message):
    with pytest.raises(InputError, match=message):
        neuralese.kernel(model(), task="parity")
