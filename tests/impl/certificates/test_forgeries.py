"""Altered certificates are rejected, even when the forger mends the checksum and the digests."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch

from neuralese.impl.certificates.check import locate, objection
from neuralese.impl.graphs.files import save_arrays
from neuralese.impl.machines.load import load_task
from neuralese.impl.provers.closure import prove_closure, prove_layers
from neuralese.impl.provers.cones import prove_cones
from neuralese.impl.provers.regions import prove_regions
from neuralese.impl.provers.unrolling import prove_unrolled
from neuralese.spec.certificate import Certificate, Closure, Cones, Layers, Regions, Stage
from tests import planted
from tests.planted import D4, constant_task

PARITY = load_task("parity")
METHODS = ["closure", "layers", "regions", "unrolled", "cones", "strides"]


def gru(leak=-8.0):
    return planted.parity_arrays(torch.nn.GRU, leak=leak)


@cache
def proved(method):
    model, machine, prover = {
        "closure": (planted.compiled("retract"), D4, prove_closure),
        "layers": (planted.trapdoor("linear"), constant_task(2), prove_layers),
        "regions": (gru(), PARITY, prove_regions),
        "unrolled": (gru(), PARITY, lambda *both: prove_unrolled(*both, 4)),
        "cones": (planted.conjugated("projective", 0, 0.004), D4, prove_cones),
        "strides": (planted.slow_rotation("linear", 50_000), constant_task(), prove_cones),
    }[method]
    certificate = prover(model, machine)
    assert objection(certificate, model, machine) is None
    return certificate, model, machine


def forged(certificate, *, proof=None, **changes):
    if proof is not None:
        changes["proof"] = certificate.proof.model_copy(update=proof)
    return certificate.model_copy(update=changes).sealed()


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:2]:
            yield from leaves(value[key], (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("method", METHODS)
def test_a_change_to_any_field_is_rejected(method):
    certificate, model, machine = proved(method)
    for (*parents, last), value in leaves(certificate.model_dump(mode="json")):
        if last in ("format", "method"):
            continue
        place = content = certificate.model_dump(mode="json")
        for key in parents:
            place = place[key]
        if isinstance(value, str):
            place[last] = 7 if value == "all" else "0" * 64
        else:
            place[last] = not value if isinstance(value, bool) else value + 1
        assert "altered" in objection(
            Certificate.model_validate_json(json.dumps(content)), model, machine
        )


@pytest.mark.parametrize("method", ["layers", "unrolled", "cones", "strides"])
def test_a_deeper_claim_is_rejected(method):
    certificate, model, machine = proved(method)
    for depth in (certificate.proved_depth + 1, "all"):
        assert objection(forged(certificate, proved_depth=depth), model, machine)


@pytest.mark.parametrize("method", ["closure", "regions"])
def test_a_missing_moved_or_swollen_box_is_rejected(method):
    certificate, model, machine = proved(method)
    first, *rest = certificate.proof.boxes
    others = tuple(box for box in rest if box.state != first.state)
    swollen = {"low": (-1.0,) * model.dimension, "high": (1.0,) * model.dimension}
    changes = [
        swollen,
        {"state": 1},
        {"state": 99},
        {"low": (0.0,)},
        {"low": (9.0,) * len(first.low)},
    ]
    for boxes in [others, (), *((first.model_copy(update=c), *rest) for c in changes)]:
        assert objection(forged(certificate, proof={"boxes": boxes}), model, machine)


@pytest.mark.parametrize("method", ["cones", "strides"])
def test_narrower_cones_and_longer_stages_are_rejected(method):
    certificate, model, machine = proved(method)
    stages = certificate.proof.stages
    for index in (0, 1, 2, len(stages) - 1):
        stage = stages[index]
        narrower = Stage(blocks=stage.blocks, radii=tuple(0.9 * r for r in stage.radii))
        for other in (narrower, Stage(blocks=2 * stage.blocks, radii=stage.radii)):
            changed = (*stages[:index], other, *stages[index + 1 :])
            assert objection(forged(certificate, proof={"stages": changed}), model, machine)


def test_missing_repeated_singular_and_reversed_frames_are_rejected():
    certificate, model, machine = proved("cones")
    first, *rest = certificate.proof.frames
    axis, *others = first.basis
    bases = [(axis,) * 8, (tuple(-x for x in axis), *others), (axis,), ((1e200,) * 8, *others)]
    changed = [(first.model_copy(update={"basis": basis}), *rest) for basis in bases]
    for frames in [tuple(rest), (rest[0], *rest), (), *changed]:
        assert objection(forged(certificate, proof={"frames": frames}), model, machine)
    assert "limit" in objection(forged(certificate, proof={"block": 64}), model, machine)


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_proof_proves_nothing(method):
    certificate, model, machine = proved(method)
    empty = [Closure(boxes=()), Layers(layers=()), Regions(boxes=(), steps=2, order=1)]
    for proof in [*empty, Cones(block=1, frames=(), stages=())]:
        claim = certificate.model_copy(update={"proof": proof, "proved_depth": "all"}).sealed()
        assert objection(claim, model, machine)


def test_a_proof_does_not_carry_over_to_a_wrong_model_or_task():
    certificate, model, machine = proved("regions")
    leaky, other = gru(leak=1.0), load_task("tomita-1").reordered(classes=["reject", "accept"])
    assert planted.first_failure(leaky, machine, 10)
    assert "another model" in objection(certificate, leaky, machine)
    assert "may be wrong" in objection(forged(certificate, model=leaky.digest), leaky, machine)
    assert "another task" in objection(certificate, model, other)
    assert objection(forged(certificate, task=other.digest), model, other)


def test_the_empty_word_cannot_be_claimed_for_a_wrong_start():
    model = planted.build(
        "linear", operators=[[[1, 1], [0, 0]]], readout=np.eye(2), initial=[[0, 1]]
    )
    certificate = prove_closure(model, constant_task())
    assert objection(certificate, model, constant_task()) is None
    assert "start" in objection(forged(certificate, empty_word=True), model, constant_task())


def test_locate_names_the_region_that_holds_a_state():
    certificate, model, machine = proved("closure")
    latents = np.vstack([np.eye(8)[[5, 2]], np.full(8, 0.5), np.full(8, np.nan)])
    assert locate(certificate, model, machine, latents).tolist() == [5, 2, -1, -1]


def test_check_loads_neither_torch_nor_a_prover(tmp_path):
    certificate, model, _ = proved("regions")
    (tmp_path / "c.json").write_text(certificate.model_dump_json())
    save_arrays(model, tmp_path / "m.safetensors")
    script = (
        "import sys; from neuralese.cli.main import run;"
        "assert run(['check', 'c.json', 'm.safetensors', '--task', 'parity']) == 0;"
        "assert not [m for m in sys.modules if m == 'torch' or 'provers' in m]"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("target", [0, 1])
def test_cones_guard_the_margin_of_every_class(target):
    model = planted.slow_rotation("linear", 40)
    model = planted.build(
        "linear", "float64", **model.named() | {"readout": model.readout[:: 1 - 2 * target]}
    )
    task = planted.Machine(["a"], [[0]], [target], [0])
    certificate = prove_cones(model, task)
    assert 20 <= certificate.proved_depth < 40
    assert objection(forged(certificate, proved_depth=40), model, task)
