"""The extra losses of the paper's branches. Each maps a forward pass to one value per cell.

Those that speak of R and F assume a curriculum of D4. A context is one episode of the batch.
"""

from functools import cache, reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuralese.impl.machines.machine import Indices
from neuralese.impl.training.curriculum import action
from neuralese.impl.training.factors import product, transposed
from neuralese.impl.training.trainer import Forward, cross_entropy
from neuralese.impl.training.words import (
    LONGEST,
    element,
    is_withheld,
    relation_defects,
    words_through,
)

CONTEXTS = 8
"""For the relation and cross-block losses. Those of Packet Closure use one."""

SAMPLED_WORDS = 4
RETURN_HALVES = np.array([1, 1, 2, 2, 4, 4])
"""Half the length of each of the six paths of the return loss."""


def orthogonality(forward: Forward) -> Tensor:
    """The mean square of MᵀM − I, over the operator of each word's first and last letter."""
    ends = forward.matrices[:: max(1, len(forward.matrices) - 1)]
    matrices = torch.cat(list(ends), -1)
    identity = torch.eye(matrices.shape[1], device=matrices.device).unsqueeze(-1)
    return _mean((product(transposed(matrices), matrices) - identity).square())


def composition(forward: Forward, *, shuffled: bool) -> Tensor:
    """log(1 + ‖P − T‖²/‖T‖²), for the product P along a word and its composed table's matrix T.

    T has no gradient. `shuffled` takes it from the next example. One letter composes nothing.
    """
    if len(forward.matrices) == 1:
        return forward.states[0].new_zeros(len(forward.rngs))
    along = reduce(lambda earlier, later: product(later, earlier), forward.matrices)
    with torch.no_grad():
        target = forward.stack.operators(forward.batch.composed.roll(int(shuffled), 1))
    return _mean(((along - target).square().sum((1, 2)) / target.square().sum((1, 2))).log1p())


def relations(forward: Forward) -> Tensor:
    """Words that act alike have equal matrices, on the whole space."""
    return _mean(relation_defects(forward.context_matrices(CONTEXTS)))


def quotient_relations(forward: Forward) -> Tensor:
    """Words that act alike have equal matrices, as seen through the projection."""
    projection = forward.stack.projection()[:, None, None]
    return _mean(relation_defects(forward.context_matrices(CONTEXTS), projection))


def sampled_words(forward: Forward) -> Tensor:
    """Cross-entropy of every start of one context, after four of the permitted words."""
    drawn = [rng.choice(_permitted(), SAMPLED_WORDS, replace=False) for rng in forward.rngs]
    states = _of_words(forward, np.stack(drawn)) @ forward.stack.anchors().unsqueeze(1)
    logits = forward.stack.logits(forward.stack.settle(states.transpose(1, 2).flatten(2)))
    tables, words = forward.batch.tables[:, :, 0].cpu().numpy(), words_through(LONGEST)
    targets = [
        np.concatenate([action(context, words[index]) for index in indices])
        for context, indices in zip(tables, drawn, strict=True)
    ]
    return cross_entropy(logits, torch.tensor(np.stack(targets), device=logits.device))


def gram(forward: Forward) -> Tensor:
    """The mean square of the embeddings' Gram matrix minus I."""
    anchors = forward.stack.anchors()
    return _mean((anchors.mT @ anchors - torch.eye(anchors.shape[2]).to(anchors)).square())


def agreement(forward: Forward) -> Tensor:
    """The squared distance between the rays to which two permitted words of equal action lead."""
    states = forward.context_matrices(1)[:, 0] @ forward.stack.anchors().unsqueeze(1)
    rays = normalize(states, dim=2)
    first, second = _equal_permitted_pairs()
    return _mean((rays[:, first] - rays[:, second]).square().sum(2))


def returning(forward: Forward) -> Tensor:
    """The share of energy that is outside the embeddings' span half-way, and inside at the end."""
    counts = 2**RETURN_HALVES
    drawn = np.stack(
        [counts - 1 + rng.integers(counts, size=(2, len(counts))) for rng in forward.rngs]
    )
    first, second = _of_words(forward, drawn[:, 0]), _of_words(forward, drawn[:, 1])
    anchors = forward.stack.anchors()
    span = torch.linalg.qr(anchors).Q.unsqueeze(1)
    half = first @ anchors.unsqueeze(1)
    returned = span.mT @ (second @ (half - span @ (span.mT @ half)))
    return _mean(returned.square().sum(2) / (second @ half).square().sum(2))


def simplex(forward: Forward) -> Tensor:
    """The projected embeddings point at the corners of a regular simplex."""
    corners = normalize(forward.stack.projection() @ forward.stack.anchors(), dim=1)
    n = corners.shape[2]
    regular = (n * torch.eye(n).to(corners) - 1) / (n - 1)
    return _mean((corners.mT @ corners - regular).square())


def readout_leakage(forward: Forward) -> Tensor:
    """The share of the centred decoder's energy that lies in the projection's kernel."""
    decoder = forward.stack.decoder()
    centred = decoder - decoder.mean(1, keepdim=True)
    seen = centred @ forward.stack.projection().mT
    return 1 - _mean(seen.square().sum(2)) / _mean(centred.square().sum(2))


def cross_blocks(forward: Forward) -> Tensor:
    """The mean square of the generators' entries between the quotient and its kernel."""
    generators = forward.context_matrices(CONTEXTS)[:, :, 1:3]
    projection = forward.stack.projection()[:, None, None]
    visible = projection.mT @ projection
    commutator = visible @ generators - generators @ visible
    rank, dimension = projection.shape[-2:]
    return _mean(commutator.square().sum((-2, -1))) / (2 * rank * (dimension - rank))


def _mean(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def _of_words(forward: Forward, positions: Indices) -> Tensor:
    """In each cell's first context, the matrices of the words at `positions[cells, count]`."""
    matrices = forward.context_matrices(1)[:, 0]
    index = torch.tensor(positions, device=matrices.device)
    return matrices.take_along_dim(index[..., None, None], dim=1)


@cache
def _permitted() -> Indices:
    return np.flatnonzero([not is_withheld(word) for word in words_through(LONGEST)])


@cache
def _equal_permitted_pairs() -> tuple[Indices, Indices]:
    elements = np.array([element(words_through(LONGEST)[index]) for index in _permitted()])
    first, second = np.nonzero(np.triu(elements[:, None] == elements, 1))
    return _permitted()[first], _permitted()[second]
