import json
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

import neuralese
from neuralese.impl.graphs.files import save_arrays
from neuralese.impl.graphs.model import array_model
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.machines.writing import task_fields
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.closure import prove_closure
from neuralese.impl.provers.regions import prove_regions
from neuralese.impl.provers.writing import certificate_of
from neuralese.spec.certificate import Regions
from tests import planted

# Counts modulo 6 and shows only whether 3 divides the count, so a label is less than a class.
COUNT = np.arange(6)
TASK = Machine(("up", "stay"), [(COUNT + 1) % 6, COUNT], COUNT % 3 == 0, [0], ("no", "yes"))


def certified(size, seed, task=TASK):
    """A tanh model with its own code for each task state, and its certificate."""
    rng = np.random.default_rng(seed)
    codes = (rng.permutation(hadamard(size)) * rng.choice([-1, 1], size))[: task.states]
    arrays = {
        "operators": np.einsum("asr,sc->arc", codes[task.transitions], codes) * 5 / size,
        "readout": np.eye(2)[task.observations].T @ codes,
        "initial": codes[task.starts],
    }
    model = array_model("tanh", {name: a.astype("float32") for name, a in arrays.items()})
    return {"model": model, "certificate": prove_closure(model, task)}


@pytest.fixture(scope="module")
def sender():
    return certified(8, 1)


@pytest.fixture(scope="module")
def receiver():
    return certified(16, 2)


def saved(**options):
    return neuralese.checkpoint_save(task=TASK, **options)


def resumed(admission, **options):
    return neuralese.checkpoint_resume(admission.checkpoint, **{"task": TASK} | options)


def answer(*words):
    return "no" if sum(word.count("up") for word in words) % 3 else "yes"


def on_disk(folder, name, pair):
    save_arrays(pair["model"], folder / f"{name}.npz")
    (folder / f"{name}.cert").write_text(pair["certificate"].model_dump_json())
    return ["--model", f"{name}.npz", "--certificate", f"{name}.cert", "--dynamics", "tanh"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.json").write_text(json.dumps(task_fields(TASK)))
    return tmp_path


def fresh_process(*arguments):
    """The JSON result, from an interpreter in which torch cannot be imported."""
    code = "import sys; sys.modules['torch'] = None; from neuralese.cli.main import main; main()"
    command = [sys.executable, "-c", code, "checkpoint", *arguments, "--task=task.json", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_a_declared_class_is_restored_in_a_fresh_process(here, cli):
    ran = cli("checkpoint", "save", "--task=task.json", "--word=up,up,up,up", "--out=c.json")
    assert "6 states in 3 classes; all 18 local equations hold" in ran.out
    assert fresh_process("resume", "c.json", "--word=up,stay,up")["answer"] == "yes"


def test_another_model_resumes_a_latent_state_in_a_fresh_process(here, cli, sender, receiver):
    np.save("z.npy", resumed(saved(word=["up", "up"]), **sender).latent)
    options = ["--task=task.json", "--latent=z.npy", "--out=c.json", *on_disk(here, "a", sender)]
    assert "box lookup, 6 boxes, 96 numbers" in cli("checkpoint", "save", *options).out
    for name in ("z.npy", "a.npz", "a.cert"):
        (here / name).unlink()
    result = fresh_process("resume", "c.json", "--word=up", *on_disk(here, "b", receiver))
    assert (result["answer"], len(result["latent"])) == ("yes", 16)


def test_every_history_and_suffix_crosses_between_models(sender, receiver):
    for ups, suffix in product(range(7), product(TASK.alphabet, repeat=2)):
        history = ["stay", *["up"] * ups]
        result = resumed(saved(word=history, **sender), word=suffix, **receiver)
        decision = (receiver["model"].readout @ result.latent).argmax()
        assert result.answer == TASK.classes[decision] == answer(history, suffix)


def test_a_checkpoint_keeps_the_class_and_nothing_else_of_the_history(sender):
    one, four, two = (saved(word=["up"] * n, **sender).checkpoint for n in (1, 4, 2))
    assert one == four != two


def test_a_receiver_may_order_letters_and_classes_in_its_own_way(sender):
    order = {"letters": ["stay", "up"], "classes": ["yes", "no"]}
    receiver = certified(8, 3, TASK.reordered(**order))
    result = resumed(saved(word=["up"], **sender), word=["up", "up"], **receiver, **order)
    assert result.answer == "yes"


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 1e300])
def test_a_state_outside_the_regions_is_withheld(sender, tmp_path, value):
    result = saved(latent=np.full(8, value), out=tmp_path / "c.json", **sender)
    assert (result.status, result.cause, result.exit_status) == ("unverified", "outside_regions", 3)
    assert not list(tmp_path.iterdir())


def test_a_state_that_decodes_rightly_is_still_withheld_outside_the_regions(sender):
    start = sender["model"].initial[0]
    assert saved(latent=start, **sender).status == "admitted"
    assert saved(latent=start / 2, **sender).cause == "outside_regions"


def test_a_mismatched_translator_reads_nothing(sender):
    latent = resumed(saved(word=["up"]), **sender).latent
    assert saved(latent=latent, **certified(8, 4)).cause == "outside_regions"


def test_a_stale_certificate_is_withheld_on_either_side(sender):
    arrays = sender["model"].named()
    retrained = array_model("tanh", arrays | {"operators": arrays["operators"] * np.float32(1.01)})
    stale = sender | {"model": retrained}
    for result in (saved(**stale), resumed(saved(), **stale)):
        assert (result.cause, result.exit_status) == ("stale_certificate", 1)
        assert "another model" in result.reason


def test_a_certificate_that_was_relabelled_and_sealed_again_is_withheld(sender):
    proof = sender["certificate"].proof
    boxes = tuple(box.model_copy(update={"state": (box.state + 1) % 6}) for box in proof.boxes)
    forged = certificate_of(proof.model_copy(update={"boxes": boxes}), "all", sender["model"], TASK)
    assert saved(model=sender["model"], certificate=forged).cause == "stale_certificate"


def test_a_certificate_of_finite_depth_has_no_regions(sender):
    finite = certificate_of(Regions(boxes=(), steps=2, order=1), 2, sender["model"], TASK)
    assert saved(model=sender["model"], certificate=finite).cause == "no_regions"


def test_a_narrow_scope_discards_distinctions_and_refuses_the_letters_that_need_them():
    one, two = (saved(word=["up"] * n, scope=["stay"]) for n in (1, 2))
    assert one.checkpoint == two.checkpoint
    assert resumed(one, word=["stay"]).answer == "no"
    result = resumed(one, word=["stay", "up"])
    assert (result.cause, result.answer) == ("beyond_scope", None)
    assert "not up" in result.reason


def test_the_horizon_is_used_up_along_a_chain_of_checkpoints():
    second = resumed(saved(horizon=3), word=["up", "up"])
    assert resumed(second, word=["up"]).answer == "yes"
    assert resumed(second, word=["up", "up"]).cause == "beyond_scope"


def test_a_finer_task_or_interface_is_withheld():
    finer = replace(TASK, observations=COUNT, class_names=None)
    assert resumed(saved(), task=finer).cause == "another_task"
    assert resumed(saved(), interface="probability").cause == "beyond_scope"


def test_a_word_that_leaves_a_partial_task_is_withheld():
    task = Machine(("a",), [[1, UNDEFINED]], [0, 1], [0])
    last = neuralese.checkpoint_save(task=task, word=["a"])
    assert "letter 1" in resumed(last, task=task, word=["a"]).reason
    assert neuralese.checkpoint_save(task=task, word=["a", "a"]).cause == "beyond_scope"


def test_a_state_in_the_regions_of_two_classes_is_withheld():
    task = Machine(("a",), [[1, UNDEFINED]], [0, 0], [0])
    model = array_model("tanh", {"operators": [[[5]]], "readout": [[1], [-1]], "initial": [[1]]})
    certificate = prove_closure(model, task)
    boxes = tuple(
        b.model_copy(update={"low": (0.9,), "high": (1.1,)}) for b in certificate.proof.boxes
    )
    shared = certificate_of(
        certificate.proof.model_copy(update={"boxes": boxes}), "all", model, task
    )
    result = neuralese.checkpoint_save(task=task, latent=[1.0], model=model, certificate=shared)
    assert result.cause == "outside_regions"


@pytest.mark.parametrize("change", [{"quotient_class": 3}, {"quotient": "0" * 64}])
def test_a_class_that_the_quotient_lacks_is_withheld(change):
    forged = saved().checkpoint.model_copy(update=change).sealed()
    assert neuralese.checkpoint_resume(forged, task=TASK).cause == "altered_checkpoint"


@pytest.mark.parametrize(
    ("old", "new", "status", "says"),
    [
        ('"quotient_class": 0', '"quotient_class": 1', 1, "altered"),
        ('"horizon": 2', '"horizon": "all"', 1, "altered"),
        ('"version": 1', '"version": 2, "more": 0', 2, "format version 2"),
        ("neuralese-checkpoint", "other", 2, "not a checkpoint"),
        ("{", "", 2, "not a checkpoint"),
        ("\n", "\r\n", 0, "admitted"),
    ],
)
def test_an_edited_file(here, cli, old, new, status, says):
    saved(horizon=2, out="c.json")
    text = (here / "c.json").read_text().replace(old, new)
    (here / "c.json").write_bytes(text.encode("utf-8-sig"))
    ran = cli("checkpoint", "resume", "c.json", "--task=task.json")
    assert ran.status == status
    assert says in ran.out + ran.err


def test_only_a_checkpoint_is_ever_replaced(here, cli):
    ran = cli("checkpoint", "save", "--task=task.json", "--out=task.json")
    assert ran.status == 2
    assert load_task("task.json").digest == TASK.digest
    saved(word=["up"], out="c.json")
    for expected in ("no", "yes"):
        step = ["c.json", "--task=task.json", "--word=up", "--out=c.json", "--json"]
        assert cli("checkpoint", "resume", *step).json["answer"] == expected


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--task=task.json --word=down", "'down' is not a letter"),
        ("--task=task.json --scope=down", "'down' is not a letter"),
        ("--task=task.json --horizon=-1", "--horizon"),
        ("--task=d4 --word=R", "--start must be one of"),
        ("--task=task.json --latent=z.npy", "needs --model"),
        ("--task=task.json --model=a.npz", "needs --certificate"),
        ("--task=task.json --certificate=a.cert", "need --model"),
        ("--task=task.json --latent=z.npy --word=up", "not both"),
        ("--task=task.json --latent=z.npy MODEL", "is 8 numbers"),
        ("--task=task.json --latent=task.json MODEL", ".npy file"),
        ("--task=task.json --latent=objects.npy MODEL", ".npy file"),
    ],
)
def test_bad_input_names_its_cause(here, cli, sender, options, says):
    np.save("z.npy", np.ones((2, 4)))
    np.save("objects.npy", np.array([None] * 8))
    options = options.replace("MODEL", " ".join(on_disk(here, "a", sender)))
    ran = cli("checkpoint", "save", "--out=c.json", *options.split())
    assert (ran.status, ran.out) == (2, "")
    assert says in ran.err


def test_a_gru_hands_over_to_a_tanh_model_and_back():
    parity = load_task("parity")
    adapter = neuralese.from_recurrent(*planted.parity_cell(torch.nn.GRU, leak=-8.0))
    gru = {
        "model": adapter,
        "certificate": prove_regions(load_subject(adapter, parity).graph, parity),
    }
    first = neuralese.checkpoint_save(task=parity, word="1101", **gru)
    second = resumed(first, task=parity, word="1", **certified(4, 0, parity))
    third = resumed(second, task=parity, word="01", **gru)
    assert (second.answer, third.answer) == ("0", "1")
