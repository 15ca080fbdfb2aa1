import runpy
from pathlib import Path
from typing import get_args

import pytest

import neuralese
from neuralese.commands.schema import SchemaName


@pytest.fixture
def started(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    Path(".gitattributes").write_text("*.png binary")
    assert cli("init").status == 0


def test_a_new_project_passes_verify_and_keeps_what_was_there(started, cli):
    assert cli("verify").status == 0
    assert Path(".gitattributes").read_text() == "*.png binary\nledger/** -text\n"
    again = cli("init")
    assert (again.status, "already exists" in again.err) == (2, True)


def test_the_starter_study_runs_and_the_register_must_follow(started, cli):
    runpy.run_path("study.py")
    assert set(neuralese.study("first-study").success) == {
        "execution",
        "assay",
        "semantic",
        "causal",
        "continuation",
    }
    assert "asserted not_evaluated, but is supported" in cli("verify").out
    register = Path("ledger/register.toml")
    register.write_text(register.read_text().replace('= "not_evaluated"', '= "supported"'))
    assert cli("verify").status == 0


def test_a_gate_is_explained_down_to_its_worst_rows(recorded, cli):
    (comparison,) = neuralese.study("demo", "accuracy", rows=2).comparisons
    groups = [(group.group, group.exact, group.holds) for group in comparison.groups]
    assert groups == [("seed=2", "1/2", False), ("seed=1", "1", True)]
    (read,) = comparison.rows
    assert (read.count, [row[0] for row in read.first]) == (4, ["6", "5"])
    assert (
        "mean of correct in items where mode = full by seed ≥ 0.9"
        in cli("study", "demo", "accuracy").out
    )


@pytest.mark.parametrize("name", get_args(SchemaName))
def test_schemas_export_closed(name, cli):
    schema = cli("schema", name).json
    objects = [part for part in (schema, *schema.get("$defs", {}).values()) if "properties" in part]
    assert objects
    assert all(part["additionalProperties"] is False for part in objects)
