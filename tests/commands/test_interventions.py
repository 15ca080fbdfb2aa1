import json
import math
import subprocess
import sys

import numpy as np
import pytest
import torch

import neuralese
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.machines.writing import task_fields
from neuralese.impl.models.subject import load_subject
from neuralese.spec.errors import InputError, TooLargeError
from tests.impl.audits.probed import IDLE, PARTIAL, Nested, exact, turning, whole_sequence_parity

LINEAR = {"dynamics": "linear", "samples": 64}
TASKS = ["d4", "parity", "tomita-1", "tomita-4", "s3-all", PARTIAL]


@pytest.mark.parametrize("task", TASKS)
def test_an_exact_model_holds_under_every_audit(task):
    model = exact(task)
    depth = neuralese.depth(model, task, depths=[0, 1, 9], **LINEAR)
    assert [row.accuracy.successes for row in depth.depths] == [64] * 3
    assert (depth.exit_status, depth.witness) == (0, None)
    loops = neuralese.loops(model, task, loops=2, repeats=[1, 3], horizon=2, **LINEAR)
    assert (loops.exit_status, loops.witness) == (0, None)
    for row in (row for report in loops.loops for row in report.rows):
        assert (row.survival.value, row.loop.angle.max, row.loop.erosion.max) == (1, 0, 0)
        assert row.control is None or row.control.angle.min == pytest.approx(math.pi / 2)
    patch = neuralese.patch(model, task, **LINEAR).state
    assert (patch.arms["patch"].value, patch.arms["unpatched"].value) == (1, 0)
    assert neuralese.transport(model, model, task, fit=64, **LINEAR).arms["transport"].value == 1


def test_depth_finds_a_turn_at_the_step_that_it_crosses():
    result = neuralese.depth(turning(0.1), IDLE, depths=range(14, 18), **LINEAR)
    assert [row.accuracy.value for row in result.depths] == [1, 1, 0, 0]
    assert result.depths[0].margins.median == pytest.approx(2 * math.cos(1.4))
    assert (result.exit_status, result.errors, len(result.witness.word)) == (1, 128, 16)


def test_depth_counts_overflow_and_ties_as_errors():
    (grown,) = neuralese.depth(turning(0, 1e100), IDLE, depths=[4], **LINEAR).depths
    (faded,) = neuralese.depth(turning(0, 1e-100), IDLE, depths=[4], **LINEAR).depths
    assert (grown.accuracy.value, grown.non_finite, grown.margins) == (0, 64, None)
    assert (faded.accuracy.value, faded.ties) == (0, 64)


def test_a_model_that_always_rejects_is_shown_up():
    rejecting = exact("tomita-1") | {"readout": np.array([[1.0, 1], [0, 0]])}
    plain = neuralese.depth(rejecting, "tomita-1", depths=[40], **LINEAR)
    assert plain.depths[0].accuracy.value == plain.depths[0].majority == 1
    assert "--balanced" in plain.notes[0]
    balanced = neuralese.depth(rejecting, "tomita-1", depths=[40], balanced=True, **LINEAR)
    assert 0 < balanced.errors < 64 and balanced.witness.word == ("1",)


def test_loops_measure_a_turn_and_the_suffix_that_reveals_it():
    options = {"repeats": [5, 13, 20], "history": 0, "horizon": 4}
    result = neuralese.loops(turning(0.1), IDLE, **options, **LINEAR)
    (report,) = result.loops
    early, delayed, late = report.rows
    assert [row.loop.angle.median for row in report.rows] == pytest.approx([0.5, 1.3, 2.0])
    assert early.loop.erosion.median == pytest.approx(2 * math.cos(0.4) - 2 * math.cos(0.9))
    assert (early.survival.value, early.first_error, report.control) == (1, None, None)
    assert (delayed.survival.value, delayed.first_error.suffix) == (0, ("a",) * 3)
    assert (delayed.loop.revealed_at, late.loop.revealed_at) == ((0, 0, 0, 64, 0), (64, 0, 0, 0, 0))
    assert (result.exit_status, len(result.witness.word)) == (1, 16)


def test_shrinking_a_state_is_no_tangent_gain():
    (report,) = neuralese.loops(turning(0.1, 0.5), IDLE, repeats=[1], **LINEAR).loops
    assert (report.tangent_gain.max, report.state_gain.max) == pytest.approx((1, 0.5))


def test_a_loop_may_join_states_that_are_only_equivalent():
    twice = Machine(("a",), np.array([[1, 2, 3, 0]]), np.array([0, 1, 0, 1]), np.array([3]))
    (report,) = neuralese.loops(exact(twice), twice, repeats=[1], **LINEAR).loops
    assert (report.word, report.control) == (("a", "a"), "last letter dropped")
    assert report.rows[0].survival.value == report.rows[0].control.correct.value == 1


def test_witnesses_are_wrong_when_replayed():
    machine, model = load_task("d4"), exact("d4")
    model["operators"] = model["operators"] + np.random.default_rng(0).normal(0, 0.05, (2, 8, 8))
    for audit in (neuralese.depth, neuralese.loops):
        witness = audit(model, "d4", **LINEAR).witness
        state, truth = model["initial"][witness.start], witness.start
        for letter in machine.encode(witness.word):
            state, truth = model["operators"][letter] @ state, machine.transitions[letter, truth]
        assert state.argmax() != truth


def test_a_patch_of_some_units_finds_where_a_nested_state_keeps_the_task():
    used = neuralese.patch(Nested("d4"), "d4", units=range(8), samples=64)
    useless = neuralese.patch(Nested("d4"), "d4", units=range(8, 12), samples=64)
    assert used.state.specific and used.operator.specific
    assert (useless.state.specific, useless.state.arms["patch"].value) == (False, 0)
    assert neuralese.loops(Nested("d4"), "d4", loops=1, samples=8).loops[0].state_gain.max == 1


def test_transport_crosses_charts_and_carries_more_than_a_label():
    model, chart = exact("tomita-5"), np.random.default_rng(0).normal(size=(6, 4))
    inverse = np.linalg.pinv(chart)
    other = {
        "operators": chart @ model["operators"] @ inverse,
        "readout": model["readout"] @ inverse,
        "initial": model["initial"] @ chart.T,
    }
    odd = {"history": 7, "horizon": 7}  # two rejecting states, which the suffix tells apart
    result = neuralese.transport(Nested("tomita-5"), other, "tomita-5", **odd, **LINEAR)
    assert (result.arms["transport"].value, result.beats_random) == (1, True)
    assert result.against_label == "better"


def test_a_label_is_enough_where_it_names_the_state():
    result = neuralese.transport(exact("d4"), exact("d4"), "d4", history=2, **LINEAR)
    assert result.arms["label"].value == result.arms["label_embedding"].value == 1
    assert (result.against_label, result.seen_in_fit) == ("no difference shown", 1)


class Phase:
    """Counts ones modulo 3 in the phase of one complex number."""

    roots = torch.exp(2j * torch.pi / 3 * torch.arange(3.0))

    def initial(self):
        return torch.ones(1, 1, dtype=torch.cfloat)

    def step(self, state, actions):
        return state * self.roots[actions, None]

    def readout(self, state):
        return (state * self.roots.conj()).real


def test_a_complex_state_has_a_geometry():
    report = neuralese.loops(Phase(), "mod-3", loops=[["1"] * 3], repeats=[2], samples=8).loops[0]
    assert (report.state_gain.max, report.rows[0].loop.angle.max) == pytest.approx((1, 0), abs=1e-5)
    assert report.rows[0].control.angle.min == pytest.approx(2 * math.pi / 3)
    assert neuralese.patch(Phase(), "mod-3", units=[0, 1], samples=64).state.specific
    assert neuralese.transport(Phase(), Phase(), "mod-3", fit=32, samples=64).beats_random
    assert neuralese.depth(Phase(), "mod-3", depths=[9], samples=8).exit_status == 0


def test_a_stacked_lstm_is_audited_and_left_as_it_was():
    torch.manual_seed(0)
    lstm, head = torch.nn.LSTM(2, 3, num_layers=2), torch.nn.Linear(3, 2)
    model = neuralese.from_recurrent(lstm, head)
    (report,) = neuralese.loops(model, "parity", loops=1, repeats=[1], samples=8).loops
    assert report.tangent_gain.finite == report.state_gain.finite == 8
    assert "equal_norm" in neuralese.patch(model, "parity", samples=8).state.arms
    assert lstm.training and all(weight.grad is None for weight in lstm.parameters())


def test_a_whole_sequence_model_gets_all_that_needs_no_geometry():
    model = neuralese.from_sequence(whole_sequence_parity)
    assert neuralese.depth(model, "parity", depths=[1, 20], samples=16).errors == 0
    loops = neuralese.loops(model, "parity", repeats=[2], samples=16)
    assert (loops.errors, loops.loops[0].rows[0].loop.angle) == (0, None)
    assert "No angles or gains" in loops.notes[0]
    assert neuralese.patch(model, "parity", samples=16).operator.arms["patch"].value == 1
    with pytest.raises(InputError, match="not a floating-point vector"):
        neuralese.transport(model, model, "parity", samples=16)


@pytest.mark.parametrize(
    ("audit", "options", "error", "message"),
    [
        ("depth", {"depths": []}, InputError, "depths is empty"),
        ("depth", {"depths": [1.5]}, InputError, "whole number"),
        ("depth", {"samples": 0}, InputError, "at least 1"),
        ("depth", {"confidence": 95}, InputError, "between 0 and 1"),
        ("depth", {"depths": [10**6], "samples": 10**6}, TooLargeError, "model steps"),
        ("depth", {"depths": [10**6], "samples": 8000}, TooLargeError, "model steps"),
        ("depth", {"depths": [10**5], "budget": 0.01}, TooLargeError, "over the --budget"),
        ("depth", {"probabilities": [1]}, InputError, "one probability for each letter"),
        ("depth", {"probabilities": [-1, 2]}, InputError, "not negative"),
        ("depth", {"words": ["R F", "R x"]}, InputError, "word 2: 'x' is not one of R, F"),
        ("depth", {"words": []}, InputError, "no word"),
        ("depth", {"words": ["R"], "balanced": True}, InputError, "exclude --words"),
        ("loops", {"loops": [["R", "F"]]}, InputError, "R F is no loop"),
        ("loops", {"loops": [["X"]]}, InputError, "not a letter"),
        ("loops", {"samples": 10**7}, TooLargeError, "over the limit"),
        ("patch", {"units": [8]}, InputError, "units 0 to 7"),
    ],
)
def test_bad_requests_name_their_cause(audit, options, error, message):
    with pytest.raises(error, match=message):
        getattr(neuralese, audit)(exact("d4"), "d4", dynamics="linear", **options)


def test_a_finite_task_has_no_loops_and_no_deep_words():
    finite = Machine(("a",), np.array([[1, -1]]), np.array([0, 1]), np.array([0]))
    result = neuralese.depth(exact(finite), finite, depths=[1, 2], **LINEAR)
    assert [row.depth for row in result.depths] == [1] and (
        result.untested,
        result.exit_status,
    ) == ((2,), 3)
    assert neuralese.depth(exact(finite), finite, **LINEAR).exit_status == 0
    with pytest.raises(InputError, match="returns the task"):
        neuralese.loops(exact(finite), finite, **LINEAR)


def test_the_commands(cli, tmp_path):
    good, bad, task = tmp_path / "good.npz", tmp_path / "bad.npz", tmp_path / "idle.json"
    np.savez(good, **exact("d4"))
    np.savez(bad, **turning(0.1))
    task.write_text(json.dumps(task_fields(IDLE)))
    common = ("--dynamics", "linear", "--samples", 32)
    for command in (["depth"], ["loops", "--loop", "F,F"], ["patch"], ["transport", good]):
        ran = cli(command[0], good, *command[1:], "--task", "d4", *common)
        assert ran.status == 0 and "0=R, 1=F" in ran.out and "scope: " in ran.out
    ran = cli("depth", bad, "--task", task, "--depths", "2,15-16", "--json", *common)
    assert (ran.status, [row["depth"] for row in ran.json["depths"]]) == (1, [2, 15, 16])
    assert "Witness: start 0, length 16" in cli("loops", bad, "--task", task, *common).out
    assert cli("depth", good, "--task", "d4", "--depths", "9-3", *common).status == 2
    assert "target: " in cli("transport", good, bad, "--task", "d4", *common).err


def test_an_array_file_needs_no_torch(tmp_path):
    np.savez(tmp_path / "d4.npz", **exact("d4"))
    code = """
import sys, numpy, neuralese
sys.modules["torch"] = None
options = {"task": "d4", "dynamics": "projective", "samples": 8}
for audit in (neuralese.depth, neuralese.loops, neuralese.patch):
    assert audit("d4.npz", **options).exit_status == 0
neuralese.transport("d4.npz", "d4.npz", fit=8, **options)
neuralese.trajectories(numpy.eye(5))
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_gains_by_differences_are_those_of_autograd():
    torch.manual_seed(0)
    model = neuralese.from_recurrent(torch.nn.GRU(2, 4), torch.nn.Linear(4, 2))
    arrays = load_subject(model, "parity").arrays
    options = {"loops": [["1", "0"] * 20], "repeats": [1], "samples": 8}
    ours, theirs = (neuralese.loops(each, "parity", **options).loops[0] for each in (arrays, model))
    assert ours.state_gain.max < 1e-4
    assert ours.state_gain.max == pytest.approx(theirs.state_gain.max, rel=1e-3)
    assert ours.tangent_gain.max == pytest.approx(theirs.tangent_gain.max, rel=1e-3)
