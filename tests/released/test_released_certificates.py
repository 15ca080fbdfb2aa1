"""Certificates, array files and checkpoints as version 0.1.0 wrote them."""

from pathlib import Path

import pytest
import torch

import neuralese
from tests import planted

FOLDER = Path(__file__).with_name("certificates")
DEPTHS = {"layers": 5, "cones": 42, "unrolled": 9}


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.json")))
def test_a_certificate_of_each_method_still_holds(name):
    found = neuralese.check(FOLDER / f"{name}.json", FOLDER / f"{name}.safetensors", "parity")
    assert (found.valid, found.proved_depth) == (True, DEPTHS.get(name, "all"))


@pytest.mark.parametrize(
    ("name", "cell"),
    [("gru", (torch.nn.GRU, 1, -2.0)), ("lstm", (torch.nn.LSTM, 2)), ("rnn", (torch.nn.RNN,))],
)
def test_it_holds_for_the_code_that_it_was_made_from(name, cell):
    model = neuralese.from_recurrent(*planted.parity_cell(*cell))
    assert neuralese.check(FOLDER / f"regions-{name}.json", model, "parity").valid


def test_checkpoints_resume():
    declared = neuralese.checkpoint_resume(
        FOLDER / "declared.checkpoint", task="tomita-3", word="01"
    )
    assert declared.answer == "accept"
    model = {"model": FOLDER / "regions-lstm.safetensors", "dynamics": "lstm"}
    resumed = neuralese.checkpoint_resume(
        FOLDER / "certified.checkpoint",
        task="parity",
        word="10",
        certificate=FOLDER / "regions-lstm.json",
        **model,
    )
    assert (resumed.answer, resumed.checkpoint.scope.horizon) == ("0", 3)
