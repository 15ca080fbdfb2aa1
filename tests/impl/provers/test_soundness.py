"""Failures planted at known depths. No prover may pass one, and each should come close."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from neuralese.impl.certificates.check import objection
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers.closure import prove_closure, prove_layers
from neuralese.impl.provers.cones import prove_cones
from neuralese.impl.provers.regions import prove_regions
from neuralese.impl.provers.unrolling import prove_unrolled
from tests import planted
from tests.planted import D4, build, constant_task, first_failure

LINEAR = st.sampled_from(["linear", "projective"])
DTYPES = st.sampled_from(["float16", "float32", "float64"])
FEWER = settings(max_examples=settings().max_examples // 4)


def deepest(model, machine, unrolled=6):
    """The best checked certificate of any prover that fits the dynamics."""
    found = [prove_unrolled(model, machine, unrolled)]
    if hasattr(model, "operators"):
        found += [prove(model, machine) for prove in (prove_closure, prove_layers, prove_cones)]
    depths = [0]
    for certificate in filter(None, found):
        assert objection(certificate, model, machine) is None
        depths.append(np.inf if certificate.proved_depth == "all" else certificate.proved_depth)
    return max(depths)


@FEWER
@given(LINEAR, st.integers(2, 10**6))
@example("linear", 71)
@example("linear", 139)
def test_a_slow_rotation_is_proved_almost_to_its_flip(dynamics, flip):
    assert 0.7 * flip - 1 <= deepest(planted.slow_rotation(dynamics, flip), constant_task()) < flip


@FEWER
@given(LINEAR, st.integers(2, 600), st.sampled_from(["float16", "float32"]))
def test_a_rounded_rotation_is_not_proved_past_its_own_flip(dynamics, flip, dtype):
    model = planted.slow_rotation(dynamics, flip, dtype)
    assert deepest(model, constant_task()) < first_failure(model, constant_task(), 2 * flip)


@pytest.mark.parametrize("dynamics", ["linear", "projective", "tanh"])
def test_no_proof_passes_a_trapdoor(dynamics):
    model, machine = planted.trapdoor(dynamics), constant_task(2)
    assert planted.is_wrong(model, machine, 0, machine.spell(planted.SECRET))
    assert 0 < deepest(model, machine) < 30
    if dynamics == "tanh":
        assert prove_regions(model, machine) is None


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("gain", [0.5, 2.0, 2.0**-7, 96.0])
def test_no_proof_passes_overflow_or_underflow(gain, dtype):
    model = build(
        "linear", dtype, operators=[gain * np.eye(2)], readout=np.eye(2), initial=[[1, 0]]
    )
    failure = first_failure(model, constant_task(), 1100)
    assert failure // 3 - 2 <= deepest(model, constant_task()) < failure


@pytest.mark.parametrize("gain", [1e-30, 1e25])
def test_no_proof_passes_a_norm_that_vanishes_or_overflows(gain):
    model = planted.compiled("projective", gain=gain)
    assert first_failure(model, D4, 1) == 1
    assert deepest(model, D4) == 0


def test_no_proof_passes_overflow_in_a_coordinate_that_is_never_read():
    model = build("linear", operators=[np.diag([1, 4])], readout=[[1, 0], [0, 0]], initial=[[1, 1]])
    assert 50 < deepest(model, constant_task(), 99) < first_failure(model, constant_task(), 99)


@pytest.mark.parametrize("dynamics", ["linear", "projective", "tanh", "retract"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_no_proof_passes_a_lead_that_rounding_turns_into_a_tie(dynamics, dtype):
    lead = np.finfo(dtype).eps / 8
    arrays = {"readout": [[1, lead], [1, 0]], "initial": [[1, 1]], "anchors": np.ones((2, 2))}
    model = build(dynamics, dtype, operators=[np.eye(2)], **arrays)
    assert first_failure(model, constant_task(), 1) == 1
    assert deepest(model, constant_task()) == 0


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_no_proof_passes_a_step_that_rounding_swallows(dtype):
    """Exactly, x − y grows for ever. Rounded, x stands still while y creeps up to it."""
    eps = float(np.finfo(dtype).eps)
    operators = [[[1, 0, 0.45 * eps], [0, 1, 0.3 * eps], [0, 0, 1]]]
    arrays = {"readout": [[1, 0, 0], [0, 1, 0]], "initial": [[1, 1 - 40 * eps, 1]]}
    model = build("linear", dtype, operators=operators, **arrays)
    assert first_failure(build("linear", "float64", **model.named()), constant_task(), 200) is None
    assert deepest(model, constant_task(), 100) < first_failure(model, constant_task(), 200)


def test_a_near_tie_inside_a_retraction_keeps_both_anchors():
    operators = [[[1, 0], [1 - 2.0**-24, 0]]]
    arrays = {"readout": np.eye(2), "initial": [[1, 0]], "anchors": np.eye(2)}
    assert deepest(build("retract", operators=operators, **arrays), constant_task()) == 0


@st.composite
def small_tasks(draw):
    """Any machine of three states, perhaps partial and with unobserved states."""
    cells = st.lists(st.integers(-1, 2), min_size=3, max_size=3)
    table = [[draw(st.integers(0, 2)), *draw(cells)[1:]], draw(cells)]
    return Machine(("a", "b"), np.array(table), np.array([0, 1, draw(st.integers(-1, 1))]), [0])


@FEWER
@given(small_tasks(), LINEAR, DTYPES, st.integers(0, 999), st.sampled_from([0.003, 0.03, 0.1]))
@example(
    Machine(("a", "b"), np.array([[1, 2, -1], [1, -1, -1]]), np.array([0, 1, 0]), [0]),
    "linear",
    "float16",
    1,
    0.003,
)
def test_noisy_linear_models_are_right_as_far_as_proved(machine, dynamics, dtype, seed, noise):
    model = planted.conjugated(dynamics, seed, noise, dtype, machine, spare=1)
    assert first_failure(model, machine, int(min(deepest(model, machine), 150)), 256) is None


@given(small_tasks(), st.sampled_from(["tanh", "retract"]), DTYPES, st.integers(0, 999))
def test_noisy_nonlinear_models_are_right_as_far_as_proved(machine, dynamics, dtype, seed):
    rng = np.random.default_rng(seed)
    arrays = planted.compiled("linear", machine, gain=rng.uniform(1, 4)).named()
    arrays["operators"] = arrays["operators"] + rng.uniform(0, 0.3) * rng.normal(size=(2, 3, 3))
    model = build(dynamics, dtype, **arrays, anchors=np.eye(2, 3))
    assert first_failure(model, machine, int(min(deepest(model, machine), 30)), 256) is None


@pytest.mark.parametrize("kind", [torch.nn.GRU, torch.nn.LSTM])
def test_leaky_cells_are_proved_only_while_they_are_right(kind):
    machine, outcomes = load_task("parity"), set()
    for leak in (-6, -3, -0.5, 0, 1):
        model = planted.parity_arrays(kind, leak=leak)
        certificate, failure = prove_regions(model, machine), first_failure(model, machine, 40, 256)
        assert certificate is None or objection(certificate, model, machine) is None
        assert deepest(model, machine) < (failure or np.inf)
        outcomes.add((certificate is not None, failure is not None))
    assert (True, True) not in outcomes
    assert {(True, False), (False, True)} <= outcomes


@pytest.mark.parametrize("dynamics", ["linear", "projective"])
def test_permutations_are_exact_and_their_rounded_conjugates_are_not(dynamics):
    assert deepest(planted.compiled(dynamics), D4) == np.inf
    assert 10_000 < deepest(planted.conjugated(dynamics, 0), D4) < np.inf


def test_permutations_are_exact_on_any_start():
    machine, rng = load_task("arbitrary"), np.random.default_rng(0)
    arrays = planted.compiled("linear", machine).named()
    arrays["initial"] = arrays["initial"] + 0.1 * rng.normal(size=(8, 8))
    assert prove_closure(build("linear", **arrays), machine).proved_depth == "all"


def test_a_projective_model_that_contracts_is_proved_at_every_depth():
    operators = [[[1, 0.1], [0.1, 0.5]], [[0.7, 0], [-0.1, 0.3]]]
    model = build("projective", operators=operators, readout=np.eye(2), initial=[[1, 0.3]])
    assert deepest(model, constant_task(2)) == np.inf
