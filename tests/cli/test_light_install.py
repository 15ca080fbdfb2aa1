"""Without torch, the ledger and array files work, and all else names the extra."""

import inspect
import json
import subprocess
import sys
from typing import get_args

import pytest
import torch

import neuralese
from neuralese.cli.main import COMMANDS
from tests import planted

WITHOUT_TORCH = """
import json, sys

class Missing:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name="torch")

sys.meta_path.insert(0, Missing())
import neuralese
from neuralese.cli.main import run

statuses = [run(command.split()) for command in sys.argv[1:]]
try:
    neuralese.from_recurrent
except ImportError as error:
    print(json.dumps([statuses, str(error)]))
"""


class Normed(torch.nn.Module):
    """A stock GRU under a LayerNorm and an MLP, as plain code."""

    def __init__(self):
        super().__init__()
        self.gru, last = planted.parity_cell(torch.nn.GRU)
        hidden, out = torch.nn.Linear(4, 2), torch.nn.Linear(2, 2, bias=False)
        hidden.load_state_dict(last.state_dict())
        out.weight.data = torch.eye(2)
        self.head = torch.nn.Sequential(torch.nn.LayerNorm(4), hidden, torch.nn.GELU(), out)

    def initial(self):
        return self.step(torch.zeros(1, 4), torch.tensor([0]))

    def step(self, state, actions):
        return self.gru(torch.eye(2)[actions][None], state[None])[1][0]

    def readout(self, state):
        return self.head(state)


def test_a_saved_model_needs_neither_torch_nor_its_code(tmp_path):
    model = Normed()
    proof = neuralese.certify(model, "parity", out=tmp_path / "proof.json")
    assert proof.certified_depth == "all"
    assert neuralese.save(model, "parity", out=tmp_path / "m.safetensors").dynamics == "graph"
    (tmp_path / "code.py").write_text("import torch")
    subject = "m.safetensors --task parity"
    working = [
        f"check proof.json {subject}",
        f"certify {subject}",
        f"audit {subject} --history 3 --horizon 3",
        f"depth {subject} --samples 16",
        f"loops {subject} --samples 8",
        f"patch {subject} --samples 64",
        f"transport m.safetensors {subject} --samples 64",
        f"checkpoint save --model {subject} --certificate proof.json --word 1 --out c.json",
        "learn m.safetensors",
        "minimize parity",
        "init new",
        "verify new/ledger",
    ]
    needing = [
        "certify code.py:build --task parity",
        f"certify {subject} --device cuda",
        "study run stable-quotient --smoke",
    ]
    command = [sys.executable, "-c", WITHOUT_TORCH, *working, *needing]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    statuses, message = json.loads(done.stdout.splitlines()[-1])
    assert statuses == [0] * len(working) + [2] * len(needing), done.stderr
    assert "neuralese[torch]" in message
    assert done.stderr.count("pip install 'neuralese[torch]'") == len(needing)


@pytest.mark.parametrize("name", [name for names in COMMANDS.values() for name in names])
def test_each_command_has_a_function_whose_result_is_exported(name, cli):
    returned = inspect.signature(getattr(neuralese, name)).return_annotation
    for result in [] if name == "schema" else get_args(returned) or [returned]:
        assert getattr(neuralese, result.__name__) is result
    assert "--json" in cli(*name.split("_"), "--help").out
