"""Ledgers that version 0.1.0 wrote. They are never rewritten, so each test works on a copy."""

import shutil
from pathlib import Path

import pytest

import neuralese
from tests.simulator import Project, items


@pytest.fixture
def opened(tmp_path, monkeypatch):
    def copy(name):
        project = Project(tmp_path)
        shutil.copytree(Path(__file__).with_name("ledgers") / name, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        return project

    return copy


def test_a_complete_ledger_verifies_against_its_signed_heads_and_goes_on(opened):
    project = opened("complete")
    project.ready("second")
    project.finish("second")
    project.claim("refuted", id="again", study="second")
    verified = neuralese.verify(since="heads.json", signers=Path("signers"))
    assert verified.exit_status == 0
    assert "signed by author survive" in verified.history
    assert [(gate.id, gate.outcome, gate.timing) for gate in verified.studies[0].gates] == [
        ("control", "pass", "registered"),
        ("accuracy", "fail", "registered"),
        ("margin", "pass", "registered"),
        ("half", "pass", "post_hoc"),
    ]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_frozen_study_is_spent_and_recorded(opened, ending):
    project = opened("frozen")
    for path in map(Path, ("train.py", "demo.bank")):
        path.write_bytes(path.read_bytes().replace(b"\n", ending))
    assert neuralese.freeze("demo").entry == project.entry("freeze")[0].stem
    neuralese.calibrate("demo", [{"accuracy": 1}])
    neuralese.spend("demo")
    outcome = neuralese.record("demo", items())
    assert (outcome.failed, outcome.marks) == (("accuracy",), ())
    assert neuralese.verify().claims[0].recomputed == "refuted"


@pytest.mark.parametrize("name", ["copy.bank", "demo.bank"])
def test_its_spent_bank_is_known_with_its_lines_reordered(opened, name):
    project = opened("complete")
    project.commit()
    lines = Path("demo.bank").read_text().splitlines()
    contract = project.draft("retry", bank=name)
    Path(name).write_text("\n".join(reversed(lines)))
    with pytest.raises(neuralese.InputError, match="already spent, by demo"):
        neuralese.freeze(contract)


def test_void_runs_keep_their_outcomes_and_the_failure_must_be_owned(opened):
    opened("merged")
    verified = neuralese.verify()
    assert [study.status for study in verified.studies] == ["void", "void"]
    assert {gate.outcome for study in verified.studies for gate in study.gates} == {"not_evaluated"}
    assert verified.disagreements == (
        "claim works is asserted not_evaluated, but is refuted (gate accuracy: fail)",
    )
