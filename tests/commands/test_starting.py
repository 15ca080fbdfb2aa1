import errno
import json
import os
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest

import neuralese
from neuralese.commands.schema import SchemaName
from tests.small_study import contents

WORKFLOW = ".github/workflows/neuralese.yml"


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


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        (None, "neuralese==1.2"),
        (
            {"url": "https://me:secret@example.invalid/n.git", "vcs_info": {"commit_id": "abc"}},
            "git+https://example.invalid/n.git@abc",
        ),
        ({"url": "https://example.invalid/n.whl"}, "https://example.invalid/n.whl"),
        ({"url": "file:///n.whl"}, None),
        ("clone", "git+https://example.invalid/us/n.git@"),
    ],
)
def test_the_workflow_names_what_it_installs(project, monkeypatch, origin, requirement):
    if origin == "clone":
        project.commit()
        project.git("remote", "add", "origin", "git@example.invalid:us/n.git")
        origin = {"url": project.root.as_uri(), "dir_info": {}}
        requirement += project.git("rev-parse", "HEAD").stdout.strip()
    installed = SimpleNamespace(version="1.2", read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr("neuralese.commands.installation.distribution", lambda _: installed)
    assert neuralese.init("new").requirement == requirement
    workflow = Path("new", WORKFLOW).read_text()
    assert f'NEURALESE: "{requirement or ""}"' in workflow
    assert not any(context in workflow for context in ("{{ vars", "{{ secrets"))


@pytest.mark.parametrize("deleted", [False, True])
def test_the_summary_agrees_with_the_job(recorded, deleted):
    neuralese.init("new", requirement="neuralese.whl")
    recorded.commit()
    if deleted:
        recorded.entry("result")[0].unlink()
        recorded.assert_only("not_evaluated")
        recorded.commit()
    script = textwrap.dedent(Path("new", WORKFLOW).read_text().split("run: |\n")[-1])
    script = f'neuralese() {{ "{sys.executable}" -m neuralese "$@"; }}\n{script}'
    environment = os.environ | {"BASE": "HEAD", "GITHUB_STEP_SUMMARY": "summary"}
    job = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True)
    summary = Path("summary").read_text(encoding="utf-8")
    assert job.returncode == deleted
    assert ("register agrees" in summary, "was deleted" in summary) == (not deleted, deleted)


@pytest.mark.parametrize("command", ["init", "extract", "sign"])
def test_a_full_disk_leaves_no_file_behind(project, cli, monkeypatch, command):
    project.ready()
    neuralese.spend("demo", weights={"one": b"1" * 9, "two": b"2" * 9})
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True)
    arguments, last = {
        "init": (["new/project"], ".gitattributes"),
        "extract": (["demo", "--out", "new/files"], "two"),
        "sign": (["--key", "key", "--out", "heads.json"], "heads.json"),
    }[command]
    before, write = contents(project.root), Path.write_bytes

    def fill_up(path, data):
        write(path, data[:4] if last in path.name else data)
        if last in path.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert cli(command, *arguments).status == 2
    assert (contents(project.root), Path("new").exists()) == (before, False)
    assert cli(command, *arguments).status == 0


@pytest.mark.parametrize("depth", [300, 5000])
@pytest.mark.parametrize("file", ["register.toml", "contracts/deep.toml"])
def test_deep_nesting_is_one_clear_error(recorded, cli, file, depth):
    for text in (f"a = {'[' * depth}{']' * depth}", f"[{'a.' * depth}a]"):
        (recorded.path / file).write_text(text)
        ran = cli("verify")
        assert (ran.status, "is nested too deeply" in ran.err) == (2, True)


def test_every_problem_of_a_file_is_reported_at_once(recorded, cli):
    path = recorded.path / "register.toml"
    path.write_text(path.read_text().replace("statement", "says").replace("= 4", '= "most"'))
    error = cli("verify").err
    assert error.count("register.toml") == 3
    assert all(f"claims.works.empirical.{at}" in error for at in ("says", "statement", "scope"))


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
