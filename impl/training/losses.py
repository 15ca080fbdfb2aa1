"""The extra losses of the paper's branches. Each maps a forward pass to one value per cell.

Those that speak of R and F assume a curriculum of D4. A context is one episode of the batch.
"""

from functools import cache, reduce

import numpy as np
import torch
from numpy.typing import NDArray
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
    letters,
    relation_defects,
    words_through,
)

CONTEXTS = 8
"""For the relation and cross-block losses. Those of Packet Closure use one."""

SAMPLED_WORDS = 4
LEAST_EIGENVALUE = 0.02
"""Of the embeddings' Gram matrix, over the mean. Below this the Gram loss adds a barrier."""

RETURN_PATHS = ("RF", "FR", "RFRR", "FRRR", "RFRRFFRR", "FRRRFFRR")
"""No prefix of these is withheld. The author's six paths are not given, so these are ours."""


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
    """Cross-entropy of the first example's start, after four of the permitted words."""
    drawn = [rng.choice(_permitted(), SAMPLED_WORDS, replace=False) for rng in forward.rngs]
    states = _of_words(forward, np.stack(drawn)) @ forward.states[0][:, None, :, :1]
    logits = forward.stack.logits(forward.stack.settle(states.squeeze(-1).mT))
    tables, words = forward.batch.tables[:, :, 0].cpu().numpy(), words_through(LONGEST)
    starts = forward.batch.starts[:, 0].tolist()
    targets = [
        [action(context, words[index])[start] for index in indices]
        for context, start, indices in zip(tables, starts, drawn, strict=True)
    ]
    return cross_entropy(logits, torch.tensor(np.array(targets), device=logits.device))


def gram(forward: Forward) -> Tensor:
    """The variance of log λ, plus a barrier, for the Gram matrix's eigenvalues over their mean."""
    anchors = forward.stack.anchors()
    values = torch.linalg.eigvalsh(anchors.mT @ anchors)
    values = (values / values.mean(1, keepdim=True)).clamp(min=torch.finfo(values.dtype).eps)
    barrier = (1 - values / LEAST_EIGENVALUE).relu().square()
    variance: Tensor = values.log().var(1, correction=0)
    return variance + _mean(barrier)


def agreement(forward: Forward) -> Tensor:
    """1 − cosine between the states to which two permitted words of equal action lead.

    Pairs are grouped by the length of their longer word, and every group has the same weight.
    """
    states = forward.context_matrices(1)[:, 0] @ forward.stack.anchors().unsqueeze(1)
    rays = normalize(states, dim=2)
    first, second, weights = _equal_permitted_pairs()
    cosines = (rays[:, first] * rays[:, second]).sum(2).mean(2)
    return (1 - cosines) @ torch.tensor(weights).to(cosines)


def returning(forward: Forward) -> Tensor:
    """‖P·M_last·Q·M_middle·Q·M_first·P‖² / d along one of `RETURN_PATHS`.

    P projects on the embeddings' span, Q = I − P, and each letter's matrix has the norm √d.
    """
    generators = forward.context_matrices(1)[:, 0, 1:3]
    dimension = generators.shape[-1]
    generators = generators * dimension**0.5 / torch.linalg.matrix_norm(generators, keepdim=True)
    spans, energies = torch.linalg.qr(forward.stack.anchors()).Q, []
    for pair, span, rng in zip(generators, spans, forward.rngs, strict=True):
        first, *middle, last = pair[letters(rng.choice(RETURN_PATHS)).tolist()]
        outside = torch.eye(dimension).to(span) - span @ span.T
        left = reduce(lambda state, matrix: matrix @ state, middle, outside @ first @ span)
        energies.append((span.T @ last @ outside @ left).square().sum())
    return torch.stack(energies) / dimension


def simplex(forward: Forward) -> Tensor:
    """The projected embeddings are the corners of a regular simplex, as centred one-hots are."""
    corners = forward.stack.projection() @ forward.stack.anchors()
    n = corners.shape[2]
    regular = torch.eye(n).to(corners) - 1 / n
    return (corners.mT @ corners - regular).square().sum((1, 2)) / (n - 1)


def readout_leakage(forward: Forward) -> Tensor:
    """The share of the centred decoder's energy that lies in the projection's kernel.

    The whole energy has no gradient, or the decoder could lower the share by growing.
    """
    decoder, projection = forward.stack.decoder(), forward.stack.projection()
    centred = decoder - decoder.mean(1, keepdim=True)
    unseen = centred - centred @ projection.mT @ projection
    return _mean(unseen.square()) / _mean(centred.square()).detach()


def cross_blocks(forward: Forward) -> Tensor:
    """The energy of both blocks between the quotient and its kernel, over twice the rank."""
    generators = forward.context_matrices(CONTEXTS)[:, :, 1:3]
    projection = forward.stack.projection()[:, None, None]
    visible = projection.mT @ projection
    commutator = visible @ generators - generators @ visible
    return _mean(commutator.square().sum((-2, -1))) / (2 * projection.shape[-2])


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
def _equal_permitted_pairs() -> tuple[Indices, Indices, NDArray[np.float64]]:
    """Each pair's two positions, the longer word second, and its weight."""
    words = [words_through(LONGEST)[index] for index in _permitted()]
    elements = np.array([element(word) for word in words])
    first, second = np.nonzero(np.triu(elements[:, None] == elements, 1))
    lengths = [len(words[index]) for index in second]
    _, group, sizes = np.unique(lengths, return_inverse=True, return_counts=True)
    return _permitted()[first], _permitted()[second], 1 / (len(sizes) * sizes[group])
