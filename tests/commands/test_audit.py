import json
import re
import subprocess
import sys

import numpy as np
import pytest

import neuralese
from neuralese.commands.audit import view
from neuralese.spec.surface import AuditResult
from tests.impl.audits.surface.oracle import compiled

TRAPDOOR = """
import torch

class Parity:
    def initial(self):
        return torch.zeros(1, 2, dtype=torch.int64)

    def step(self, state, actions):
        return torch.stack([state[:, 0] ^ actions, (state[:, 1] + 1) * actions], dim=1)

    def readout(self, state):
        return torch.eye(2)[state[:, 0] ^ (state[:, 1] == 5)]

def build():
    print("loading")
    return Parity()

def broken():
    raise KeyError("weights")
"""
RECTANGLE = ("--history", 3, "--horizon", 3)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trapdoor.py").write_text(TRAPDOOR)
    np.savez("d4.npz", **compiled(neuralese.load_task("d4")))


def test_a_right_model_holds(cli):
    ran = cli("audit", "d4.npz", "--dynamics", "linear", "--task", "d4", *RECTANGLE, "--json")
    wanted = {"decisions": 8 * 15 * 15, "errors": 0, "entry_errors": 0, "witness": None}
    assert ran.status == 0
    assert ran.json.items() >= (wanted | {"down_set": True, "diagonal": True}).items()
    assert {cell["classes"] for cell in ran.json["cells"]} == {8}


@pytest.mark.parametrize("reference", ["trapdoor.py:build", "trapdoor:build"])
def test_the_witness_is_shortest_and_traced(cli, reference):
    ran = cli("audit", reference, "--task", "parity", *RECTANGLE, "--json")
    assert ran.status == 1
    assert ran.json["witness"] == {"start": 0, "word": ["1"] * 5}
    assert [step["margin"] for step in ran.json["trace"]] == [1] * 5 + [-1]
    wrong = {(c["history"], c["horizon"]): c["errors"] for c in ran.json["cells"] if c["errors"]}
    assert wrong == {(2, 3): 1, (3, 2): 1, (3, 3): 1}
    assert ran.json["errors"] == ran.json["cells"][-1]["cumulative_errors"] == 3


def test_text_states_scope_order_and_estimands(cli):
    estimands = ("--estimands", "margins,logits,probabilities")
    out = cli("audit", "trapdoor.py:build", "--task", "parity", *RECTANGLE, *estimands).out
    for part in ("beyond length 6", "letters: 0=0, 1=1", "length 5: (1)×5", "Least margin"):
        assert part in out


def test_an_entry_defect_is_kept_apart():
    arrays = compiled(neuralese.load_task("d4"))
    arrays["operators"] = np.pad(arrays["operators"], [(0, 0), (0, 1), (0, 1)])
    arrays["readout"] = np.hstack([arrays["readout"], 2 * np.eye(8)[:, [6]]])
    arrays["initial"] = np.hstack([arrays["initial"], np.eye(8)[:, [2]]])
    result = neuralese.audit(arrays, "d4", dynamics="linear", history=2, horizon=2)
    assert (result.errors, result.entry_errors, result.witness) == (1, 1, None)
    assert [(step.state, step.decided) for step in result.entry_defects] == [(2, "6")]
    assert (result.exit_status, result.down_set) == (1, True)
    assert {cell.horizon for cell in result.cells if cell.diagonal is False} == {0}
    options = {"dynamics": "linear", "history": 2, "horizon": 2}
    neuralese.assert_implements(arrays, "d4", allow_entry_errors=True, **options)
    with pytest.raises(AssertionError, match="entry defect at state 2: expected 2, got 6"):
        neuralese.assert_implements(arrays, "d4", **options)


def test_the_assertion_prints_the_witness():
    neuralese.assert_implements("trapdoor.py:build", "parity", history=2, horizon=2)
    with pytest.raises(AssertionError, match="from state 0, the word 1 1 1 1 1"):
        neuralese.assert_implements("trapdoor.py:build", "parity", allow_entry_errors=True)


def test_the_order_of_letters_matters(cli):
    command = ("audit", "d4.npz", "--dynamics", "linear", "--task", "d4", *RECTANGLE)
    assert [cli(*command, "--letters", order).status for order in ("R,F", "F,R")] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("d4.npz", "--task", "d4"), "needs --dynamics"),
        (("d4.npz", "--task", "parity", "--dynamics", "tanh"), "8 initial states"),
        (("none.npz", "--task", "d4", "--dynamics", "tanh"), "does not exist"),
        (("model.pt", "--task", "d4"), "pickle"),
        (("trapdoor.py", "--task", "d4"), "file.py:factory"),
        (("trapdoor.py:other", "--task", "d4"), "no factory named 'other'"),
        (("trapdoor.py:broken", "--task", "d4"), "KeyError: 'weights' (trapdoor.py, line 19)"),
        (("trapdoor.py:build", "--task", "parity", "--dynamics", "tanh"), "its own step"),
        (("trapdoor.py:build", "--task", "parity", "--estimands", "odds"), "unknown estimand"),
    ],
)
def test_bad_input_exits_2(cli, arguments, message):
    ran = cli("audit", *arguments, *RECTANGLE)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


@pytest.mark.parametrize(("side", "size"), [(20, "35,184,338,534,408"), (10**9, "e+602059992")])
def test_a_refusal_gives_the_size_and_a_rectangle_that_fits(cli, side, size):
    command = ("audit", "d4.npz", "--dynamics", "tanh", "--task", "d4", "--budget", 0.01)
    ran = cli(*command, "--history", side, "--horizon", side)
    assert ran.status == 2
    assert size in ran.err
    assert cli(*command, *re.search("fits is (.*)", ran.err)[1].split()).status == 0


def test_array_models_are_audited_without_torch():
    code = (
        "import sys, neuralese; "
        "neuralese.assert_implements('d4.npz', 'd4', dynamics='linear'); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_minimize_separates_and_writes_without_overwriting(cli, tmp_path):
    task = {"alphabet": ["a"], "transitions": [[1, 2, 3, 4, 5, 0, 0]], "starts": [0]}
    (tmp_path / "t.json").write_text(json.dumps(task | {"observations": [0, 0, 1] * 2 + [2]}))
    ran = cli("minimize", "t.json", "--separate", 0, 1, "--out", "q.json", "--json")
    assert (ran.json["states"], ran.json["block_of"]) == (3, [0, 1, 2, 0, 1, 2, -1])
    assert ran.json["separation"]["word"] == ["a"]
    assert neuralese.load_task("q.json").transitions.tolist() == [[1, 2, 0]]
    assert "no word separates 0 and 3" in cli("minimize", "t.json", "--separate", 0, 3).out
    assert cli("minimize", "t.json", "--separate", 0, 7).status == 2
    assert cli("minimize", "t.json", "--out", "t.json").status == 2
    assert neuralese.load_task("t.json").states == 7


def test_overflow_is_counted_and_its_json_reads_back(cli):
    arrays = compiled(neuralese.load_task("d4"))
    np.savez("big.npz", **arrays | {"operators": arrays["operators"] * 2.0**25})
    ran = cli("audit", "big.npz", "--dynamics", "linear", "--task", "d4", *RECTANGLE, "--json")
    result = AuditResult.model_validate_json(ran.out)
    assert (ran.err, result.errors, result.non_finite) == ("", 8 * 64, 8 * 64)
    assert result.trace[-1].margin is None


def test_a_narrow_terminal_gets_every_column_of_a_grid(monkeypatch):
    arrays = compiled(neuralese.load_task("d4"), np.random.default_rng(0), 0.3)
    result = neuralese.audit(arrays, "d4", dynamics="linear", history=1, horizon=12)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    grids = [part for part in view(result) if getattr(part, "header", [""])[0] == "L\\H"]
    assert [int(name) for grid in grids for name in grid.header[1:]] == [*range(13)] * 2
    for grid in grids:
        assert (
            sum(3 + max(map(len, column)) for column in zip(grid.header, *grid.rows, strict=True))
            <= 40
        )
