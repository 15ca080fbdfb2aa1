"""The writer refuses each step that is out of order, and writes nothing when it does."""

import errno
import os

import pytest

import neuralese
from neuralese.impl.evidence.store import bindings
from neuralese.spec.errors import InputError, ProtocolError
from tests.simulator import items

AMENDMENT = """
reason = "A lower bar, chosen after the result"
[[gates]]
id = "{id}"
layer = "scientific"
says = "Half is right"
check.value = {{ mean = "correct", table = "items", where = {{ mode = "full" }} }}
check.at_least = 0.5
"""


def refuses(project, message, step, *arguments, **options):
    before = project.entries()
    with pytest.raises(InputError, match=message):
        step(*arguments, **options)
    assert project.entries() == before


def test_each_step_needs_the_one_before(project):
    contract = project.draft()
    refuses(project, "`freeze` comes first", neuralese.spend, "demo")
    assert neuralese.freeze(contract).status == "unspent"
    refuses(project, "needs `spend` before it", neuralese.record, "demo", items())
    refuses(project, "needs `calibrate` first", neuralese.spend, "demo")
    assert neuralese.calibrate("demo", [{"accuracy": 1}]).status == "unspent"
    refuses(project, "already been calibrated", neuralese.calibrate, "demo", [{"accuracy": 1}])
    refuses(project, "no receipt to resume", neuralese.spend, "demo", resume=True)
    assert neuralese.spend("demo").status == "spent_without_result"
    refuses(project, "pass --resume", neuralese.spend, "demo")
    done = neuralese.record("demo", items())
    assert (done.status, done.resumed) == ("complete", False)
    assert done.success == {"assay": "pass", "semantic": "fail"}
    refuses(project, "cannot be replaced", neuralese.record, "demo", items())
    refuses(project, "has its result", neuralese.spend, "demo", resume=True)


def test_a_failed_control_keeps_the_bank_closed(project):
    stopped = project.ready(control=0.99).outcome
    assert stopped.status == "stopped_at_calibration"
    assert [gate.outcome for gate in stopped.gates] == ["fail", "not_evaluated", "not_evaluated"]
    refuses(project, "stopped at calibration", neuralese.spend, "demo")
    refuses(project, "contract stands", neuralese.freeze, project.draft(threshold="0.5"))


def test_freezing_again_is_idle_or_abandons_the_last(project):
    first = neuralese.freeze(project.draft())
    assert neuralese.freeze("demo") == first
    neuralese.freeze(project.draft(threshold="0.5"))
    assert [study.status for study in neuralese.replay().studies] == ["abandoned", "unspent"]


@pytest.mark.parametrize(
    ("file", "old", "message"),
    [
        ("train.py", "training", r"train.py \(changed\)"),
        ("demo.bank", "bank", "the bank demo.bank differs"),
        ("ledger/contracts/demo.toml", "test", "demo.toml differs"),
    ],
)
def test_files_must_match_the_freeze_at_spend_time(project, file, old, message):
    project.ready()
    path = project.root / file
    path.write_text(path.read_text().replace(old, "other"))
    refuses(project, message, neuralese.spend, "demo")


def test_a_bank_is_spent_once_under_any_name(project):
    project.ready("first", bank="shared.bank")
    project.ready("second", bank="shared.bank")
    neuralese.spend("first")
    refuses(project, "already spent, by first", neuralese.spend, "second")
    refuses(project, "already spent", neuralese.freeze, project.draft("third", bank="shared.bank"))


def test_the_bank_itself_never_enters_the_ledger(recorded):
    bank = (recorded.root / "demo.bank").read_bytes()
    assert all(bank not in path.read_bytes() for path in recorded.path.glob("*/*"))


def test_resuming_needs_the_same_weights_and_is_recorded(project):
    project.ready()
    neuralese.spend("demo", weights={"model": b"one"})
    refuses(
        project, "not the weights", neuralese.spend, "demo", weights={"model": b"2"}, resume=True
    )
    neuralese.spend("demo", weights={"model": b"one"}, resume=True)
    assert neuralese.record("demo", items()).resumed


def test_the_weights_that_were_calibrated_are_the_ones_spent(project):
    neuralese.freeze(project.draft())
    neuralese.calibrate("demo", [{"accuracy": 1}], weights={"model": b"one"})
    refuses(project, "was calibrated", neuralese.spend, "demo", weights={"model": b"two"})


def test_large_weights_are_bound_without_being_stored(project, monkeypatch):
    monkeypatch.setattr(bindings, "LARGEST_STORED_FILE", 4)
    project.ready()
    blob = project.ledger.spend("demo", weights={"model": "train.py"}).weights["model"]
    assert (blob.stored, (project.path / "objects" / blob.digest).exists()) == (False, False)
    assert neuralese.replay().entries == 3


def test_the_capacity_check_comes_before_the_receipt(project):
    contract = project.draft().model_copy(update={"reserve_bytes": 2**52})
    (project.path / "contracts" / "demo.toml").unlink()
    neuralese.freeze(contract)
    neuralese.calibrate("demo", [{"accuracy": 1}])
    refuses(project, "capacity check.*stays unspent", neuralese.spend, "demo")


def test_a_full_disk_is_a_clear_error_and_loses_nothing(project, monkeypatch):
    project.ready()
    neuralese.spend("demo")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        refuses(project, "is full. The ledger is intact", neuralese.record, "demo", items())
    assert neuralese.record("demo", items()).status == "complete"


def test_an_amendment_is_post_hoc_and_leaves_the_failure(recorded, cli):
    path = recorded.root / "amendment.toml"
    path.write_text(AMENDMENT.format(id="accuracy"))
    refuses(recorded, "stands as it is", neuralese.amend, "demo", path)
    path.write_text(AMENDMENT.format(id="half"))
    assert "half (post hoc)" in cli("amend", "demo", path).out
    (study,) = neuralese.replay().studies
    assert [(g.id, g.outcome, g.timing) for g in study.gates if g.id in ("accuracy", "half")] == [
        ("accuracy", "fail", "registered"),
        ("half", "pass", "post_hoc"),
    ]
    assert study.success["semantic"] == "fail"


def test_only_a_result_can_be_amended(project):
    project.ready()
    (project.root / "amendment.toml").write_text(AMENDMENT.format(id="half"))
    with pytest.raises(ProtocolError, match="no result to amend"):
        neuralese.amend("demo", "amendment.toml")


def test_source_that_matches_nothing_is_refused(project):
    contract = project.draft().model_copy(update={"source": ("trian.py",)})
    refuses(project, "'trian.py' matches no file", neuralese.freeze, contract)
