"""Each way of avoiding work must give what running every word on the model as given does."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import neuralese
from neuralese.impl.audits.surface import audit, bounded, proved
from neuralese.impl.audits.surface.audit import Origin, audit_surface
from neuralese.impl.machines.load import load_task
from neuralese.impl.models.capture.export import flat
from neuralese.impl.models.states import take
from neuralese.impl.models.subject import load_subject
from neuralese.impl.runtime import expansion
from neuralese.spec.errors import TooLargeError
from tests.impl.audits.surface.oracle import compiled, random_machine


@pytest.fixture(autouse=True)
def small_audits(monkeypatch):
    for name, value in {"LEAST_WORDS": 1, "TABLE_WORDS": 2000, "WORDS_PER_STATE": 16}.items():
        monkeypatch.setattr(bounded, name, value)
    monkeypatch.setattr(expansion, "BLOCK_NUMBERS", 4000)


def assert_alike(found, expected):
    for field in ("decisions", "errors", "non_finite"):
        assert getattr(found, field).tolist() == getattr(expected, field).tolist()
    assert found.failure == expected.failure
    for field in ("classes", "task_classes", "splits", "merges"):
        assert np.array_equal(getattr(found.counts, field), getattr(expected.counts, field))


def on_its_own_code(subject, history, horizon):
    origin = Origin(subject.model.initial(), subject.machine.starts)
    return audit_surface(subject, history, horizon, origin=origin)


class Diagonal(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.gate = nn.Embedding(2, 6), nn.Linear(6, 6)
        self.mixing = nn.Parameter(torch.randn(2, 6, 6) / 3)
        self.head = nn.Sequential(nn.RMSNorm(6), nn.Linear(6, 8), nn.GELU(), nn.Linear(8, 3))

    def initial(self):
        return torch.ones(1, 6)

    def step(self, h, letters):
        x = self.embedding(letters)
        mixed = (self.mixing[letters] @ h[..., None])[..., 0]
        return self.gate(x).tanh() * h + x - mixed.sigmoid()

    def readout(self, h):
        return self.head(h)


def stock(layer, head=None):
    for weight in layer.parameters():
        weight.data *= 3
    return neuralese.from_recurrent(layer, head or nn.Linear(6, 3))


MODELS = {
    "gru": lambda: stock(nn.GRU(2, 6, 2)),
    "lstm": lambda: stock(
        nn.LSTM(2, 6), nn.Sequential(nn.LayerNorm(6), nn.ReLU(), nn.Linear(6, 3))
    ),
    "rnn": lambda: stock(nn.RNN(2, 6)),
    "diagonal": Diagonal,
}


@pytest.fixture(scope="module", params=MODELS)
def subject(request):
    torch.manual_seed(0)
    return load_subject(MODELS[request.param](), "mod-3")


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_the_bounded_graph_counts_what_the_code_does(subject, gaps):
    machine = random_machine(np.random.default_rng(7), states=12, starts=1, gaps=gaps)
    other = replace(subject, machine=machine)
    vars(other)["captured"] = subject.captured
    found = audit_surface(other, 5, 5)
    assert found.method == "bounded graph" and found.errors.any()
    assert_alike(found, on_its_own_code(other, 5, 5))


def test_the_allowance_covers_the_code_and_any_change_as_small_as_rounding(subject):
    graph, model = subject.captured.graph, subject.model
    state = take(model.initial(), np.zeros(8, int))
    for letters in torch.randint(2, (5, 8)):
        state = model.step(state, letters)
    columns = flat(state, graph.dtype).T
    found = expansion.Expander(graph, in_torch=True)(columns, 3)
    named = (name for name in subject.captured.tensors if "#" not in name)
    nudged = {**graph.weights, **{name: np.nextafter(graph.weights[name], 9) for name in named}}
    other = expansion.Expander(replace(graph, weights=nudged), in_torch=False)(columns, 3)
    stepper = audit.own_stepper(subject)
    for level, allowance in enumerate(found.allowances):
        state = stepper.children(state, slice(None))
        for logits in (stepper.logits(state, 0)[0], other.logits[0][level]):
            shifts = logits - found.logits[0][level]
            assert 0 < np.ptp(shifts, axis=0).max() < allowance < np.inf


def leaking(gain):
    """Letter 1 lets 2e-9 through a closed gate, and a second unit multiplies it at every step."""
    gru, head = nn.GRU(2, 2), nn.Linear(2, 2)
    for weight in [*gru.parameters(), *head.parameters()]:
        weight.requires_grad_(False).zero_()
    gru.bias_ih_l0[:], gru.bias_hh_l0[4] = torch.tensor([-200.0, 20, -20, -20, 0, 0]), 1
    gru.weight_ih_l0[0, 1], gru.weight_hh_l0[5] = 180, torch.tensor([1.0, gain])
    head.weight[1, 1], head.bias[0] = 2, 1
    return neuralese.from_recurrent(gru, head)


@pytest.mark.parametrize("gain", [8, 3000])
def test_a_leak_that_quick_arithmetic_rounds_away_is_still_found(gain):
    constant = neuralese.Machine(("0", "1"), [[0], [0]], [0], [0], ("no", "yes"))
    subject = load_subject(leaking(gain), constant)
    found = audit_surface(subject, 6, 7)
    assert found.errors.any()
    assert_alike(found, on_its_own_code(subject, 6, 7))


def test_threads_give_the_same_audit(subject, monkeypatch):
    alone = audit_surface(subject, 5, 6)
    monkeypatch.setattr(audit, "THREADED_SECONDS", 0)
    monkeypatch.setattr(audit, "own_threads", lambda seconds: audit.nullcontext(3))
    assert_alike(audit_surface(subject, 5, 6), alone)
    assert all(module.training for module in subject.code.modules)


@pytest.mark.parametrize("seed", range(8))
def test_the_counts_of_a_flawless_model_follow_from_the_task(seed):
    rng = np.random.default_rng(seed)
    machine = random_machine(rng, states=7, starts=3, gaps=0.15 * (seed % 2))
    arrays = compiled(machine)
    if seed >= 4:  # one more coordinate, which misleads the readout until the first letter
        arrays = {name: np.insert(array, 7, 0, axis=-1) for name, array in arrays.items()}
        arrays["operators"] = np.insert(arrays["operators"], 7, 0, axis=1)
        arrays["initial"][:, -1], arrays["readout"][0, -1] = 1, 2
    subject = load_subject(arrays, machine, dynamics="linear")
    enumerated = audit_surface(subject, 4, 3)
    assert_alike(proved.flawless(subject, 4, 3), enumerated)
    assert proved.total_decisions(machine, 4, 3) == enumerated.total(enumerated.decisions)


def test_a_proved_model_is_audited_at_any_size(cli, tmp_path):
    np.savez(tmp_path / "d4.npz", **compiled(load_task("d4")))
    command = ("audit", tmp_path / "d4.npz", "--task", "d4", "--dynamics", "linear")
    found = cli(*command, "--history", 40, "--horizon", 50, "--json").json
    assert (found["decisions"], found["errors"]) == (8 * (2**41 - 1) * (2**51 - 1), 0)
    assert (len(found["cells"]), found["cells"][-1]["classes"]) == (41 * 51, 8)
    ran = cli(*command, "--history", 10**9, "--horizon", 10**9)
    assert ran.status == 0 and "0 errors in all decisions" in ran.out and "method: proof" in ran.out


def test_a_black_box_with_few_states_is_audited_at_any_size():
    class Signs:
        def initial(self):
            return torch.ones(1, 1)

        def step(self, state, actions):
            return state * torch.tensor([[1.0 - 2 * a] for a in actions.tolist()])

        def readout(self, state):
            return torch.cat([state, -state], dim=1)

    result = neuralese.audit(Signs(), "parity", history=50, horizon=50)
    assert (result.decisions, result.errors) == ((2**51 - 1) ** 2, 0) and result.subject.black_box


def test_a_model_that_fails_deep_is_not_passed_by_its_proof():
    angle = np.pi + 0.01  # wrong after 158 ones
    turn = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    arrays = {"operators": [np.eye(2), turn], "readout": [[1.0, 0], [-1, 0]], "initial": [[1.0, 0]]}
    with pytest.raises(TooLargeError):
        neuralese.audit(arrays, "parity", dynamics="linear", history=80, horizon=80, budget=0.5)


def test_the_estimate_counts_signatures():
    size = 200_000
    ring = neuralese.Machine(
        ("a",), [np.roll(np.arange(size), -1)], np.arange(size) % 2, range(size)
    )
    arrays = {
        "operators": [[[-1.0]]],
        "readout": [[1.0], [-1]],
        "initial": (-1.0) ** np.arange(size)[:, None],
    }
    with pytest.raises(TooLargeError, match="over the --budget"):
        audit_surface(load_subject(arrays, ring, dynamics="tanh"), 50, 500, budget=100)
