import json

import numpy as np
import pytest

import neuralese
from tests.reporting.pages import HOSTILE

CONTRACT = """
study = "curves"
title = {text}
notes = [{text}]
protocol = {{ task = {text} }}

[tables.depth]
says = {text}
rows = 6
key = ["arm", "depth"]
columns = {{ arm = "text", depth = "count", accuracy = "fraction" }}

[tables.cells]
rows = 4
columns = {{ history = "count", horizon = "count", errors = "count" }}

[[gates]]
id = "deep"
layer = "scientific"
says = {text}
check.value = {{ min = "accuracy", table = "depth", where = {{ arm = {text} }} }}
check.above = 0.9
"""

REPORTED = """
study = "curves"
title = "The paper's run"
reported = {{ source = {text}, status = "complete" }}

[tables.depth]
key = ["arm", "depth"]
columns = {{ arm = "text", depth = "count", accuracy = "fraction" }}
figures = [["arm", "depth", "accuracy"], ["Plain arm", 4, 0.99], ["Plain arm", 64, 0.95], [{text}, 8, 1]]

[[gates]]
id = "deep"
layer = "scientific"
says = "Accuracy lasts"
reported = "pass"
check = {{ value = {{ min = "accuracy" }}, above = 0.9 }}
"""  # noqa: E501

COUNTERPARTS = """
[studies.curves]
depth = [{ column = "accuracy", value = { mean = "accuracy", table = "depth", by = ["arm", "depth"] } }]
"""  # noqa: E501

CLAIM = """
[[claims]]
id = "lasts"
statement = {text}
status = "refuted"
study = "curves"
rung = "stable_composition"
scope = {{ domain = {text}, operations = {text}, interface = "hard", history = 64, horizon = 0 }}
"""


@pytest.fixture
def drift(tmp_path):
    """A model of a constant that turns by 0.25 a letter, so that it is wrong from length 7."""
    cos, sin = np.cos(0.25), np.sin(0.25)
    np.savez(
        tmp_path / "drift.npz",
        operators=np.array([[[cos, -sin], [sin, cos]], np.eye(2)]),
        readout=np.array([[1.0, 0], [-1, 0]]),
        initial=np.array([[1.0, 0]]),
    )
    task = {
        "alphabet": [HOSTILE, "stay"],
        "transitions": [[0, 1], [0, 1]],
        "observations": [0, 1],
        "starts": [0],
    }
    (tmp_path / "task.json").write_text(json.dumps(task))
    return tmp_path / "drift.npz", tmp_path / "task.json"


@pytest.fixture
def audited(drift):
    return neuralese.audit(*drift, dynamics="linear", history=4, horizon=4)


@pytest.fixture
def certified(drift, tmp_path):
    return neuralese.certify(*drift, dynamics="linear", out=tmp_path / "proof.json")


@pytest.fixture
def compared(project, audited):
    """A reported and a measured study of one name, with hostile text wherever text may go."""
    text = json.dumps(HOSTILE)
    for name, contract in {"ours": CONTRACT, "theirs": REPORTED}.items():
        path = project.path / "contracts" / f"{name}.toml"
        path.write_text(contract.format(text=text))
        neuralese.freeze(path)
    (project.path / "counterparts.toml").write_text(COUNTERPARTS)
    (project.path / "register.toml").write_text(CLAIM.format(text=text))
    depth = {
        "arm": ["plain_arm"] * 3 + [HOSTILE] * 3,
        "depth": [4, 16, 64] * 2,
        "accuracy": [1, 0.75, 0.5, 1, 0.5, 0.25],
    }
    cells = {"history": [0, 0, 1, 1], "horizon": [0, 1, 0, 1], "errors": [0, 0, 2, 12345]}
    artifacts = {"audit.json": audited.model_dump_json().encode(), "other.json": b"\xff"}
    neuralese.spend("curves")
    neuralese.record("curves", {"depth": depth, "cells": cells}, artifacts=artifacts)
    return project
