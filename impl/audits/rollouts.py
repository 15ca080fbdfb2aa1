"""Running a model and its task side by side, on explicit starts and words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.models.interface import Array, Model, State
from neuralese.impl.models.libraries import beside, is_tensor, library, on_host, quietly
from neuralese.impl.models.states import flatten, leaves, take, unflatten
from neuralese.impl.runtime import decisions

LOGIT_NUMBERS = 2**21
"""The most logits that one call of a readout is asked for."""

STRETCH_LETTERS = 2**14
FEW_ROWS = 32
"""Below this, a task's table is followed faster in plain Python than in NumPy."""


def advance(model: Model, state: State, words: Indices) -> State:
    """The state after each row of `words[rows, length]`. Gradients flow if the state has them."""
    for letters in actions(words, state):
        state = model.step(state, letters)
    return state


def actions(words: Indices, state: State) -> Iterator[Array]:
    """The columns of `words[rows, length]`, as the model of this state takes them."""
    part = leaves(state)[0]
    stride = max(1, STRETCH_LETTERS // max(1, len(words)))
    for first in range(0, words.shape[1], stride):
        columns = np.array(words[:, first : first + stride].T, dtype=np.int64, order="C")
        yield from library(part).from_numpy(columns) if is_tensor(part) else columns


def task_path(machine: Machine, states: Indices, words: Indices) -> Indices:
    """The task's state after each letter of `words[rows, length]`, as `[length, rows]`."""
    path = np.empty(words.T.shape, dtype=np.int64)
    if len(states) >= FEW_ROWS:
        for position, letters in enumerate(words.T):
            states = path[position] = machine.step(states, letters)
        return path
    table = machine.transitions.item
    for row, (start, word) in enumerate(zip(states.tolist(), words.tolist(), strict=True)):
        walked = accumulate(word, lambda s, a: s if s == UNDEFINED else table(a, s), initial=start)
        path[:, row] = list(walked)[1:]
    return path


def margins(logits: Array, targets: Indices) -> Array:
    """The margin of each decision, for `logits[..., classes]` and `targets[...]`."""
    planes = on_host(logits).reshape(-1, logits.shape[-1]).T
    gaps = decisions.margins(planes, decisions.target_codes(targets.ravel()))
    return beside(gaps.reshape(targets.shape), logits)


def episode_alphabets(episodes: Indices, swapped: Indices | int = 0) -> Indices:
    """The two letters `2 * episode + slot` of each row. With `swapped`, in generator order."""
    return np.asarray(2 * episodes[:, None] + (np.arange(2) ^ np.reshape(swapped, (-1, 1))))


@dataclass(frozen=True, eq=False)
class Rollout:
    """Rows of a model's state, each beside the task state that it should stand for.

    With `alphabets[rows, k]`, letter `j` of a word means the model's letter `alphabets[row, j]`.
    One word can then be run in many episodes at once.
    """

    model: Model
    machine: Machine
    state: State
    truth: Indices
    alphabets: Indices | None = None
    report: Callable[[float], object] = lambda steps: None
    """Is told of the steps that the model takes."""

    @classmethod
    def begin(
        cls,
        model: Model,
        machine: Machine,
        starts: Indices | None = None,
        alphabets: Indices | None = None,
    ) -> Self:
        """Before any letter. `starts` picks rows of the initial state; by default, each once."""
        rows = np.arange(len(machine.starts)) if starts is None else starts
        initial = model.initial()
        with quietly(leaves(initial)[0]):
            return cls(model, machine, take(initial, rows), machine.starts[rows], alphabets)

    def __len__(self) -> int:
        return len(self.truth)

    def spelled(self, words: Indices) -> Indices:
        """`words[rows, length]`, or one word for every row, in the model's letters."""
        words = np.broadcast_to(words, (len(self), np.shape(words)[-1]))
        if self.alphabets is None:
            return words
        return np.take_along_axis(self.alphabets, words.astype(np.int64), axis=1)

    def after(self, words: Indices) -> Self:
        """After `words[rows, length]`, or after one word on every row."""
        words = self.spelled(words)
        state, stride = self.state, max(1, STRETCH_LETTERS // max(1, len(self)))
        with quietly(leaves(state)[0]):
            for first in range(0, words.shape[1], stride):
                state = advance(self.model, state, stretch := words[:, first : first + stride])
                self.report(stretch.size)
        if len(self) < FEW_ROWS < words.shape[1]:
            return replace(self, state=state, truth=task_path(self.machine, self.truth, words)[-1])
        return replace(self, state=state, truth=self.machine.run(self.truth, words))

    def along(self, words: Indices, depths: Sequence[int]) -> Iterator[Self]:
        """After each of the ascending `depths` letters of `words`, in one pass."""
        here, done = self, 0
        for depth in depths:
            if not done <= depth <= words.shape[-1]:
                raise ValueError("depths must ascend and lie within the words")
            here, done = here.after(words[..., done:depth]), depth
            yield here

    def take(self, rows: Indices) -> Self:
        """Some rows, by index. They may repeat."""
        alphabets = None if self.alphabets is None else self.alphabets[rows]
        state = take(self.state, rows)
        return replace(self, state=state, truth=self.truth[rows], alphabets=alphabets)

    def branch(self, words: Indices) -> Self:
        """Every row after each of `words[count, length]`, as row `row * count + word`."""
        rows, chosen = np.divmod(np.arange(len(self) * len(words)), len(words))
        return self.take(rows).after(words[chosen])

    @property
    def vectors(self) -> Array:
        """The floating-point parts of the state, as `[rows, dimension]`."""
        return flatten(self.state)

    def holding(self, vectors: Array) -> Self:
        """The same rows and task states, with these vectors as the model's state."""
        return replace(self, state=unflatten(vectors, self.state))

    @property
    def targets(self) -> Indices:
        return self.machine.observe(self.truth)

    def logits(self) -> Array:
        with quietly(leaves(self.state)[0]):
            return self.model.readout(self.state)

    def margins(self) -> Array:
        """Per row, on the CPU: positive when right, and +inf where no decision is asked for."""
        targets = self.targets
        gaps = [margins(logits, targets[rows]) for rows, logits in self._blocks_of_logits()]
        return self.result(np.concatenate(gaps))

    def decided(self) -> Indices:
        """The first class with the greatest logit, for each row."""
        return np.concatenate([logits.argmax(1) for _, logits in self._blocks_of_logits()])

    def _blocks_of_logits(self) -> Iterator[tuple[slice, Floats]]:
        stride = max(1, LOGIT_NUMBERS // len(self.machine.classes))
        for first in range(0, max(1, len(self)), stride):
            rows = slice(first, first + stride)
            yield rows, on_host(replace(self, state=take(self.state, rows)).logits())

    def result(self, values: Any) -> Array:
        """A NumPy array, as a tensor on the CPU if the model is in torch."""
        part = leaves(self.state)[0]
        return library(part).from_numpy(values) if is_tensor(part) else values

    def correct(self) -> int:
        """How many rows are asked for a decision and get it right."""
        return int(((on_host(self.margins()) > 0) & (self.targets != UNDEFINED)).sum())

    def accuracy(self) -> float:
        """The share of the decisions asked for that are right; NaN if there are none."""
        asked = int((self.targets != UNDEFINED).sum())
        return self.correct() / asked if asked else float("nan")
