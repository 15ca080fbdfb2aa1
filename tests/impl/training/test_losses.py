"""Each loss vanishes on an exact model, and not once that model is disturbed."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from neuralese.impl.machines.families import GENERATORS
from neuralese.impl.training import losses
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.factored import compiled
from neuralese.impl.training.recipe import Architecture, Recipe
from neuralese.impl.training.stack import Stack
from neuralese.impl.training.trainer import Forward

POOL = Curriculum(conjugates(GENERATORS["d4"])[::97])


def exact_forward(noise):
    """The compiled control beside four still dimensions, on a batch of three-letter words."""
    entries = pad(compiled().entries, (0, 4, 0, 4))
    entries[:, :, 8:, 8:] = torch.eye(4) / 8
    weights = {
        "embedding": torch.eye(8, 12),
        "entries": entries,
        "decoder": 30 * torch.eye(8, 12),
        "projection": pad(torch.eye(8) - 1 / 8, (0, 0, 0, 4))[:, :7],
    }
    generator = torch.Generator().manual_seed(0)
    noisy = {k: w + noise * torch.randn(w.shape, generator=generator) for k, w in weights.items()}
    stack = Stack(
        Architecture(dimension=12, projection=True), {k: w[None] for k, w in noisy.items()}
    )
    rngs = [np.random.default_rng(0)]
    (batch,) = islice(POOL.batches(Recipe(steps=3, batch=16, rate=1), rngs, "cpu"), 2, 3)
    matrices = [stack.operators(tables) for tables in batch.spelled.unbind(1)]
    return Forward(stack, batch, matrices, [stack.embed(batch.starts)], rngs)


@pytest.mark.parametrize(
    "loss",
    [
        losses.orthogonality,
        partial(losses.composition, shuffled=False),
        losses.relations,
        losses.quotient_relations,
        losses.sampled_words,
        losses.gram,
        losses.agreement,
        losses.returning,
        losses.simplex,
        losses.readout_leakage,
        losses.cross_blocks,
    ],
)
def test_a_loss_vanishes_only_on_the_exact_model(loss):
    assert abs(loss(exact_forward(0)).item()) < 1e-6
    assert loss(exact_forward(0.2)).item() > 0.01


def test_shuffled_targets_disagree_with_an_exact_model():
    assert losses.composition(exact_forward(0), shuffled=True).item() > 0.3
