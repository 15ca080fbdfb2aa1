"""Each loss vanishes on an exact model, and not once that model is disturbed."""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from neuralese.impl.machines.families import GENERATORS
from neuralese.impl.training import losses, words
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


def test_no_return_path_has_a_withheld_prefix():
    assert sorted(map(len, set(losses.RETURN_PATHS))) == [2, 2, 4, 4, 8, 8]
    prefixes = [path[: end + 1] for path in losses.RETURN_PATHS for end in range(len(path))]
    assert not any(words.is_withheld(words.letters(prefix)) for prefix in prefixes)


def test_the_gram_loss_bars_a_collapse_and_ignores_scale():
    forward, values = exact_forward(0), np.array([0.01] + [7.99 / 7] * 7)
    forward.stack.weights["embedding"] *= 3 * torch.tensor(values).float().sqrt()[:, None]
    assert losses.gram(forward).item() == pytest.approx(np.log(values).var() + 0.25 / 8, rel=1e-4)


def test_the_kernel_losses_have_the_authors_scales():
    forward = exact_forward(0.2)
    stack, generators = forward.stack, forward.context_matrices(losses.CONTEXTS)[0, :, 1:3]
    (projection,), (anchors,) = stack.projection(), stack.anchors()
    kernel = torch.linalg.svd(projection).Vh[7:]
    blocks = projection @ generators @ kernel.T, projection @ generators.mT @ kernel.T
    corners = (projection @ anchors).T @ projection @ anchors - torch.eye(8) + 1 / 8
    squares = []
    for pair in generators:
        for both in words.EQUAL_WORDS:
            products = [torch.eye(12), torch.eye(12)]
            for side, word in enumerate(both):
                for letter in words.letters(word):
                    products[side] = pair[letter] @ products[side]
            squares.append((products[0] - products[1]).square().sum().item())
    expected = {
        losses.cross_blocks: sum(b.square().sum((-2, -1)).mean() for b in blocks).item() / 14,
        losses.simplex: corners.square().sum().item() / 7,
        losses.relations: np.mean(squares) / 48,
    }
    for loss, value in expected.items():
        assert loss(forward).item() == pytest.approx(value, rel=1e-4), loss.__name__


def test_a_projection_starts_where_the_decoder_reads():
    architecture = Architecture(dimension=12, projection=True)
    stack = Stack.drawn(architecture, [np.random.default_rng(0)], "cpu")
    assert losses.readout_leakage(replace(exact_forward(0), stack=stack)).item() < 1e-10
