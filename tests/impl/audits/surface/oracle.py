"""Plain enumeration in torch, which shares nothing with the engine, and models to try it on."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from neuralese.impl.audits.rollouts import margins
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.states import take


@dataclass
class Level:
    """Every start and word of one length, in lexicographic order."""

    task_states: np.ndarray
    targets: np.ndarray
    logits: torch.Tensor
    margins: np.ndarray

    @property
    def decided(self):
        best = self.logits.argmax(1)
        winners = np.where(margins(self.logits, best.numpy()).numpy() > 0, best.numpy(), -2)
        return np.where(self.targets < 0, -1, winners)


def enumerate_words(model, machine, longest):
    state, task_states, levels = model.initial(), machine.starts, []
    for length in range(longest + 1):
        if length:
            rows, letters = np.divmod(
                np.arange(len(task_states) * machine.letters), machine.letters
            )
            state = model.step(take(state, rows), torch.tensor(letters))
            task_states = machine.step(task_states[rows], letters)
        logits, targets = model.readout(state), machine.observe(task_states)
        levels.append(Level(task_states, targets, logits, margins(logits, targets).numpy()))
    return levels


def first_failure(levels, machine):
    for length, level in enumerate(levels):
        if length and len(wrong := np.flatnonzero(level.margins <= 0)):
            row, *word = np.unravel_index(
                wrong[0], (len(machine.starts), *[machine.letters] * length)
            )
            return row, tuple(word)
    return None


def class_counts(levels, history, horizon):
    """Different model signatures, task signatures and pairs of them, as `[3, L + 1, H + 1]`."""
    decided = [level.decided for level in levels]
    counts = np.zeros((3, history + 1, horizon + 1), dtype=int)
    for h in range(horizon + 1):
        pairs = set()
        for length in range(history + 1):
            inside = levels[length].task_states >= 0
            trees = [
                np.hstack([x.reshape(len(inside), -1) for x in source[length : length + h + 1]])
                for source in (decided, [level.targets for level in levels])
            ]
            pairs |= set(zip(*(map(bytes, tree[inside]) for tree in trees), strict=True))
            counts[:, length, h] = (
                len({p[0] for p in pairs}),
                len({p[1] for p in pairs}),
                len(pairs),
            )
    return counts


def random_machine(rng, *, states=4, letters=2, classes=3, starts=2, gaps=0.0):
    transitions = rng.integers(states, size=(letters, states))
    observations = rng.integers(classes, size=states)
    transitions[rng.random(transitions.shape) < gaps] = -1
    observations[1:][rng.random(states - 1) < gaps] = -1
    names = tuple(map(str, range(classes)))
    return Machine(tuple("abcdefghijkl"[:letters]), transitions, observations, range(starts), names)


def compiled(machine, rng=None, noise=0.0, dtype=np.float32):
    """One-hot arrays that implement a machine exactly, plus noise on the operators."""
    size = machine.states
    operators = np.zeros((machine.letters, size, size))
    for letter, state in product(range(machine.letters), range(size)):
        operators[letter, machine.transitions[letter, state], state] = 1
    if noise:
        operators += noise * rng.normal(size=operators.shape)
    readout = np.arange(len(machine.classes))[:, None] == machine.observations
    arrays = {"operators": operators, "readout": readout, "initial": np.eye(size)[machine.starts]}
    return {name: array.astype(dtype) for name, array in arrays.items()}
