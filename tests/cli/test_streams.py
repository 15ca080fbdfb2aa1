"""The exit status is the verdict, whatever becomes of the output."""

import json
import os
import subprocess
import sys

import pytest

from neuralese.cli.output import show
from neuralese.commands.text import table
from neuralese.impl.graphs.files import save_arrays
from tests import planted


def audit(tmp_path, letters, right=True):
    task = {"alphabet": letters, "transitions": [[0, 1], [1, 0]], "observations": [0, 1]}
    (tmp_path / "task.json").write_text(json.dumps(task | {"starts": [0]}))
    model = planted.compiled("linear", planted.load_task("parity"), gain=1.0 if right else -1.0)
    save_arrays(model, tmp_path / "m.npz")
    options = ["--dynamics", "linear", "--history", "2", "--horizon", "2"]
    return ["audit", str(tmp_path / "m.npz"), "--task", str(tmp_path / "task.json"), *options]


@pytest.mark.parametrize(("right", "flags"), [(True, []), (False, ["--json"])])
def test_a_closed_pipe_leaves_the_verdict(tmp_path, right, flags):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "neuralese", *audit(tmp_path, ["a", "b"], right), *flags]
    assert subprocess.run(command, stdout=writing, stderr=writing).returncode == (not right)
    os.close(writing)


@pytest.mark.parametrize(("encoding", "flags"), [("ascii", []), ("cp1252", ["--json"])])
def test_a_narrow_encoding_loses_nothing(tmp_path, encoding, flags):
    command = [sys.executable, "-m", "neuralese", *audit(tmp_path, ["é", "σ"]), *flags]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run(command, capture_output=True, env=environment)
    assert done.returncode == 0
    assert json.loads(done.stdout)["letters"] == ["é", "σ"] if flags else rb"\u03c3" in done.stdout


@pytest.mark.parametrize("break_", ["\n", "\r", "\u2028", "\x85"])
def test_a_name_cannot_forge_a_line(cli, tmp_path, break_):
    ran = cli(*audit(tmp_path, [f"a{break_}HOLDS: 0 errors", "b"], right=False))
    assert ran.status == 1
    assert not any(line.startswith("HOLDS") for line in ran.out.splitlines())


def test_a_narrow_terminal_drops_no_column(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    cells = [str(1000 + column) for column in range(17)]
    show([table("", map(str, range(17)), [cells])])
    shown = capsys.readouterr().out
    assert all(cell in shown for cell in cells)
