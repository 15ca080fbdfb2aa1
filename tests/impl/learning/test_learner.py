"""The learner on models that are known machines."""

from dataclasses import replace

import numpy as np
import pytest

from neuralese import InputError, Machine, load_task, task_from_step
from neuralese.impl.learning import checking
from neuralese.impl.learning.checking import learner_for
from neuralese.impl.learning.comparing import convention, first_difference
from neuralese.impl.learning.learner import Learner, domain_of
from neuralese.impl.learning.queries import Teacher, Word
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.models.subject import load_subject
from neuralese.impl.runtime.budget import Budget
from tests.impl.learning.exact import exact, forgetful


class Table:
    """A stepper that looks its states up, for machines too large for one-hot operators."""

    def __init__(self, machine):
        self.machine, self.step = machine, machine.step

    def initial(self):
        return self.machine.starts

    def take(self, states, rows):
        return states[rows]

    def logits(self, states, depth):
        return np.eye(len(self.machine.classes))[self.machine.observations[states]].T, 0.0


def learner(machine, **options):
    return Learner(Teacher(Table(machine), domain_of(machine)), Budget(), seed=0, **options)


def hidden_counter(size, *, resets):
    def step(count, bit):
        return (count + 1) % size if bit else count * (not resets)

    return task_from_step(step, alphabet=[0, 1], start=0, observe=lambda count: count == size - 1)


@pytest.mark.parametrize(
    "machine",
    [
        *map(load_task, [*(f"tomita-{n}" for n in range(1, 8)), "d4", "s5", "even-pairs"]),
        hidden_counter(14, resets=False),
        hidden_counter(12, resets=True),
        replace(load_task("a5"), observations=np.arange(60) == 0, class_names=None),
        *(
            Machine("ab", rng.integers(size, size=(2, size)), rng.integers(2, size=size), [0])
            for size in (20, 60, 400)
            for rng in [np.random.default_rng(size)]
        ),
    ],
)
def test_a_finite_machine_is_learned_whole_and_minimal(machine):
    learned = learner(machine).main().machine
    assert first_difference(learned, machine) is None
    assert learned.states == minimal_quotient(machine).machine.states


@pytest.mark.parametrize("name", ["parity", "tomita-5", "dihedral-4"])
def test_a_model_that_forgets_yields_its_main_machine(name):
    main = learner(forgetful(name, 15)).main()
    assert first_difference(main.machine, load_task(name)) is None
    assert main.fails_at == 16


def test_max_states_explains_what_would_be_taken_for_drift():
    whole = forgetful("parity", 15)
    assert first_difference(learner(whole, max_states=100).main().machine, whole) is None
    with pytest.raises(InputError, match="over 4 states"):
        learner(load_task("mod-9"), max_states=4)


def test_a_departure_that_sampling_cannot_find_is_taken_from_outside():
    lock = hidden_counter(60, resets=True)
    found = learner(lock)
    assert found.main().machine.states == 1
    found.refute(found.main(), Word(0, (1,) * 59))
    assert first_difference(found.main().machine, lock) is None


def test_only_words_that_a_partial_task_asks_about_are_learned():
    task = load_task("modular-arithmetic-3")
    noise = np.random.default_rng(0).integers(task.states, size=task.transitions.shape)
    model = replace(
        task,
        transitions=np.where(task.transitions < 0, noise, task.transitions),
        observations=np.where(task.observations < 0, noise[0] % 3, task.observations),
    )
    learned = learner_for(load_subject(exact(model), task, dynamics="linear"), Budget()).main()
    assert first_difference(learned.machine, task) is None
    assert learned.machine.states == minimal_quotient(task).machine.states


@pytest.mark.parametrize("name", ["s3-all", "s4", "a4xz2"])
def test_the_other_order_of_composition_is_recognised(name):
    found = convention(load_task(f"{name}-reversed"), load_task(name))
    assert found.reverse and all(logit == meant for logit, meant in found.classes.items())
    assert list(found.letters) == sorted(found.letters)


def test_swapped_letters_are_recognised_and_another_machine_is_not():
    task = load_task("tomita-4")
    assert convention(replace(task, transitions=task.transitions[::-1]), task).letters == (1, 0)
    assert convention(load_task("tomita-3"), task) is None
    assert convention(replace(task, observations=task.observations * 0), task) is None


def test_refinement_ends_when_its_work_is_spent(monkeypatch):
    task = load_task("tomita-4")
    subject = load_subject(exact(task), task, dynamics="linear")

    def states():
        chosen, _ = checking.learn_checked(subject, Budget(0.1), seed=0, depth=8, max_states=None)
        return chosen.machine.states

    assert states() == 4
    monkeypatch.setattr(checking, "MOST_BRACKETS", 0)
    assert states() < 4
