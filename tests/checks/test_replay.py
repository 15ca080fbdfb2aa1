"""A valid ledger, spoilt in each way that the design lists. Each gets its own message."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rfc8785

import neuralese
from neuralese.impl.evidence import tables
from neuralese.impl.evidence.store import disk as store
from neuralese.impl.evidence.store.canonical import encode


def refused(cli, message, *options, status=1):
    ran = cli("replay", *options)
    assert (ran.status, ran.out) == (status, "")
    assert message in ran.err
    assert all(line.startswith("  ") for line in ran.err.splitlines()[1:])  # one error


def test_an_honest_failure_replays_green(recorded, cli):
    ran = cli("replay", "--json")
    (study,) = ran.json["studies"]
    assert (ran.status, study["name"], study["provenance"]) == (0, "demo", "measured")
    assert [(g["id"], g["layer"], g["outcome"]) for g in study["gates"]] == [
        ("control", "assay", "pass"),
        ("accuracy", "scientific", "fail"),
        ("margin", "scientific", "pass"),
    ]
    assert "history not checked" in cli("replay").out


def test_replay_never_imports_torch():
    code = (
        "import sys, neuralese; neuralese.replay(bundled=True); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_ledger_is_an_error(tmp_path, cli):
    refused(cli, "no ledger at", tmp_path, status=2)


def test_a_flipped_verdict_with_every_hash_recomputed(recorded, cli):
    verdicts = recorded.entry("result")[1]["verdicts"]
    recorded.forge("result", verdicts=verdicts | {"accuracy": "pass"})
    refused(cli, "gate accuracy is recorded as pass, but its observations give fail")


def test_a_dropped_verdict(recorded, cli):
    recorded.forge("result", verdicts={"control": "pass", "margin": "pass"})
    refused(cli, "gate accuracy is recorded as nothing")


def test_a_deleted_failure_needs_since(recorded, cli):
    recorded.commit()
    assert "the 4 entries at HEAD survive" in cli("replay", "--since", "HEAD").out
    recorded.entry("result")[0].unlink()
    assert cli("replay", "--json").json["studies"][0]["status"] == "spent_without_result"
    refused(cli, "history was deleted or rewritten: 1 of", "--since", "HEAD")


def test_a_rewritten_history_needs_since(recorded, cli):
    recorded.commit()
    shutil.rmtree(recorded.path / "entries")
    recorded.ready(threshold="0.4")
    recorded.finish()
    assert cli("replay").status == 0
    refused(cli, "history was deleted or rewritten: 4 of", "--since", "HEAD")


@pytest.mark.parametrize("ref", ["no-such-ref", "--output=x", ""])
def test_a_missing_ref_is_an_error(recorded, cli, ref):
    recorded.commit()
    refused(cli, "nor a git ref", f"--since={ref}", status=2)


def test_a_deleted_parent(recorded, cli):
    recorded.entry("spend")[0].unlink()
    refused(cli, "names it as a parent")


def test_a_threshold_moved_in_the_contract_file(recorded, cli):
    recorded.draft(threshold="0.4")
    refused(cli, "was changed after its outcome was seen, in gate accuracy")


def test_a_threshold_moved_in_the_freeze(recorded, cli):
    recorded.forge("freeze", contract=recorded.put_object(encode(recorded.draft(threshold="0.4"))))
    refused(cli, "gate accuracy is recorded as fail, but its observations give pass")


def test_a_second_freeze_after_the_result(recorded, cli):
    moved = recorded.put_object(encode(recorded.draft(threshold="0.4")))
    recorded.append(recorded.entry("freeze")[1] | {"contract": moved})
    refused(cli, "freezes demo again after its outcome was seen")


def test_a_result_that_does_not_follow_its_spend(recorded, cli):
    recorded.forge("result", parents=[recorded.entry("freeze")[0].stem])
    refused(cli, "has no spend before it")


def test_a_spend_that_does_not_follow_its_freeze(recorded, cli):
    recorded.forge("spend", parents=[])
    refused(cli, "has no freeze before it")


def test_a_spend_before_the_positive_controls(recorded, cli):
    recorded.forge("spend", parents=[recorded.entry("freeze")[0].stem])
    refused(cli, "opened the bank before the positive controls")


def test_a_spend_after_a_failed_control(recorded, cli):
    failed = tables.to_bytes({"accuracy": tables.Column.of(np.array([0.5]))})
    control = {"control": recorded.put_object(failed)}
    recorded.forge("calibration", tables=control, verdicts={"control": "fail"})
    refused(cli, "opened the bank after a positive control failed")


@pytest.mark.parametrize(
    ("field", "message"), [("source", "other source"), ("bank", "another bank")]
)
def test_a_spend_of_something_else(recorded, cli, field, message):
    recorded.forge("spend", **{field: "0" * 64})
    refused(cli, message)


def test_a_resumption_with_other_weights(project, cli):
    project.ready()
    project.ledger.spend("demo", weights={"model": b"one"})
    path, receipt = project.entry("spend")
    project.append(receipt | {"resumes": path.stem, "weights": {}})
    refused(cli, "resumes with other weights")


@pytest.mark.parametrize(
    ("kind", "message"),
    [("spend", "was spent twice"), ("result", "two results"), ("calibration", "calibrated twice")],
)
def test_a_one_use_step_taken_again(recorded, cli, kind, message):
    recorded.append(recorded.entry(kind)[1])
    refused(cli, f"{message} on one line of history")


def test_code_that_changes_later_leaves_replay_green(recorded, cli):
    (recorded.root / "train.py").write_text("changed")
    assert cli("replay").status == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'{"artifacts"', b'{"kind":"spend","artifacts"', "duplicate key"),
        (b'"kind":', b'"kind": ', "not canonical"),
        (b'"version":1', b'"version":1.0', "holds the float"),
        (b'"version":1', b'"version":NaN', "holds the float"),
        (b'"version":1', b'"version":true', "breaks its schema at result.version"),
        (b'"version":1', b'"version":2', "unknown format version 2"),
        (b'"version":1', b'"version":1,"z":1', "z: unknown field"),
        (b'"kind":"result"', b'"kind":"pickle"', "'pickle'"),
        (b'"digest":"', b'"digest":"../', "should match pattern"),
        (b"{", b"[" * 100_000, "not valid ledger JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parsing_is_strict(recorded, cli, old, new, message):
    path = recorded.entry("result")[0]
    spoilt = path.read_bytes().replace(old, new, 1)
    path.unlink()
    recorded.put_entry(spoilt)
    refused(cli, message)


def test_an_unknown_gate_type(recorded, cli):
    contract = json.loads(encode(recorded.draft()))
    contract["gates"][0]["check"]["value"] = {"eval": "True"}
    recorded.forge("freeze", contract=recorded.put_object(rfc8785.dumps(contract)))
    refused(cli, "eval: unknown field")


def test_a_line_ending_is_never_normalised(recorded, cli):
    path = recorded.entry("result")[0]
    path.write_bytes(path.read_bytes() + b"\r\n")
    refused(cli, "a line ending was added")


def test_converted_line_endings_in_an_object(recorded, cli):
    path = recorded.path / "objects" / recorded.entry("freeze")[1]["source"]["digest"]
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    refused(cli, "its line endings were changed")


def test_every_file_is_hashed(recorded, cli):
    files = [*recorded.path.glob("entries/*"), *recorded.path.glob("objects/*")]
    assert len(files) == 9
    for path in files:
        intact = path.read_bytes()
        path.write_bytes(intact[:-1] + bytes([intact[-1] ^ 1]))
        refused(cli, f"{path.stem} does not match its digest: its bytes were changed")
        path.write_bytes(intact)


def test_every_object_is_needed(recorded, cli):
    for path in list(recorded.path.glob("objects/*")):
        intact = path.read_bytes()
        path.unlink()
        refused(cli, f"object {path.name} is missing")
        path.write_bytes(intact)


@pytest.mark.parametrize("kind", ["freeze", "calibration", "spend", "result"])
def test_every_field_is_needed_and_typed(recorded, cli, kind):
    path, entry = recorded.entry(kind)
    for field in entry:
        spoilt = recorded.put_entry(entry | {field: [[]]})
        refused(cli, f"entry {spoilt}")
        path.with_stem(spoilt).unlink()


def test_rows_dropped_from_the_observations(recorded, cli):
    table = recorded.ledger.study("demo").tables["items"]
    kept = {name: tables.Column.of(column.values[:4]) for name, column in table.items()}
    recorded.forge("result", tables={"items": recorded.put_object(tables.to_bytes(kept))})
    refused(cli, "table items breaks its frozen contract")


def test_an_object_that_is_not_a_table(recorded, cli):
    recorded.forge("result", tables={"items": recorded.put_object(b"\x80\x04N.")})
    refused(cli, "is not a stored table")


def test_a_linked_file(recorded, cli):
    path = recorded.entry("result")[0]
    path.symlink_to(path.rename(recorded.root / "elsewhere"))
    refused(cli, "links are refused")


@pytest.mark.parametrize("part", ["objects", "contracts", "contracts/demo.toml"])
def test_a_linked_part(recorded, cli, part):
    path = recorded.path / part
    path.symlink_to(path.rename(recorded.root / "elsewhere"))
    refused(cli, "links are refused")


def test_a_stray_file(recorded, cli):
    (recorded.path / "entries" / ".DS_Store").write_text("")
    assert cli("replay").status == 0
    (recorded.path / "entries" / "HEAD").write_text("")
    refused(cli, "not named by a digest")


def test_an_oversized_file(recorded, cli):
    recorded.put_entry(b" " * (store.LARGEST["entries"] + 1))
    refused(cli, "larger than the cap")


def test_an_lfs_pointer_is_unavailable(recorded, cli):
    path = next(recorded.path.glob("objects/*"))
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{path.name}\nsize 9\n")
    refused(cli, "unavailable", status=3)


def test_two_branches_with_their_own_banks_merge_cleanly(project, cli):
    project.ready("left")
    project.ready("right")
    merge(project, "left", "right")
    replayed = neuralese.replay(since="main^")
    assert [study.status for study in replayed.studies] == ["complete"] * 2
    assert len(replayed.heads) == 2
    project.ledger.freeze(project.draft("third"))
    assert len(neuralese.replay().heads) == 1


@pytest.mark.parametrize("second", ["left", "right"])
def test_two_branches_that_spend_one_bank_are_void(project, cli, second):
    project.ready("left", bank="shared.bank")
    project.ready("right", bank="shared.bank")
    merge(project, "left", second)
    refused(cli, "was spent twice on branches that were merged")
    assert cli("acknowledge", "Both of us ran it.").status == 0
    void = [study for study in neuralese.replay().studies if study.status == "void"]
    assert len(void) == 2
    assert {gate.outcome for study in void for gate in study.gates} == {"not_evaluated"}
    assert [study.gates[1].on_values for study in void] == ["fail", "fail"]
    assert "nothing to acknowledge" in cli("acknowledge", "Again.").err


def test_two_branches_that_spend_one_bank_in_two_orders_clash(project, cli):
    for study, lines in {"left": "a\nb\n", "right": "b\na\n"}.items():
        contract = project.draft(study)
        (project.root / contract.bank).write_text(lines)
        neuralese.freeze(contract)
        neuralese.calibrate(study, [{"accuracy": 1}])
    merge(project, "left", "right")
    refused(cli, "was spent twice on branches that were merged")


@pytest.mark.parametrize("threshold", ["0.5", "0.6", "0.7", "0.8"])
def test_a_freeze_that_another_branch_overtook_is_abandoned(project, threshold):
    """The thresholds vary the digests, and with them the order of the two freezes."""
    neuralese.freeze(project.draft(threshold=threshold))
    path, idle = project.entry("freeze")
    path.unlink()
    neuralese.freeze(project.draft("other") if threshold < "0.7" else project.draft())
    project.ready()
    project.finish()
    project.put_entry(idle)
    statuses = [study.status for study in neuralese.replay().studies if study.name == "demo"]
    assert sorted(statuses) == ["abandoned", "complete"]
    assert neuralese.study("demo").status == "complete"
    with pytest.raises(neuralese.InputError, match="already spent"):
        neuralese.spend("demo")


def merge(project, ours, theirs):
    project.commit()
    project.git("switch", "-c", "other")
    project.finish(theirs)
    project.commit()
    project.git("switch", "main")
    project.finish(ours)
    project.commit()
    project.git("merge", "other")


@pytest.fixture
def signed(recorded, cli):
    for name in ("key", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name], check=True)
        public = (recorded.root / f"{name}.pub").read_text()
        (recorded.root / f"{name}.signers").write_text(f"author {public}")
    assert cli("sign", "--key", "key", "--out", "heads.json").status == 0
    return ["--since", "heads.json", "--signers", "key.signers"]


def test_signed_heads_must_survive(recorded, cli, signed):
    recorded.ready("later")
    assert "signed by author survive" in cli("replay", *signed).out
    for name, entry in recorded.entries().items():
        if entry["kind"] != "freeze" or entry["parents"]:
            (recorded.path / "entries" / f"{name}.json").unlink()
    refused(cli, "history was deleted or rewritten", *signed)


def test_signed_heads_need_a_trusted_and_matching_signature(recorded, cli, signed):
    refused(cli, "--signers needs --since", *signed[2:], status=2)
    refused(cli, "--signers FILE", *signed[:2], status=2)
    refused(cli, "is not signed by a key in", *signed[:3], "stranger.signers")
    path = recorded.root / "heads.json"
    result, spend = (recorded.entry(kind)[0].stem for kind in ("result", "spend"))
    path.write_text(path.read_text().replace(result, spend))
    refused(cli, "does not match its heads", *signed)
