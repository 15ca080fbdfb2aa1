"""What a model is trained on: a finite pool of episodes, and the words permitted in each.

The family encodes both slots alike, so swapping them changes nothing that it computes. A pool
therefore keeps generator g in slot g.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.machine import Indices
from neuralese.impl.training.recipe import Recipe
from neuralese.spec.errors import InputError

_STEPS_PER_DRAW = 32

Permitted = Callable[[Indices, Indices], NDArray[np.bool_] | bool]
"""Given `tables[P, 2, n]` and one word, the episodes in which that word may be trained on."""


@dataclass(frozen=True)
class Batch:
    pool: Tensor
    """Every episode's two tables, as `[2 * episodes, n]`."""
    episodes: Tensor
    """`[cells, examples]`, as are `starts` and `targets`."""
    words: Tensor
    """`[cells, examples, length]`, each letter a slot."""
    starts: Tensor

    @cached_property
    def tables(self) -> Tensor:
        """Each example's episode, as `[cells, 2, examples, n]`."""
        return self._looked_up(torch.arange(2, device=self.pool.device).unsqueeze(-1)).long()

    @cached_property
    def spelled(self) -> Tensor:
        """The table of each letter, as `[cells, length, examples, n]`."""
        return self._looked_up(self.words.mT)

    @cached_property
    def targets(self) -> Tensor:
        return self._carried(self.starts.unsqueeze(-1)).squeeze(-1)

    @cached_property
    def composed(self) -> Tensor:
        """The table of each example's whole word, as `[cells, examples, n]`."""
        n = self.pool.shape[1]
        return self._carried(torch.arange(n, device=self.pool.device).expand(*self.starts.shape, n))

    def _looked_up(self, slots: Tensor) -> Tensor:
        return torch.embedding(self.pool, 2 * self.episodes.unsqueeze(1) + slots)

    def _carried(self, states: Tensor) -> Tensor:
        for tables in self.spelled.unbind(1):
            states = tables.gather(-1, states).long()
        return states


@dataclass(frozen=True)
class Curriculum:
    """Examples are uniform over the permitted pairs of episode and word, and over starts."""

    tables: Indices
    permitted: Permitted | None = None

    def batches(
        self, recipe: Recipe, rngs: Sequence[np.random.Generator], device: str
    ) -> Iterator[Batch]:
        """An endless stream, in which each cell's examples come from its own generator."""
        n = self.tables.shape[-1]
        pool = torch.tensor(self.tables.reshape(-1, n), dtype=torch.int32, device=device)
        pairs = {length: self._pairs(length) for length in recipe.lengths}
        lengths = cycle(recipe.lengths)
        while True:
            drawn = np.stack([rng.random((_STEPS_PER_DRAW, recipe.batch)) for rng in rngs], axis=1)
            for uniform, length in zip(drawn, lengths, strict=False):
                example = (uniform * (len(pairs[length]) * n)).astype(np.int64)
                chosen = example // n
                pair = pairs[length][chosen]
                letters = pair >> np.arange(length)[::-1, None, None] & 1
                parts = pair >> length, np.moveaxis(letters, 0, -1), example - chosen * n
                yield Batch(pool, *(torch.from_numpy(part).to(device) for part in parts))

    def _pairs(self, length: int) -> Indices:
        """Each permitted pair, as its episode followed by its word's letters in binary."""
        allowed = np.ones((len(self.tables), 2**length), dtype=bool)
        if self.permitted:
            for index, word in enumerate(binary_words(length)):
                allowed[:, index] = self.permitted(self.tables, word)
        if not allowed.any():
            raise InputError(f"the curriculum permits no word of length {length}")
        return np.flatnonzero(allowed)


def conjugates(generators: Indices) -> Indices:
    """`generators[2, n]` under every relabelling of the states, as `[n!, 2, n]`."""
    labels = all_permutations(generators.shape[1])
    return np.take_along_axis(labels[:, generators], labels.argsort()[:, None], axis=-1)


def binary_words(length: int) -> Indices:
    """Every word of that length over two letters, in lexicographic order."""
    return np.arange(2**length)[:, None] >> np.arange(length)[::-1] & 1


def action(tables: Indices, word: Sequence[int] | Indices) -> Indices:
    """The table of one word in `tables[..., 2, n]`. The first letter acts first."""
    images = np.broadcast_to(np.arange(tables.shape[-1]), tables[..., 0, :].shape)
    for letter in word:
        images = np.take_along_axis(tables[..., letter, :], images, axis=-1)
    return images
