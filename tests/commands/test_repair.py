import copy

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import neuralese
from neuralese import InputError, Machine
from neuralese.impl.repair import boxing, search


@pytest.fixture(autouse=True)
def short(monkeypatch, tmp_path):
    monkeypatch.setattr(boxing, "STEPS", 50)
    monkeypatch.setattr(search, "FIRST_ATTACK", 0.03)
    monkeypatch.chdir(tmp_path)


def arrays(kind, units, letters=2, classes=2, layers=1):
    torch.manual_seed(0)
    cell, head = getattr(nn, kind.upper())(letters, units, layers), nn.Linear(units, classes)
    ends = {"readout": head.weight, "readout_bias": head.bias, "inputs": torch.eye(letters)}
    ends["initial"] = torch.zeros(1, layers * units * (1 + (kind == "lstm")))
    return {name: t.detach().numpy() for name, t in (cell.state_dict() | ends).items()}


class Written(nn.Module):
    """A gated cell written out by hand, with a start token, a norm and an MLP head."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.gates = nn.Embedding(3, 4), nn.Linear(16, 24)
        self.head = nn.Sequential(nn.LayerNorm(12), nn.Linear(12, 8), nn.GELU(), nn.Linear(8, 2))

    def initial(self):
        return self.step(torch.zeros(1, 12), torch.tensor([2]))

    def step(self, h, tokens):
        keep, new = self.gates(torch.cat([self.embedding(tokens), h], 1)).chunk(2, 1)
        return keep.sigmoid() * h + (1 - keep.sigmoid()) * new.tanh()

    def readout(self, h):
        return self.head(h)


class Branching(Written):
    def readout(self, h):
        return self.head(h) if h.isfinite().all() else h


def test_a_file_is_repaired_checked_and_then_left_alone(cli):
    np.savez("given.npz", **(given := arrays("gru", 12)))
    task = "--dynamics", "gru", "--task", "tomita-4"
    ran = cli("repair", "given.npz", *task, "--out", "new.npz", "--certificate", "c.json", "--json")
    assert (ran.status, ran.json["verdict"], ran.json["proved_depth"]) == (0, "repaired", "all")
    assert "taught the whole task" in ran.json["notes"][0]
    assert cli("check", "c.json", "new.npz", *task).status == 0
    assert cli("check", "c.json", "given.npz", *task).status == 1

    new = dict(np.load("new.npz"))
    assert {n: (a.shape, a.dtype) for n, a in new.items()} == {
        n: (a.shape, a.dtype) for n, a in given.items()
    }
    assert all(np.array_equal(new[name], given[name]) for name in ("inputs", "initial"))
    old, moved = (np.concatenate([a[name].ravel() for name in given]) for a in (given, new))
    change = np.linalg.norm(moved - old) / np.linalg.norm(old)
    assert ran.json["weight_change"] == pytest.approx(change, rel=1e-4)

    ran = cli("repair", "new.npz", *task, "--out", "same.npz")
    assert ran.status == 0
    assert "already proved: right at every depth" in ran.out
    assert all(np.array_equal(new[name], array) for name, array in np.load("same.npz").items())


def test_a_module_loads_its_state_dict_and_is_itself_untouched():
    model = Written()
    before = copy.deepcopy(model.state_dict())
    result = neuralese.repair(model, "parity", out="new.safetensors", certificate="c.json")
    assert result.verdict == "repaired"
    assert all(torch.equal(before[name], t) for name, t in model.state_dict().items())

    model.load_state_dict(load_file("new.safetensors"))
    assert neuralese.check("c.json", model, "parity").valid
    words, state = torch.randint(2, (300, 16)), model.initial().expand(16, -1)
    with torch.no_grad():
        for letters in words:
            state = model.step(state, letters)
    assert torch.equal(model.readout(state).argmax(1), words.sum(0) % 2)


def test_an_adapter_gives_each_part_a_prefix_and_keeps_what_is_frozen():
    torch.manual_seed(0)
    parts = nn.ModuleDict(
        {
            "layers": nn.ModuleList([nn.LSTM(4, 10)]),
            "head": nn.Linear(10, 2),
            "embedding": nn.Embedding(2, 4).requires_grad_(False),
        }
    )
    model = neuralese.from_recurrent(parts.layers[0], parts.head, embedding=parts.embedding)
    result = neuralese.repair(model, "parity", out="new.safetensors", certificate="c.json")
    assert "embedding.weight" not in [change.name for change in result.changes]
    parts.load_state_dict(load_file("new.safetensors"))
    assert neuralese.check("c.json", model, "parity").valid


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_wide_cells_are_wired_as_a_last_resort_and_say_so(kind, monkeypatch):
    monkeypatch.setattr(search, "FIRST_ATTEMPTS", ())
    monkeypatch.setattr(boxing, "STEPS", 0)
    partial = Machine(("a", "b"), [[1, 2, 0], [0, -1, 1]], [0, 1, -1], [0])
    result = neuralese.repair(arrays(kind, 7, layers=2), partial, dynamics=kind, out="new.npz")
    assert result.proved_depth == "all"
    assert search.WIRED in result.notes


LINEAR = {"operators": np.full((2, 2, 2), 0.3), "readout": np.eye(2), "initial": [[1.0, 0.5]]}


@pytest.mark.parametrize(
    ("model", "dynamics", "task", "budget", "reason"),
    [
        (LINEAR, "linear", "parity", 60, "an affine recurrence cannot forget an error"),
        (LINEAR, "projective", "parity", 60, "even if normalised"),
        (arrays("gru", 2, classes=24), "gru", "symmetric-4", 60, "too few units"),
        (arrays("gru", 32, 120, 120), "gru", "s5-all", 0.3, "too large"),
        (arrays("gru", 8, classes=60), "gru", "a5", 0.3, "the budget of 0.3 s ended"),
    ],
)
def test_a_failure_says_why_and_writes_nothing(model, dynamics, task, budget, reason, tmp_path):
    result = neuralese.repair(
        model, task, dynamics=dynamics, budget=budget, out="new.npz", certificate="c.json"
    )
    assert (result.exit_status, result.proved_depth, result.weight_change) == (3, 0, 0)
    assert reason in result.reason
    assert not list(tmp_path.iterdir())


def test_a_proof_that_the_checker_rejects_is_withheld(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "objection", lambda *_: "planted")
    result = neuralese.repair(arrays("gru", 8), "tomita-1", dynamics="gru", out="new.npz")
    assert result.reason == "a proof was found and withheld: planted"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "given.npz"}, "never overwritten"),
        ({"out": "new.pt"}, "use .npz or .safetensors"),
        ({"out": "absent/new.npz"}, "no folder"),
        ({"out": "new.npz", "certificate": "given.npz"}, "not a certificate"),
        ({"out": "new.npz", "certificate": "./new.npz"}, "a file each"),
        ({"out": "new.npz", "budget": 0}, "positive"),
    ],
)
def test_bad_options_are_refused(options, message):
    np.savez("given.npz", **arrays("gru", 4))
    with pytest.raises(InputError, match=message):
        neuralese.repair("given.npz", "parity", dynamics="gru", **options)


def test_a_black_box_is_bad_input():
    with pytest.raises(InputError, match="a black box cannot be repaired"):
        neuralese.repair(Branching(), "parity", out="new.npz")
