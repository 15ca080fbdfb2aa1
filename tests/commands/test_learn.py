import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import neuralese
from neuralese import InputError, load_task
from neuralese.impl.provers.bracket import Bracket
from tests.impl.learning.exact import exact, forgetful


def learn(machine, **options):
    return neuralese.learn(exact(machine), dynamics="linear", **options)


def test_an_array_file_needs_no_task_no_letters_and_no_torch(tmp_path):
    np.savez(tmp_path / "model.npz", **exact(load_task("tomita-3")))
    script = (
        "import sys; sys.modules['torch'] = None; from neuralese.cli.main import run; "
        "sys.exit(run('learn model.npz --dynamics linear --out m.dot --json'.split()))"
    )
    result = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert (result["states"], result["proved_depth"], result["witness"]) == (5, "all", None)
    assert load_task(result["machine"]).digest == load_task(tmp_path / "m.dot").digest
    again = neuralese.certify(tmp_path / "model.npz", tmp_path / "m.dot", dynamics="linear")
    assert again.proved_depth == "all"


def test_aalpy_reads_the_drawing(tmp_path):
    utils = pytest.importorskip("aalpy.utils")
    learn(load_task("mod-3"), letters=["no", "yes"], out=tmp_path / "m.dot")
    read = utils.load_automaton_from_file(tmp_path / "m.dot", "moore")
    word = ["yes", "no", "yes", "yes"]
    assert read.execute_sequence(read.initial_state, word) == [1, 1, 2, 0]


def test_a_drifting_model_gives_its_main_machine_and_the_departure():
    result = learn(forgetful("parity", 12))
    assert load_task(result.machine).digest == load_task("parity").digest
    assert (result.proved_depth, len(result.witness.word), result.exit_status) == (12, 13, 1)
    assert (result.witness.expected, result.witness.decided) == ("1", "0")
    shallow = learn(forgetful("parity", 12), depth=12)
    assert (shallow.states, shallow.verdict, shallow.exit_status) == (2, "proved", 0)


def test_a_state_that_only_the_attacks_reach_is_added():
    lock = neuralese.task_from_step(
        lambda ones, bit: min(ones + bit, 25), alphabet=[0, 1], start=0, observe=lambda n: n == 25
    )
    result = learn(lock)
    assert (result.states, result.proved_depth) == (26, "all")


def test_a_model_whose_letters_are_permutations_needs_no_task():
    entries = np.einsum("ti,sj->stij", np.eye(3), np.eye(3))
    model = {"entries": entries, "readout": np.eye(3), "initial": np.eye(3)}
    result = neuralese.learn(model, dynamics="linear")
    assert load_task(result.machine).digest == load_task("permutations-3").digest
    assert result.proved_depth == "all"
    inverse = neuralese.learn(model | {"entries": entries.mT}, dynamics="linear", depth=3)
    assert (inverse.states, inverse.verdict) == (3, "proved")


def test_a_sampled_departure_is_kept_when_the_bracket_finds_none(monkeypatch):
    monkeypatch.setattr(Bracket, "close", lambda *_, **__: None)
    result = learn(forgetful("parity", 12))
    assert (result.verdict, result.proved_depth, len(result.witness.word)) == ("refuted", 0, 13)


def test_an_untrained_decision_on_the_empty_word_adds_no_state():
    parity = load_task("parity")
    model = neuralese.Machine(parity.alphabet, [[1, 1, 2], [2, 2, 1]], [1, 0, 1], [0])
    result = learn(model, task="parity")
    assert (result.states, result.entry_errors, result.comparison.same) == (2, 1, True)


def test_a_task_explains_swapped_classes_and_the_other_order():
    task = load_task("tomita-4")
    swapped = learn(replace(task, observations=1 - task.observations), task="tomita-4")
    assert swapped.comparison.explanation.classes == {"accept": "reject", "reject": "accept"}
    assert (swapped.verdict, swapped.exit_status) == ("proved", 1)
    other = learn(load_task("s3-reversed"), task="s3").comparison
    assert (other.explanation.reversed, other.difference.word) == (True, ("a", "b"))


def test_a_black_box_is_learned_from_its_decisions():
    torch = pytest.importorskip("torch")

    class Counter:
        def initial(self):
            return torch.zeros(1, 1)

        def step(self, state, actions):
            return torch.tensor(
                [[(n + a) % 3.0] for (n,), a in zip(state.tolist(), actions.tolist(), strict=True)]
            )

        def readout(self, state):
            return -(state - torch.arange(3)).abs()

    result = neuralese.learn(Counter(), letters=["0", "1"], depth=8)
    assert load_task(result.machine).digest == load_task("mod-3").digest
    assert result.verdict == "proved"
    with pytest.raises(InputError, match="--letters"):
        neuralese.learn(Counter())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"letters": ["a"]}, "has 2 letters"),
        ({"classes": ["a", "b"]}, "need --task"),
        ({"out": "no/such/folder.json"}, "folder that exists"),
        ({"max_states": 0}, "whole number"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        learn(load_task("parity"), **options)
