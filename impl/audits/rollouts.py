"""Running a model and its task side by side, on explicit starts and words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.models.interface import Model, State
from neuralese.impl.models.margins import margins
from neuralese.impl.models.states import flatten, take, unflatten


def advance(model: Model, state: State, words: Indices) -> State:
    """The state after each row of `words[rows, length]`. Gradients flow if the state has them."""
    for letters in words.T:
        state = model.step(state, torch.from_numpy(letters.astype(np.int64)))
    return state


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
        with torch.no_grad():
            return cls(model, machine, take(model.initial(), rows), machine.starts[rows], alphabets)

    def __len__(self) -> int:
        return len(self.truth)

    def spelled(self, words: Indices) -> Indices:
        """`words[rows, length]`, or one word for every row, in the model's letters."""
        words = np.broadcast_to(words, (len(self), np.shape(words)[-1]))
        if self.alphabets is None:
            return words
        return np.take_along_axis(self.alphabets, words.astype(np.int64), axis=1)

    @torch.no_grad()
    def after(self, words: Indices) -> Self:
        """After `words[rows, length]`, or after one word on every row."""
        words = self.spelled(words)
        state = advance(self.model, self.state, words)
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
    def vectors(self) -> Tensor:
        """The floating-point parts of the state, as `[rows, dimension]`."""
        return flatten(self.state)

    def holding(self, vectors: Tensor) -> Self:
        """The same rows and task states, with these vectors as the model's state."""
        return replace(self, state=unflatten(vectors, self.state))

    @property
    def targets(self) -> Indices:
        return self.machine.observe(self.truth)

    @torch.no_grad()
    def logits(self) -> Tensor:
        return self.model.readout(self.state)

    def margins(self) -> Tensor:
        """Per row, on the CPU: positive when right, and +inf where no decision is asked for."""
        return margins(self.logits(), self.targets).cpu()

    def correct(self) -> int:
        """How many rows are asked for a decision and get it right."""
        return int(((self.margins() > 0).numpy() & (self.targets != UNDEFINED)).sum())

    def accuracy(self) -> float:
        """The share of the decisions asked for that are right; NaN if there are none."""
        asked = int((self.targets != UNDEFINED).sum())
        return self.correct() / asked if asked else float("nan")
