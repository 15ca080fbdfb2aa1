import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load, save

from neuralese.checks.certificates import recheck_certificates
from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.graphs.model import array_model
from neuralese.impl.machines.load import load_task
from neuralese.impl.provers.closure import prove_closure
from neuralese.spec.contract import Contract

CONTRACT = """
study = "proved"
title = "Two seeds are proved"
seeds = [1, 2]
[tables.proofs]
rows = 2
[tables.proofs.columns]
arm = "text"
seed = "seed"
task = "text"
certified = "boolean"
parameters = "count"
[[gates]]
id = "both"
layer = "scientific"
says = "Both are certified"
check = { value = { sum = "certified" }, at_least = 2 }
"""
TASK = "permutations-3"
EYE = np.eye(3, dtype="float32")


def proof(seed, **claims):
    """The three stored objects of a retraction model whose entries have rank 1."""
    left = np.tile(seed * EYE[None, :, :, None], (3, 1, 1, 1))
    right = np.tile(EYE[:, None, None, :], (1, 3, 1, 1))
    arrays = {"entries": left @ right, "readout": EYE, "initial": EYE, "anchors": EYE}
    model = array_model("retract", arrays)
    certificate = prove_closure(model, load_task(TASK)).model_copy(update=claims).sealed()
    return {
        "": save({"left": left, "right": right, "decoder": EYE}),
        ".safetensors": save(model.named()),
        ".certificate": certificate.model_dump_json().encode(),
    }


def record(folder, second, **row):
    """A ledger whose first seed is sound, and whose second has these objects and this row."""
    (folder / "proved.toml").write_text(CONTRACT)
    ledger = Ledger(folder / "ledger", create=True)
    ledger.freeze(read_toml(folder / "proved.toml", Contract))
    ledger.spend("proved")
    sound = {"arm": "a", "task": TASK, "certified": True, "parameters": 63}
    stored = {
        f"a.{s}{key}": data for s, p in ((1, proof(1)), (2, second)) for key, data in p.items()
    }
    rows = [sound | {"seed": 1}, sound | {"seed": 2} | row]
    return ledger, ledger.record("proved", {"proofs": rows}, artifacts=stored)


def recheck(folder, second, **row):
    ledger, study = record(folder, second, **row)
    (found,) = recheck_certificates(ledger, [study])
    return found


def test_sound_proofs_and_honest_failures_pass(tmp_path_factory):
    found = recheck(tmp_path_factory.mktemp("both"), proof(2))
    assert (found.certificates, found.rows, found.exit_status) == (2, 2, 0)
    assert recheck(tmp_path_factory.mktemp("one"), {}, certified=False).problems == ()


def without_a_box():
    sound = prove_closure(
        array_model("retract", load(proof(2)[".safetensors"])), load_task(TASK)
    ).proof
    return proof(2, proof=sound.model_copy(update={"boxes": sound.boxes[1:]}))


@pytest.mark.parametrize(
    ("second", "row", "problem"),
    [
        (dict, {}, "it has no certificate"),
        (lambda: proof(1), {}, "a copy of a.1"),
        (without_a_box, {}, "leads out of the boxes"),
        (lambda: proof(2) | {".certificate": proof(1)[".certificate"]}, {}, "another model"),
        (lambda: proof(2) | {".certificate": b"{}"}, {}, "damaged"),
        (lambda: proof(2) | {".safetensors": b"junk"}, {}, "cannot be read"),
        (lambda: {".certificate": proof(2)[".certificate"]}, {}, "model is not stored"),
        (lambda: proof(2) | {"": proof(3)[""]}, {}, "not the product"),
        (lambda: proof(2, empty_word=False), {}, "disagree"),
        (lambda: proof(2, proved_depth=9), {}, "disagree"),
        (lambda: proof(2), {"certified": False}, "disagree"),
        (lambda: proof(2), {"parameters": 10}, "have 63 parameters"),
        (lambda: proof(2), {"task": "permutations-4"}, "another task"),
        (lambda: proof(2), {"task": "task.json"}, "not built in"),
        (lambda: proof(2), {"arm": "b", "certified": False}, "no row records it"),
    ],
)
def test_a_row_that_its_proof_does_not_back_is_named(tmp_path, second, row, problem):
    found = recheck(tmp_path, second(), **row)
    (only,) = found.problems
    assert only.startswith("a.2: ")
    assert problem in only
    assert found.exit_status == 1


def test_the_recheck_imports_neither_torch_nor_a_prover():
    code = "import sys, neuralese.checks.certificates; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    assert not {"torch", "neuralese.impl.provers"} & set(loaded.stdout.split())


def test_extract_copies_what_matches_and_replaces_nothing_else(tmp_path, cli):
    ledger, _ = record(tmp_path, proof(2))
    out = tmp_path / "out"
    command = ["extract", "proved", "--ledger", ledger.path, "--out", out]
    assert cli(*command, "a.2.*").status == 0
    assert sorted(path.name for path in out.iterdir()) == ["a.2.certificate", "a.2.safetensors"]
    assert (out / "a.2.safetensors").read_bytes() == proof(2)[".safetensors"]

    (out / "a.2.certificate").write_text("mine")
    assert cli(*command).status == 2
    assert (out / "a.2.certificate").read_text() == "mine"
    assert len(list(out.iterdir())) == 2
    assert "it stores a.1, " in cli(*command, "b.*").err
