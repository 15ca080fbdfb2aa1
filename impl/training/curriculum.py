"""What a model is trained on: a finite pool of episodes, and the words permitted in each.

The family encodes both slots alike, so swapping them changes nothing that it computes. A pool
therefore keeps generator g in slot g.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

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
    tables: Tensor
    """`[cells, 2, examples, n]`."""
    words: Tensor
    """`[cells, examples, length]`, each letter a slot."""
    starts: Tensor
    targets: Tensor

    def composed(self) -> Tensor:
        """The table of each example's whole word, as `[cells, examples, n]`."""
        slots = self.words.bool().unsqueeze(-1).unbind(2)
        first, *rest = (self.tables[:, 1].where(slot, self.tables[:, 0]) for slot in slots)
        for table in rest:
            first = table.gather(-1, first)
        return first


@dataclass(frozen=True)
class Curriculum:
    """Examples are uniform over the permitted pairs of episode and word, and over starts."""

    tables: Indices
    permitted: Permitted | None = None

    def batches(
        self, recipe: Recipe, rngs: Sequence[np.random.Generator], device: str
    ) -> Iterator[Batch]:
        """An endless stream, in which each cell's examples come from its own generator."""
        episodes, _, n = self.tables.shape
        pool = torch.tensor(self.tables, device=device).transpose(0, 1).flatten(0, 1)
        slots = torch.tensor([[0], [episodes]], device=device)
        pairs = {length: self._pairs(length).to(device) for length in recipe.lengths}
        for step in count():
            if step % _STEPS_PER_DRAW == 0:
                drawn = [rng.random((_STEPS_PER_DRAW, recipe.batch)) for rng in rngs]
                uniform = torch.tensor(np.stack(drawn, axis=1), device=device)
            length = recipe.lengths[step % len(recipe.lengths)]
            scaled = uniform[step % _STEPS_PER_DRAW] * len(pairs[length])
            pair, starts = pairs[length].take(scaled.long()), (scaled.frac() * n).long()
            episode, letters = pair >> length, [pair >> place & 1 for place in range(length)][::-1]
            targets = starts
            for letter in letters:
                targets = pool.take((letter * episodes + episode) * n + targets)
            tables = torch.embedding(pool, episode.unsqueeze(1) + slots)
            yield Batch(tables, torch.stack(letters, -1), starts, targets)

    def _pairs(self, length: int) -> Tensor:
        """Each permitted pair, as its episode followed by its word's letters in binary."""
        allowed = np.ones((len(self.tables), 2**length), dtype=bool)
        if self.permitted:
            for index, word in enumerate(binary_words(length)):
                allowed[:, index] = self.permitted(self.tables, word)
        if not allowed.any():
            raise InputError(f"the curriculum permits no word of length {length}")
        return torch.tensor(np.flatnonzero(allowed))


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
