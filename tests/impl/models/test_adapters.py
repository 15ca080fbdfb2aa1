import copy

import numpy as np
import pytest
import torch
from torch import nn

import neuralese
from neuralese import InputError, from_recurrent, from_sequence
from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.models.devices import torch_model
from neuralese.impl.models.subject import load_subject
from tests.impl.audits.surface.oracle import enumerate_words

LAYERS = {
    "rnn": lambda: nn.RNN(2, 5),
    "rnn-relu": lambda: nn.RNN(2, 5, 2, nonlinearity="relu", bias=False),
    "gru": lambda: nn.GRU(2, 5, 3, dropout=0.5, batch_first=True),
    "lstm": lambda: nn.LSTM(2, 5, 2, dropout=0.5),
    "gru cell": lambda: nn.GRUCell(2, 5),
    "rnn cell": lambda: nn.RNNCell(2, 5, bias=False),
    "lstm cells": lambda: nn.ModuleList([nn.LSTMCell(2, 5), nn.LSTMCell(5, 5)]),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_audit_is_faithful(adapter, task="mod-3"):
    subject = load_subject(adapter, task)
    surface = audit_surface(subject, 3, 3, estimands=["margins"])
    levels = enumerate_words(subject.model, subject.machine, 6)
    assert surface.errors.tolist() == [(level.margins <= 0).sum() for level in levels]
    assert surface.least_margins == pytest.approx([x.margins.min() for x in levels], abs=1e-5)
    return subject


@pytest.mark.parametrize("name", LAYERS)
def test_stock_layers_export_arrays_and_stay_as_found(name, tmp_path):
    whole = nn.ModuleList([LAYERS[name](), nn.Sequential(nn.Dropout(), nn.Linear(5, 3))])
    whole.append(nn.Embedding(4, 2))
    before = copy.deepcopy(whole.state_dict())
    adapter = from_recurrent(whole[0], whole[1], embedding=whole[2], tokens=[3, 1], prefix=[0])
    assert assert_audit_is_faithful(adapter).arrays is not None
    dynamics = adapter.save(tmp_path / "m.safetensors")
    assert name.startswith(dynamics)
    saved = load_subject(tmp_path / "m.safetensors", "mod-3", dynamics=dynamics)
    own = load_subject(adapter, "mod-3")
    logits = [
        enumerate_words(m, own.machine, 4)[-1].logits for m in (torch_model(saved.graph), own.model)
    ]
    torch.testing.assert_close(*logits)
    assert all(module.training for module in whole.modules())
    assert all(weight.grad is None and weight.requires_grad for weight in whole.parameters())
    torch.testing.assert_close(whole.state_dict(), before)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    "parts",
    [
        lambda: (nn.LSTM(2, 5, proj_size=4), nn.Linear(4, 3)),
        lambda: (nn.GRU(2, 5), nn.Sequential(nn.Linear(5, 4), nn.Tanh(), nn.Linear(4, 3))),
        lambda: ([nn.GRU(2, 4), nn.LSTMCell(4, 5)], nn.Linear(5, 3)),
    ],
)
def test_other_shapes_are_saved_as_graphs(parts, tmp_path):
    adapter = from_recurrent(*parts())
    assert assert_audit_is_faithful(adapter).arrays is None
    assert adapter.save(tmp_path / "m.npz") == "graph"
    saved, own = load_subject(tmp_path / "m.npz", "mod-3"), load_subject(adapter, "mod-3")
    assert saved.graph.digest == own.graph.digest
    logits = [
        enumerate_words(m, own.machine, 4)[-1].logits for m in (torch_model(saved.graph), own.model)
    ]
    torch.testing.assert_close(*logits)


def test_initial_states_and_a_single_logit():
    task = neuralese.Machine("ab", [[1, 0], [0, 1]], [0, 1], [0, 1, 1])
    initial = (torch.randn(2, 3, 5), torch.randn(2, 3, 5))
    adapter = from_recurrent(nn.LSTM(2, 5, 2), nn.Linear(5, 1), initial=initial)
    arrays = assert_audit_is_faithful(adapter, task).arrays
    assert np.array_equal(arrays.initial[:, 10:15], initial[1][0])


def test_recurrent_refusals():
    gru, head = nn.GRU(2, 5, batch_first=True), nn.Linear(5, 3)

    def forward(tokens):
        return head(gru(torch.eye(2)[tokens])[0])

    from_recurrent(gru, head, forward=forward)
    with pytest.raises(InputError, match="full forward pass"):
        from_recurrent(gru, head, forward=lambda tokens: forward(1 - tokens))
    with pytest.raises(InputError, match="bidirectional"):
        from_recurrent(nn.GRU(2, 5, bidirectional=True), head)
    with pytest.raises(InputError, match="the model has 3 letters"):
        load_subject(from_recurrent(nn.GRU(3, 5), head), "mod-3")


class Wrapper(nn.Module):
    def __init__(self, twist=lambda state, actions: state):
        super().__init__()
        self.gru, self.head, self.twist = nn.GRU(2, 5), nn.Linear(5, 3), twist

    def initial(self):
        return torch.zeros(1, 5)

    def step(self, state, actions):
        return self.twist(self.gru(torch.eye(2)[actions][None], state[None])[1][0], actions)

    def readout(self, state):
        return self.head(state)


def test_a_plain_wrapper_is_recognised():
    subject = assert_audit_is_faithful(Wrapper())
    assert subject.arrays.dynamics == "gru"


@pytest.mark.parametrize(
    "twist",
    [
        lambda z, a: z.clamp(max=5),
        lambda z, a: -z if z.max() > 5 else z,
        lambda z, a: -z if a.sum().item() > 10**6 else z,
        lambda z, a: torch.from_numpy(z.numpy()),
        lambda z, a: z[:, [1, 0, 2, 3, 4]],
        lambda z, a: z.half().float(),
        lambda z, a: torch.stack([z, z])[a, torch.arange(len(a))],
    ],
)
def test_a_wrapper_that_does_anything_else_is_not(twist):
    assert load_subject(Wrapper(twist), "mod-3").arrays is None


class Transformer(nn.Module):
    def __init__(self, causal=True):
        super().__init__()
        self.embed, self.places, self.causal = nn.Embedding(3, 8), nn.Embedding(16, 8), causal
        self.block = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, tokens):
        length = tokens.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length) if self.causal else None
        return self.head(self.block(self.embed(tokens) + self.places.weight[:length], mask))


def test_a_transformer_with_a_start_token():
    model = Transformer()
    subject = assert_audit_is_faithful(from_sequence(model.forward, prefix=[2]))
    assert model.training
    stepped = enumerate_words(subject.model, subject.machine, 3)[3].logits[0b011]
    torch.testing.assert_close(stepped, model.eval()(torch.tensor([[2, 0, 1, 1]]))[0, -1])


def test_without_a_prefix_the_empty_word_is_not_asked():
    counter = from_sequence(lambda tokens: nn.functional.one_hot(tokens.sum(1) % 3, 3))
    result = neuralese.audit(counter, "mod-3", history=2, horizon=2)
    assert (result.decisions, result.errors) == (7 * 7 - 1, 0)
    assert "empty word" in result.scope


def test_sequence_refusals():
    with pytest.raises(InputError, match="looks ahead"):
        from_sequence(Transformer(causal=False))
    hidden = Transformer()
    with pytest.raises(InputError, match="dropout"):
        from_sequence(lambda tokens: hidden(tokens))
    with pytest.raises(InputError, match="max_length of 5"):
        neuralese.audit(from_sequence(hidden, max_length=5), "mod-3", history=3, horizon=3)
