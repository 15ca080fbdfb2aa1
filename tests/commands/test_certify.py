import json

import numpy as np
import pytest
import torch

import neuralese
from neuralese.impl.graphs.files import save_arrays
from neuralese.impl.machines.load import load_task
from tests import planted
from tests.planted import D4, constant_task
from tests.reference import torch_model


@pytest.fixture
def saved(tmp_path):
    def save(model, task="d4"):
        save_arrays(model, tmp_path / "model.npz")
        return tmp_path / "model.npz", "--task", task, "--dynamics", model.dynamics

    return save


@pytest.mark.parametrize("dynamics", ["linear", "projective", "retract"])
def test_a_compiled_model_is_proved_and_checked(cli, saved, tmp_path, dynamics):
    model, out = saved(planted.compiled(dynamics)), tmp_path / "proof.json"
    ran = cli("certify", *model, "--out", out, "--json")
    assert ran.status == 0
    assert [ran.json[key] for key in ("proved_depth", "entry_errors", "witness")] == [
        "all",
        0,
        None,
    ]
    checked = cli("check", out, *model[:3])
    assert checked.status == 0
    assert "right at every depth, the empty word included" in checked.out
    assert "IEEE 754" in checked.out
    assert cli("check", out, *model[:3], "--dynamics", "tanh").status == 1


def test_a_drifting_model_gets_a_tight_bracket(cli, saved, tmp_path):
    arrays, out = planted.conjugated("projective", 0, 0.004, spare=2), tmp_path / "proof.json"
    ran = cli("certify", *saved(arrays), "--out", out, "--json")
    proved, witness = ran.json["proved_depth"], ran.json["witness"]
    assert ran.status == 1
    assert proved < len(witness["word"]) == len(ran.json["margins"]) <= 2.5 * proved
    assert planted.is_wrong(arrays, D4, **witness)
    assert cli("check", out, *saved(arrays), "--json").json["proved_depth"] == proved
    assert cli("certify", *saved(arrays), "--depth", proved).status == 0


def test_a_depth_between_proof_and_witness_is_undecided(cli, saved):
    model = saved(planted.conjugated("projective", 0, 0.003))
    bracket = cli("certify", *model, "--depth", 30, "--json").json
    ran = cli("certify", *model, "--depth", bracket["proved_depth"] + 1)
    assert ran.status == 3
    assert f"undecided: right on every word of length 1 to {bracket['proved_depth']}" in ran.out


def test_an_entry_error_refutes_a_model_that_is_right_ever_after():
    arrays = {"operators": [[[1, 1], [0, 0]]], "readout": np.eye(2), "initial": [[0.0, 1]]}
    result = neuralese.certify(arrays, constant_task(), dynamics="linear")
    assert (result.proved_depth, result.entry_errors, result.witness) == ("all", 1, None)
    assert result.exit_status == 1


def test_a_trapdoor_in_an_exact_model_closes_the_bracket():
    result = neuralese.certify(planted.trapdoor("linear"), constant_task(2))
    assert (result.proved_depth, len(result.witness.word)) == (29, 30)


def opaque(arrays):
    """A black box: its step passes through NumPy."""
    box = torch_model(arrays)
    step = box.step
    box.step = lambda state, actions: torch.tensor(step(state, actions).numpy())
    return box


def test_a_black_box_is_enumerated_and_gets_no_certificate(tmp_path):
    box, out = opaque(planted.conjugated("linear", 0)), tmp_path / "proof.json"
    result = neuralese.certify(box, D4, depth=7, out=out)
    assert (result.proved_depth, result.method, result.exit_status) == (7, "enumeration", 0)
    assert not out.exists()
    assert "black box" in result.notes[0]
    assert neuralese.certify(box, D4, budget=0.3).exit_status == 3


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("kind", [torch.nn.RNN, torch.nn.GRU, torch.nn.LSTM])
def test_a_stock_cell_is_proved_through_its_array_form(cli, tmp_path, kind, layers):
    model = neuralese.from_recurrent(*planted.parity_cell(kind, layers))
    out, file = tmp_path / "proof.json", tmp_path / "cell.safetensors"
    result = neuralese.certify(model, "parity", out=out)
    assert (result.proved_depth, result.exit_status) == ("all", 0)
    assert neuralese.check(out, model, "parity").valid
    assert cli("check", out, file, "--task", "parity", "--dynamics", model.save(file)).status == 0


def test_a_finite_depth_of_a_cell_gets_a_certificate(tmp_path):
    model = planted.parity_arrays(torch.nn.GRU, leak=-2.0)  # no single box a state closes
    neuralese.certify(model, "parity", depth=6, out=tmp_path / "proof.json")
    assert neuralese.check(tmp_path / "proof.json", model, "parity").proved_depth == 6


def test_every_permutation_is_proved_from_its_entries():
    entries = np.einsum("sc,tr->strc", np.eye(5), np.eye(5))
    noisy = 3 * entries + 0.02 * np.random.default_rng(0).normal(size=entries.shape)
    model = planted.build("tanh", entries=noisy, readout=np.eye(5), initial=2 * np.eye(5) - 1)
    result = neuralese.certify(model, load_task("permutations-5"))
    assert (result.proved_depth, result.method) == ("all", "closure")


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--budget", "0", "budget"),
        ("--budget", "nan", "budget"),
        ("--depth", "0", "depth"),
        ("--out", "missing/proof.json", "existing folder"),
    ],
)
def test_bad_options_name_their_cause(cli, saved, option, value, cause):
    ran = cli("certify", *saved(planted.compiled("linear")), option, value)
    assert ran.status == 2
    assert cause in ran.err


def test_only_a_certificate_is_overwritten(cli, saved):
    model = saved(planted.compiled("linear"))
    before = model[0].read_bytes()
    assert "not a certificate" in cli("certify", *model, "--out", model[0]).err
    assert model[0].read_bytes() == before


def test_a_certificate_may_be_reformatted_but_not_edited(cli, saved, tmp_path):
    model, out = saved(planted.compiled("linear")), tmp_path / "proof.json"
    cli("certify", *model, "--out", out)
    content = json.loads(out.read_text())
    tidy = json.dumps(content, indent=2, sort_keys=True).replace("\n", "\r\n")
    texts = {
        "\ufeff" + tidy: 0,
        json.dumps(content | {"proved_depth": 5}): 1,
        json.dumps(content | {"extra": 1}): 1,
        json.dumps(content)[:200]: 1,
        "{}": 2,
        "": 2,
    }
    for text, status in texts.items():
        out.write_bytes(text.encode())
        assert cli("check", out, *model).status == status
    assert cli("check", model[0], *model).status == 2
    assert cli("check", tmp_path / "missing.json", *model).status == 2
