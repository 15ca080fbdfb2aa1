import numpy as np
import pytest

import neuralese
from neuralese.impl.graphs.model import array_model

SWAP = {"operators": [[[0.0, 1], [1, 0]]], "readout": [[1.0, 0]], "initial": [[1.0, 1]]}


@pytest.fixture
def saved(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "model.npz", **(SWAP | arrays))
        return tmp_path / "model.npz"

    return save


def test_the_swap_shows_its_second_coordinate_after_one_letter(cli, saved):
    ran = cli("kernel", saved(), "--dynamics", "linear", "--letters", "swap", "--json")
    assert (ran.status, ran.json["ranks"], ran.json["interface"]) == (0, [1, 2, 2], "logits")
    assert ran.json["horizons"][1]["directions"] == [{"row": 0, "word": ["swap"]}]
    assert ran.json["reachable"]["ranks"] == [1, 1]


def test_the_text_states_the_observer(cli, saved):
    ran = cli("kernel", saved(readout=np.eye(2)), "--dynamics", "projective", "--centred")
    assert "centred logits, up to a positive scale" in ran.out
    assert "Hidden from every word: 1 of 2" in ran.out


def test_float32_weights_keep_their_rank_beside_a_float64_start():
    rng = np.random.default_rng(0)
    operators, readout = rng.normal(size=(2, 12, 12)), rng.normal(size=(8, 12))
    operators[:, :7, 7:] = readout[:, 7:] = 0
    frame = np.linalg.qr(rng.normal(size=(12, 12))).Q
    model = {
        "operators": np.float32(frame @ operators @ frame.T),
        "readout": np.float32(readout @ frame.T),
        "initial": np.eye(12),
    }
    found = neuralese.kernel(model, dynamics="linear")
    assert (found.ranks, found.status, found.precision) == ((7, 7), "decided", "float32")
    assert np.allclose(np.array(found.hidden) @ frame[:, :7], np.zeros((5, 7)), atol=1e-5)


def test_no_gap_exits_3(cli, saved):
    eye = np.eye(12, dtype="f4")
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 12))).Q
    readout = np.float32(frame * np.logspace(0, -11, 12) @ frame.T)
    model = saved(operators=eye[None], readout=readout, initial=eye)
    ran = cli("kernel", model, "--dynamics", "linear")
    assert ran.status == 3
    assert "Observable rank undecided" in ran.out


def test_a_rank_that_rests_on_tiny_entries_says_so(cli, saved):
    half_turn = [[np.cos(np.pi), -np.sin(np.pi)], [np.sin(np.pi), np.cos(np.pi)]]
    arguments = "kernel", saved(operators=[half_turn]), "--dynamics", "linear"
    assert "Rank 1 shows in the units given" in cli(*arguments).out
    found = cli(*arguments, "--keep-units", "--json").json
    assert (found["ranks"], found["unbalanced_rank"]) == ([1, 1], None)


def test_a_failed_decomposition_is_named(cli, saved, monkeypatch):
    def failing(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr(np.linalg, "svd", failing)
    ran = cli("kernel", saved(), "--dynamics", "linear")
    assert ran.status == 2
    assert "could not be decomposed (SVD did not converge)" in ran.err


def test_a_few_permutations_stand_for_all():
    rng = np.random.default_rng(0)
    ends = {"readout": np.eye(5, 100), "initial": np.eye(5, 100)}
    model = array_model("linear", {"entries": rng.normal(size=(5, 5, 100, 100))} | ends)
    every = neuralese.kernel({"operators": model.matrices()} | ends, dynamics="linear")
    assert neuralese.kernel(model).ranks == every.ranks == (5, 90, 100, 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--dynamics"),
        (["--dynamics", "tanh"], "not linear"),
        (["--dynamics", "linear", "--tolerance", 2], "between 0 and 1"),
        (["--dynamics", "linear", "--letters", "a,b"], "--letters names 2"),
        (["--dynamics", "linear", "--start", 0], "need --task"),
        (["--dynamics", "linear", "--task", "parity"], "the task has 2"),
    ],
)
def test_bad_input_is_named(cli, saved, options, message):
    ran = cli("kernel", saved(), *options)
    assert ran.status == 2
    assert message in ran.err
