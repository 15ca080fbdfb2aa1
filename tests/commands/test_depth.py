import numpy as np
import pytest

import neuralese
from neuralese.impl.audits.sampled import depth as module
from neuralese.impl.audits.sampled import prefixes
from neuralese.impl.audits.words import draw
from neuralese.impl.machines.load import load_task
from tests.impl.audits.probed import IDLE, PARTIAL, exact, turning

LINEAR = {"dynamics": "linear", "samples": 64}


def noisy(task, scale):
    model = exact(task)
    noise = np.random.default_rng(0).normal(0, scale, model["operators"].shape)
    return model | {"operators": model["operators"] + noise}


def test_a_wrong_prefix_refutes_a_model_that_is_right_at_the_end():
    result = neuralese.depth(turning(np.pi / 2 + 0.1), IDLE, depths=[4], **LINEAR)
    (row,) = result.depths
    assert (row.accuracy.value, row.sequence_accuracy.value, result.errors) == (1, 0, 0)
    assert (result.exit_status, result.witness.word) == (1, ("a",))
    assert (result.witness.expected, result.witness.decided) == ("0", "1")


@pytest.mark.parametrize("depths", [None, [0, 3, 12]])
@pytest.mark.parametrize("small", [False, True])
def test_own_words_count_as_a_plain_loop_does(depths, small, monkeypatch):
    if small:
        monkeypatch.setattr(module, "BATCH_ROWS", 37)
        monkeypatch.setattr(prefixes, "STRETCH_LETTERS", 150)
        monkeypatch.setattr(prefixes, "POOLED_NUMBERS", 600)
    task, model, rng = load_task("d4"), noisy("d4", 0.1), np.random.default_rng(1)
    words = [rng.integers(2, size=length) for length in rng.integers(20, size=30)]
    counts = {}
    for word in words:
        for truth, state in enumerate(model["initial"]):
            right = [state.argmax() == truth]
            for letter in word:
                state, truth = model["operators"][letter] @ state, task.transitions[letter, truth]
                right.append(state.argmax() == truth)
            for depth in set(depths or [len(word)]) & set(range(len(right))):
                counts[depth] = counts.get(depth, 0) + np.array(
                    [1, right[depth], all(right[: depth + 1])]
                )
    result = neuralese.depth(model, task, words=words, depths=depths, dynamics="linear")
    found = {
        r.depth: [r.accuracy.trials, r.accuracy.successes, r.sequence_accuracy.successes]
        for r in result.depths
    }
    assert found == {depth: row.tolist() for depth, row in counts.items()}
    assert any(every < last for _, last, every in found.values())


def test_a_file_of_words_may_be_written_in_several_ways(cli, tmp_path):
    np.savez(tmp_path / "model.npz", **noisy("d4", 0.2))
    results = []
    for text in ["R F F\nF R\n", "\ufeffR,F,F\r\n\r\n,,\r\nF,R,\r\n", "RFF\n F\tR"]:
        (tmp_path / "words.txt").write_bytes(text.encode())
        options = ("--task", "d4", "--dynamics", "linear", "--words", tmp_path / "words.txt")
        results.append(cli("depth", tmp_path / "model.npz", *options, "--json").json)
    assert results[0] == results[1] == results[2]
    assert [row["depth"] for row in results[0]["depths"]] == [2, 3]


def test_a_word_that_leaves_the_task_is_not_passed():
    result = neuralese.depth(exact(PARTIAL), PARTIAL, words=["open close", "close"], **LINEAR)
    assert (result.errors, result.unscored, result.exit_status) == (0, 1, 3)


def test_the_usual_depths_move_to_where_the_task_is_scored():
    task = "modular-arithmetic-3"
    result = neuralese.depth(noisy(task, 0.03), task, dynamics="projective", samples=16)
    assert [row.depth for row in result.depths] == [1, 3, 5, 9, 17, 33, 65, 129, 257]
    assert (result.depths[0].accuracy.value, result.exit_status) == (1, 1)


@pytest.mark.parametrize("task", ["s3-all", PARTIAL])
def test_letters_are_drawn_by_their_probabilities(task):
    machine = load_task(task)
    weights = np.array([0.2, 0, 0.2, 0.6, 0, 0][: machine.letters])
    words = draw(machine, 50, 400, np.random.default_rng(0), weights=weights).words
    shares = np.bincount(words.ravel(), minlength=machine.letters) / words.size
    expected = weights if machine.complete else [0.125, 0, 0.125, 0.75]
    assert shares == pytest.approx(expected, abs=0.02) and shares[1] == 0


def test_a_letter_that_is_never_drawn_hides_its_fault():
    model = exact("parity")
    model["operators"][1] = np.eye(2)
    for given, status in (({"0": 1}, 0), ([0.99, 0.01], 1)):
        assert neuralese.depth(model, "parity", probabilities=given, **LINEAR).exit_status == status


def test_with_many_classes_fewer_words_are_followed(monkeypatch):
    monkeypatch.setattr(module, "MANY_CLASSES", 4)
    monkeypatch.setattr(module, "FOLLOWED_LOGITS", 8 * 10 * 16)
    (row,) = neuralese.depth(exact("d4"), "d4", depths=[10], **LINEAR).depths
    assert (row.accuracy.successes, row.sequence_accuracy.successes) == (64, 16)


def test_one_word_alone_is_judged_as_it_is_in_company():
    word, model = [0, 1, 0, 0, 1, 0, 1, 1, 0] * 9, noisy("dihedral-4", 0.05)
    options = {"dynamics": "projective", "depths": [7, 81]}
    task = load_task("dihedral-4")
    one, two = (neuralese.depth(model, task, words=[word] * n, **options) for n in (1, 2))
    assert one.witness == two.witness and one.witness
    assert [r.margins.min for r in one.depths] == pytest.approx([r.margins.min for r in two.depths])
