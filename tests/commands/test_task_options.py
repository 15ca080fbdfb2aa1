"""Every command reads a task alike, and says what a partial one leaves out."""

import inspect

import numpy as np
import pytest

import neuralese
from neuralese.cli.main import run

DRAWING = """digraph { shut [shape=doublecircle];
ajar -> shut [label="a,b"]; shut -> ajar [label="a,b"]; jammed -> ajar [label="a,b"];
ajar -> jammed [label="c,d"] }"""
OPTIONS = "--start shut --labels split"
MISSING = "partial task: 4 transitions are missing"


def test_whatever_takes_a_task_takes_its_options():
    for name in neuralese.__all__:
        function = getattr(neuralese, name)
        parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
        assert "task" not in parameters or {"start", "labels"} <= set(parameters), name


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "door.dot").write_text(DRAWING)
    task = neuralese.load_task("door.dot", start="shut", labels="split")
    operators, readout = np.eye(3)[task.transitions].mT, np.eye(2)[task.observations].T
    np.savez("right.npz", operators=operators, readout=readout, initial=np.eye(3)[:1])
    readout[:, 2] = readout[::-1, 2]
    np.savez("wrong.npz", operators=operators, readout=readout, initial=np.eye(3)[:1])


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("audit wrong.npz --history 2 --horizon 2", "jammed"),
        ("certify wrong.npz", "shut"),
        ("depth wrong.npz --depths 2", ""),
        ("loops right.npz", ""),
        ("patch right.npz", ""),
        ("transport right.npz right.npz", ""),
        ("kernel right.npz", ""),
        ("learn wrong.npz", "shut"),
        ("check proof.json right.npz", ""),
    ],
)
def test_a_partial_task_is_read_and_reported(files, capsys, command, named):
    options = f"--dynamics linear --task door.dot {OPTIONS}"
    if command.startswith("check"):
        run(f"certify right.npz --out proof.json {options}".split())
        capsys.readouterr()
    status = run(f"{command} {options}".split())
    output = capsys.readouterr()
    assert status != 2, output.err
    assert MISSING in output.out or command.startswith("kernel")  # it only names the letters
    assert named in output.out
