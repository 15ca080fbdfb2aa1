import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from neuralese.impl.audits.surface import observers, shortcut, signatures
from neuralese.impl.audits.surface.audit import Origin, audit_surface
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import load_subject
from neuralese.impl.runtime import stepping, torch_stepper
from tests.impl.audits.surface.oracle import (
    class_counts,
    compiled,
    enumerate_words,
    first_failure,
    random_machine,
)
from tests.reference import in_torch

SEEDS = st.integers(0, 2**32)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    """Make small audits cross every block boundary and take the shortcut."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stepping, "BLOCK_BYTES", 200)
        patch.setattr(torch_stepper, "CPU_BLOCK_BYTES", 4000)
        patch.setattr(observers, "TILE_NUMBERS", 300)
        limits = {"GROUP_ROWS": 2, "GROUP_WORDS": 1, "LEAF_ROWS": 24, "LEAF_WORDS": 500}
        for name, value in {**limits, "BLOCK_NUMBERS": 2000}.items():
            patch.setattr(shortcut, name, value)
        yield


def assert_matches_enumeration(subject, history, horizon):
    surface = audit_surface(subject, history, horizon, by_start=True)
    levels = enumerate_words(in_torch(subject), subject.machine, history + horizon)
    starts = len(subject.machine.starts)
    errors = np.array([(level.margins <= 0).reshape(starts, -1).sum(1) for level in levels])
    assert surface.decisions.tolist() == [(level.targets >= 0).sum() for level in levels]
    assert (np.abs(surface.errors_by_start.T - errors).sum(1) <= surface.near_ties).all()
    if not surface.near_ties.any():
        found = surface.failure and (surface.failure.row, surface.failure.word)
        assert found == first_failure(levels, subject.machine)
    return surface, levels


def assert_same_classes(surface, levels):
    classes, task_classes, pairs = class_counts(levels, surface.history, surface.horizon)
    assert np.array_equal(surface.counts.classes, classes)
    assert np.array_equal(surface.counts.task_classes, task_classes)
    assert np.array_equal(surface.counts.splits, pairs - task_classes)
    assert np.array_equal(surface.counts.merges, pairs - classes)


@given(
    seed=SEEDS,
    dynamics=st.sampled_from(["linear", "projective", "tanh", "retract"]),
    shape=st.sampled_from(
        [(1, 9, 9), (2, 5, 6), (2, 0, 9), (2, 8, 0), (2, 7, 3), (3, 3, 4), (11, 1, 2)]
    ),
    noise=st.sampled_from([0.01, 0.1, 0.2, 1]),
    gaps=st.sampled_from([0, 0.15]),
    as_code=st.booleans(),
)
def test_everything_equals_enumeration(seed, dynamics, shape, noise, gaps, as_code):
    rng, (letters, history, horizon) = np.random.default_rng(seed), shape
    machine = random_machine(rng, letters=letters, gaps=gaps)
    arrays = compiled(machine, rng, noise, np.float64) | {"anchors": rng.normal(size=(3, 4))}
    arrays["readout"] += 0.01 * rng.normal(size=(3, 4))
    subject = load_subject(arrays, machine, dynamics=dynamics)
    if as_code:
        subject = load_subject(in_torch(subject), machine)
    assert_same_classes(*assert_matches_enumeration(subject, history, horizon))


@given(
    seed=SEEDS,
    dynamics=st.sampled_from(["linear", "projective"]),
    noise=st.sampled_from([0, 0.02, 0.1, 0.3]),
    gains=st.tuples(*[st.sampled_from([1, 1, 1, 30, 1e-4, 1e4, 1e-9, 1e12, 1e-30, 1e30])] * 4),
    dtype=st.sampled_from([np.float32, np.float32, np.float64]),
)
@example(seed=22, dynamics="linear", noise=0.3, gains=(1e4, 1, 1e-4, 30), dtype=np.float32)
def test_overflow_and_underflow_equal_enumeration(seed, dynamics, noise, gains, dtype):
    rng = np.random.default_rng(seed)
    machine = random_machine(rng)
    arrays = compiled(machine, rng, noise, dtype)
    gains = np.array(gains, np.float64) ** (8 if dtype is np.float64 else 1)
    arrays["operators"] *= gains[:2, None, None].astype(dtype)
    arrays["readout"] *= dtype(gains[2])
    arrays["initial"] *= dtype(gains[3])
    assert_matches_enumeration(load_subject(arrays, machine, dynamics=dynamics), 6, 6)


@pytest.mark.parametrize("dynamics", ["linear", "projective"])
@pytest.mark.parametrize("noise", [0.02, 0.09, 0.5])
@pytest.mark.parametrize("task", ["d4", "partial"])
def test_the_shortcut_is_taken_and_exact(dynamics, noise, task):
    rng = np.random.default_rng(5)
    gapped = Machine("ab", [[1, 2, 3, 4, 0], [2, 0, 1, 3, -1]], [0, 1, 2, -1, 1], [0, 1, 2])
    machine = load_task(task) if task == "d4" else gapped
    subject = load_subject(compiled(machine, rng, noise, np.float64), machine, dynamics=dynamics)
    surface, levels = assert_matches_enumeration(subject, 6, 6)
    assert surface.method == "suffix observers"
    assert surface.errors.any() == (noise > 0.05)
    assert_same_classes(surface, levels)


@pytest.mark.parametrize(
    ("dynamics", "gain", "first_bad"),
    [("linear", 2.0**12, 11), ("linear", 2.0**-15, 10), ("projective", 2.0**70, 1)],
)
def test_an_exact_model_fails_where_its_dtype_runs_out(dynamics, gain, first_bad):
    machine = load_task("d4")
    arrays = compiled(machine)
    arrays["operators"] *= np.float32(gain)
    surface = audit_surface(load_subject(arrays, machine, dynamics=dynamics), 6, 6)
    assert not surface.errors[:first_bad].any()
    assert np.array_equal(surface.errors[first_bad:], surface.decisions[first_bad:])
    if dynamics == "linear" and gain > 1:  # these overflow in any order
        assert not surface.near_ties.any()


def test_an_exact_tie_is_an_error_and_a_near_tie():
    machine = load_task("d4")
    arrays = compiled(machine, np.random.default_rng(0), 0.01)
    arrays["readout"][7] = arrays["readout"][0]
    surface = audit_surface(load_subject(arrays, machine, dynamics="projective"), 6, 6)
    assert np.array_equal(surface.errors, surface.decisions // 4)
    assert (surface.near_ties >= surface.decisions // 8).all()


@pytest.mark.parametrize("as_code", [False, True])
def test_a_win_by_one_rounding_step_is_right_but_near(as_code):
    machine = Machine("ab", [[0], [0]], [0], [0], ("yes", "no"))
    readout = np.array([[1 + 2.0**-23], [1]], np.float32)
    arrays = {"operators": np.ones((2, 1, 1), np.float32), "readout": readout, "initial": [[1]]}
    subject = load_subject(arrays, machine, dynamics="linear")
    surface = audit_surface(load_subject(in_torch(subject), machine) if as_code else subject, 5, 5)
    assert not surface.errors.any()
    assert np.array_equal(surface.near_ties, surface.decisions)


@given(seed=SEEDS, gaps=st.sampled_from([0, 0.2]), as_code=st.booleans())
def test_soft_estimands_equal_enumeration(seed, gaps, as_code):
    rng = np.random.default_rng(seed)
    machine = random_machine(rng, gaps=gaps)
    subject = load_subject(compiled(machine, rng, 0.3, np.float64), machine, dynamics="tanh")
    subject = load_subject(in_torch(subject), machine) if as_code else subject
    surface = audit_surface(subject, 5, 3, estimands=["margins", "probabilities", "logits"])
    levels = enumerate_words(in_torch(subject), machine, 8)
    assert surface.least_margins == pytest.approx([level.margins.min() for level in levels])
    softs = {"probabilities": lambda x: x.softmax(1), "logits": lambda x: x - x.mean(1, True)}
    for name, soft in softs.items():
        for history, horizon in [(5, 3), (2, 1)]:
            widest = widest_range(levels, soft, history, horizon)
            assert surface.ranges[name][history, horizon] == pytest.approx(widest, abs=1e-12)


def widest_range(levels, soft, history, horizon):
    labels = np.concatenate([level.task_states for level in levels[: history + 1]])
    widest = 0.0
    for h in range(horizon + 1):
        chosen = levels[h : h + history + 1]
        values = np.vstack([soft(level.logits).view(-1, 2**h, 3) for level in chosen])
        values *= np.vstack([level.targets.reshape(-1, 2**h, 1) >= 0 for level in chosen])
        widest = max(widest, *(np.ptp(values[labels == s], axis=0).max() for s in set(labels)))
    return widest


def test_an_origin_replaces_the_starts():
    machine = load_task("d4")
    subject = load_subject(compiled(machine), machine, dynamics="linear")
    origin = Origin(torch.eye(8)[[3, 4, 5]], np.array([3, 0, 5]))
    surface = audit_surface(subject, 0, 3, origin=origin, estimands=["margins"], by_start=True)
    assert surface.errors_by_start.tolist() == [[0] * 4, [1, 2, 4, 8], [0] * 4]
    assert surface.least_margins_by_start.min(axis=1).tolist() == [1, -1, 1]
    assert (surface.failure.row, surface.failure.word) == (1, (0,))


def test_a_slow_rotation_fails_late_and_heals():
    angle = np.pi / 2 / 1200.5
    turn = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    arrays = {"operators": [turn], "readout": [[1, 0], [-1, 0]], "initial": [[1, 0]]}
    subject = load_subject(arrays, Machine("a", [[0]], [0], [0]), dynamics="linear")
    surface = audit_surface(subject, 0, 3700)
    assert len(surface.failure.word) == 1201
    assert not surface.down_set


def test_a_sparse_partial_task_costs_only_its_own_words():
    machine = Machine("abc", [[1, -1, -1], [-1, 2, -1], [-1, -1, 0]], [0, 0, 1], [0])
    surface = audit_surface(load_subject(compiled(machine), machine, dynamics="linear"), 40, 40)
    assert (surface.total(surface.decisions), surface.total(surface.errors)) == (41 * 41, 0)


def test_a_model_over_all_permutations():
    entries = np.einsum("ik,jl->ijlk", np.eye(5), np.eye(5))
    entries[4, 0] *= -1
    arrays = {"entries": entries, "readout": np.eye(5), "initial": np.eye(5)}
    surface, _ = assert_matches_enumeration(
        load_subject(arrays, "permutations-5", dynamics="linear"), 1, 1
    )
    assert surface.errors[:2].tolist() == [0, 24]


def test_too_many_signatures_drop_the_longest_histories(monkeypatch):
    rng, machine = np.random.default_rng(1), load_task("d4")
    subject = load_subject(compiled(machine, rng, 1), machine, dynamics="tanh")
    full = audit_surface(subject, 7, 3)
    monkeypatch.setattr(signatures, "STORED_HASHES", 1000)
    cut = audit_surface(subject, 7, 3)
    assert 0 < len(cut.counts.classes) < 8
    assert np.array_equal(cut.counts.classes, full.counts.classes[: len(cut.counts.classes)])
    assert np.array_equal(cut.errors, full.errors)


def test_memory_does_not_grow_with_the_number_of_words(monkeypatch):
    monkeypatch.setattr(stepping, "BLOCK_BYTES", 2**18)
    machine = load_task("d4")
    subject = load_subject(compiled(machine), machine, dynamics="tanh")
    tracemalloc.start()
    audit_surface(subject, 0, 18)  # its last level alone has 64 MiB of states
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20
