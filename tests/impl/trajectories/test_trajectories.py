import math

import numpy as np
import pytest
import safetensors.numpy

import neuralese
from neuralese.impl.linear.rotation import rotation
from neuralese.impl.studies import recurrent_depth
from neuralese.impl.trajectories import diagnosis
from neuralese.impl.trajectories.memory import retained
from neuralese.impl.trajectories.motion import stopping_bound
from neuralese.impl.trajectories.routes import routes
from neuralese.spec.errors import InputError

STARTS = np.random.default_rng(0).normal(size=(6, 2))


def iterate(step, steps=40, starts=STARTS, dtype="f8"):
    states = [starts.astype(dtype)]
    for _ in range(steps):
        states.append(step(states[-1]).astype(dtype))
    return np.stack(states, axis=1)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (lambda z: 0.1 * z + 1, "settled"),
        (lambda z: 0 * z, "settled"),
        (lambda z: 0.9 * z + 1, "contracting"),
        (lambda z: -0.99 * z, "contracting"),
        (lambda z: z @ (0.9 * np.diag([1, 5]) @ rotation(1) @ np.diag([1, 0.2])), "contracting"),
        (lambda z: z @ rotation(math.tau * 2 / 5), "orbit"),
        (lambda z: z @ rotation(1), "unsettled"),
        (lambda z: z + 0.3, "drift"),
        (lambda z: 1.01 * z, "expanding"),
        (lambda z: 1.5 * z, "expanding"),
    ],
)
def test_each_kind_of_motion_is_recognised(step, kind, dtype):
    assert {run.kind for run in neuralese.trajectories(iterate(step, dtype=dtype)).runs} == {kind}


def test_the_remaining_distance_bounds_the_true_one():
    states = iterate(lambda z: z * [0.5, 0.95])
    for run, path in zip(neuralese.trajectories(states).runs, states, strict=True):
        assert run.remaining == pytest.approx(np.linalg.norm(path[-1]), rel=1e-3)


def test_an_orbit_reports_its_least_period_after_a_transient():
    (run,) = neuralese.trajectories(np.array([9, 7, 5] + [0, 1, 3] * 5)[:, None]).runs
    assert (run.period, run.return_distance) == (3, 0)


def test_rounding_is_not_taken_for_an_excited_direction():
    found = neuralese.trajectories(np.float32(iterate(lambda z: 0.9 * z) @ np.ones((2, 5)) / 3))
    assert (found.affine.excited, found.affine.features) == (1, 5)
    assert found.affine.spectral_radius == pytest.approx(0.9)


def test_a_fit_without_spare_pairs_claims_nothing():
    found = neuralese.trajectories(np.random.default_rng(0).normal(size=(8, 50)))
    assert (found.affine.residual, found.affine.norm, found.endpoints) == (None, None, None)


def test_a_lift_is_closed_under_an_affine_map_only():
    def step(z):
        return np.stack([0.8 * z[:, 0], 0.5 * z[:, 1] + z[:, 0] ** 2], axis=1)

    assert neuralese.trajectories(iterate(step), degree=2).lift.residual > 1e-3
    closed = neuralese.trajectories(iterate(lambda z: 0.7 * z @ rotation(1) + 1), degree=3)
    assert (closed.lift.features, closed.lift.residual < 1e-10) == (9, True)


def test_a_large_input_is_sampled(monkeypatch):
    monkeypatch.setattr(diagnosis, "MAX_FIT_WORK", 200)
    monkeypatch.setattr(diagnosis, "MAX_COMPARED_RUNS", 3)
    found = neuralese.trajectories(iterate(lambda z: 0.9 * z))
    assert (found.affine.pairs, found.endpoints.runs, len(found.runs)) == (50, 3, 6)
    assert found.affine.norm == pytest.approx(0.9)


def test_routes_name_the_blocks_that_they_pass():
    parts = routes([[2, 0, 0], [1, 3, 0], [0, 1, 1]], (1, 1, 1), 2)
    assert {route: part.sum() for route, part in parts.items()} == {
        (0,): 4, (1,): 9, (2,): 1, (0, 1): 5, (1, 2): 4, (0, 1, 2): 1,
    }  # fmt: skip
    assert retained(2, 5) == [0, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: routes([[1, 1], [0, 1]], (1, 1), 2),
        lambda: routes([[1]], (2,), 2),
        lambda: stopping_bound(1, 0.1),
        lambda: neuralese.trajectories([[1], [1, 2]]),
    ],
)
def test_broken_assumptions_are_refused(call):
    with pytest.raises(InputError):
        call()


def test_every_file_format_gives_one_result(cli, tmp_path):
    states = iterate(lambda z: z @ [[0.5, 0], [10, 0.5]], steps=9)
    np.save(tmp_path / "z.npy", states)
    np.savez(tmp_path / "z.npz", states=states, tokens=[1, 2])
    safetensors.numpy.save_file({"h": states}, tmp_path / "z.safetensors")
    shown = cli("trajectories", tmp_path / "z.npy", "--slots", 3)
    assert shown.status == 0
    assert "holds steps 9, 7, 8" in shown.out
    assert "stable but no contraction" in shown.out
    assert cli("trajectories", tmp_path / "z.safetensors", "--slots", 3) == shown
    assert cli("trajectories", tmp_path / "z.npz", "--array", "states", "--slots", 3) == shown
    assert "--array: states, tokens" in cli("trajectories", tmp_path / "z.npz").err


@pytest.mark.parametrize(
    ("states", "options", "message"),
    [
        (np.zeros(9), [], "shape [9]"),
        (np.zeros((3, 9)), [], "at least 4 states"),
        (np.full((5, 1), np.nan), [], "[0, 0] is nan"),
        (np.array([[None]] * 5), [], "plain numbers"),
        (np.eye(5), ["--slots", 0], "one slot"),
        (np.eye(5), ["--degree", 50], "features"),
        (np.eye(5), ["--tolerance", 0], "tolerance"),
    ],
)
def test_bad_input_is_named(cli, tmp_path, states, options, message):
    np.save(tmp_path / "z.npy", states)
    ran = cli("trajectories", tmp_path / "z.npy", *options)
    assert ran.status == 2
    assert message in ran.err


def failed_gates(cli, folder):
    ran = cli("study", "run", "recurrent-depth", "--smoke", "--work", folder, "--json")
    gates = ran.json["study"]["gates"]
    assert len(gates) == 14
    return [gate["id"] for gate in gates if gate["outcome"] != "pass"]


def test_the_fourteen_checks_pass_and_can_fail(cli, tmp_path, monkeypatch):
    assert failed_gates(cli, tmp_path) == []
    monkeypatch.setattr(recurrent_depth, "EPSILON", 0.5)
    assert {"contraction", "affine-fit", "orbit", "drift"} <= set(failed_gates(cli, tmp_path))


def test_runs_are_described_alike_together_and_in_blocks(monkeypatch):
    steps = [lambda z: 0.9 * z, lambda z: z @ rotation(2 * np.pi / 5), lambda z: z + 1, np.abs]
    states = np.concatenate([iterate(step) for step in steps])
    together = neuralese.trajectories(states, slots=3)
    assert [run.kind for run in together.runs[::6]] == ["contracting", "orbit", "drift", "settled"]
    monkeypatch.setattr("neuralese.impl.trajectories.states.BLOCK_NUMBERS", 16)
    assert neuralese.trajectories(states, slots=3) == together


def test_a_complex_coordinate_is_two_real_ones():
    found = neuralese.trajectories(np.exp(2j * np.pi / 7 * np.arange(30))[:, None])
    assert (found.dimension, found.runs[0].period) == (2, 7)


@pytest.mark.parametrize("name", ["z.npy", "z.npz"])
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    path = tmp_path / name
    (np.save if name == "z.npy" else np.savez_compressed)(path, np.eye(4))
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 3):
        for damaged in (
            whole[:place],
            whole[:place] + b"\x01("[place % 2 :][:1] + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                neuralese.trajectories(path)
            except InputError:
                refused += 1
    assert refused > len(whole) / 3
