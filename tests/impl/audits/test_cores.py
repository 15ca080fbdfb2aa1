import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from neuralese.impl.audits.estimates import distribution, interval
from neuralese.impl.audits.geometry import gains, ray_angles
from neuralese.impl.audits.identities import derive_loops
from neuralese.impl.audits.patches import operator_patches, state_patches
from neuralese.impl.audits.rollouts import Rollout, episode_alphabets
from neuralese.impl.audits.suffixes import NO_WINNER, Suffixes, explore
from neuralese.impl.audits.words import draw
from neuralese.impl.linear.matrices import word_product
from neuralese.impl.linear.projective import tangent_gain
from neuralese.impl.machines.families import GENERATORS, disguise, episode_machine
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.models.subject import load_subject
from neuralese.impl.training.factored import compiled
from tests.impl.audits.probed import exact
from tests.reference import in_torch

seeds = st.integers(0, 2**32)


def random_task(rng):
    """Partial, with unobserved states."""
    states, letters = rng.integers(2, 6), rng.integers(1, 4)
    transitions = rng.integers(-1, states, size=(letters, states))
    observations = np.append([0, 1], rng.integers(-1, 3, size=states - 2))
    return Machine(tuple("abc"[:letters]), transitions, observations, rng.integers(states, size=2))


def random_rollout(rng, machine, dynamics="projective"):
    shapes = {"operators": (machine.letters, 4, 4), "readout": (len(machine.classes), 4)}
    shapes["initial"] = (len(machine.starts), 4)
    arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    subject = load_subject(arrays, machine, dynamics=dynamics)
    return Rollout.begin(in_torch(subject), subject.machine), arrays


@given(seeds)
def test_a_suffix_tree_equals_running_each_word_alone(seed):
    rng = np.random.default_rng(seed)
    machine = random_task(rng)
    start, arrays = random_rollout(rng, machine, "linear")
    suffixes = Suffixes(rng.integers(machine.letters, size=rng.integers(5)) for _ in range(6))
    seen = explore(start, suffixes)
    for column, word in enumerate(suffixes.words):
        logits = arrays["initial"] @ (arrays["readout"] @ word_product(arrays["operators"], word)).T
        targets = machine.observe(machine.run(machine.starts, np.array([word], dtype=int)))
        for row, target in enumerate(targets):
            if target == UNDEFINED:
                expected = np.inf, UNDEFINED
            else:
                lead = logits[row, target] - np.delete(logits[row], target).max()
                expected = lead, logits[row].argmax()
            found = seen.margins[row, column].item(), seen.decisions[row, column].item()
            assert found == pytest.approx(expected)


def test_batches_of_rows_change_nothing(monkeypatch):
    start, _ = random_rollout(np.random.default_rng(0), load_task("tomita-4"))
    rows, suffixes = start.branch(np.array([[0, 1], [1, 1], [0, 0]])), Suffixes.every(2, 4)
    whole = explore(rows, suffixes)
    monkeypatch.setattr("neuralese.impl.audits.suffixes.BATCH_NUMBERS", 1)
    torch.testing.assert_close(explore(rows, suffixes).margins, whole.margins)


@pytest.mark.parametrize("value", [0.0, np.inf])
def test_ties_and_overflow_are_wrong_and_agree_with_nothing(value):
    subject = load_subject(exact("parity"), "parity", dynamics="linear")
    start = Rollout.begin(in_torch(subject), subject.machine).holding(torch.full((1, 2), value))
    seen = explore(start, Suffixes.every(2, 1))
    assert (seen.decisions == NO_WINNER).all()
    assert not seen.members.any() and not seen.agree(seen).any()


def test_each_row_reads_a_word_in_its_own_episode():
    tables, swapped = disguise(GENERATORS["d4"], 12, np.random.default_rng(0))
    alphabets = episode_alphabets(np.arange(12), swapped)
    start = Rollout.begin(
        compiled().bind(tables), episode_machine(tables), np.arange(12) % 8, alphabets
    )
    assert (start.after(np.array([1, 1])).truth == start.truth).all()
    assert (start.after(np.array([0, 0])).truth != start.truth).all()
    assert explore(start, Suffixes.every(2, 3)).members.all()
    with pytest.raises(ValueError, match="within the words"):
        list(start.along(np.array([0, 1]), [3]))


@given(seeds, st.integers(0, 9), st.booleans())
def test_drawn_words_ask_for_a_decision_whenever_one_can(seed, length, balanced):
    rng = np.random.default_rng(seed)
    machine = random_task(rng)
    reached = machine.starts
    for _ in range(length):
        reached = np.setdiff1d(machine.transitions[:, reached], UNDEFINED)
    possible = set(machine.observe(reached).tolist()) - {UNDEFINED}
    sample = draw(machine, length, 200, rng, balanced=balanced)
    assert (sample is not None) == bool(possible)
    if sample:
        found = set(machine.observe(machine.run(machine.starts[sample.starts], sample.words)))
        assert found == possible if balanced else found <= possible


def spelled_loops(task, count):
    machine = minimal_quotient(load_task(task)).machine
    return {"".join(machine.spell(w.word)): w.everywhere for w in derive_loops(machine, count)}


def test_the_loops_of_d4_are_its_relations():
    assert spelled_loops("d4", 4) == dict.fromkeys(["FF", "RRRR", "RFRF", "FRFR"], True)


def test_a_task_that_is_no_group_has_loops_at_some_states():
    assert spelled_loops("tomita-1", 4) == {"1": True, "0": False}
    assert spelled_loops("tomita-2", 2) == {"01": False, "10": False}


@pytest.mark.parametrize("task", ["s5", "a5-all", "arbitrary@3", "permutations-4", "cyclic-300"])
def test_permutations_give_identities_at_every_state(task):
    loops = spelled_loops(task, 3)
    assert loops and all(loops.values())


@given(seeds)
def test_a_task_has_loops_exactly_when_its_words_never_run_out(seed):
    machine = minimal_quotient(random_task(np.random.default_rng(seed))).machine
    reached = machine.starts
    for _ in range(machine.states):
        reached = np.setdiff1d(machine.transitions[:, reached], UNDEFINED)
    loops = derive_loops(machine, 4)
    assert bool(loops) == bool(len(reached))
    assert all(loop.fixed.any() for loop in loops)


def test_the_tangent_gain_by_autograd_is_the_closed_form():
    start, arrays = random_rollout(np.random.default_rng(1), load_task("tomita-3"))
    word = np.array([0, 1, 1])
    expected = tangent_gain(word_product(arrays["operators"], word), arrays["initial"])
    assert gains(start, word).tangent.numpy() == pytest.approx(expected)


def test_random_controls_match_the_patch_and_stay_within_its_units():
    rng = np.random.default_rng(2)
    start, _ = random_rollout(rng, load_task("tomita-5"))
    recipient, donor = (start.branch(rng.integers(2, size=(30, n))) for n in (5, 6))
    arms = state_patches(recipient, donor, rng, units=[0, 2, 3])
    old, new = recipient.vectors[:, [0, 2, 3]], donor.vectors[:, [0, 2, 3]]
    moved, turned = (arms[name].vectors[:, [0, 2, 3]] for name in ("equal_norm", "equal_angle"))
    torch.testing.assert_close((moved - old).norm(dim=1), (new - old).norm(dim=1))
    torch.testing.assert_close(ray_angles(old, turned), ray_angles(old, new))
    assert not torch.allclose(moved, new) and not torch.allclose(turned, new)
    for arm in arms.values():
        assert arm.vectors[:, 1].equal(recipient.vectors[:, 1])
        assert (arm.truth == donor.truth).all()


def test_only_the_right_operator_gives_the_counterfactual():
    rng = np.random.default_rng(3)
    subject = load_subject(exact("d4"), "d4", dynamics="linear")
    before = Rollout.begin(in_torch(subject), subject.machine, np.arange(256) % 8)
    letters = rng.integers(2, size=256)
    arms = operator_patches(before, letters, 1 - letters, rng, foreign=letters)
    scores = {name: arm.accuracy() for name, arm in arms.items()}
    assert (scores.pop("patch"), scores["unpatched"], scores["wrong_operator"]) == (1, 0, 0)
    assert max(scores.values()) < 0.3


@pytest.mark.parametrize("successes", [0, 1, 17, 40])
def test_the_interval_is_clopper_pearson(successes):
    expected = binomtest(successes, 40).proportion_ci(0.9)
    assert interval(successes, 40, 0.9) == pytest.approx(tuple(expected))


def test_a_distribution_counts_what_is_not_finite_apart():
    found = distribution([1.0, 3.0, np.nan, -np.inf])
    assert (found.finite, found.non_finite, found.median) == (2, 2, 2)
    assert distribution([np.nan]) is None
