"""Carrying states from one model into another, and the baselines that the carrying must beat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.audits.geometry import norms, random_isometry, unit
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.machines.machine import Indices
from neuralese.spec.errors import InputError

RIDGE = 1e-5
RANDOM_MAPS = 16
"""How many random maps the rows of the random control are spread over."""


@dataclass(frozen=True)
class Pairs:
    """The two models' states after the same words, and the class that the task gives there."""

    source: Tensor
    target: Tensor
    labels: Indices

    @classmethod
    def along(cls, source: Rollout, target: Rollout, words: Indices) -> "Pairs":
        """The finite states after each nonempty prefix of `words[rows, length]`."""
        depths = range(1, words.shape[1] + 1)
        ours, theirs = (list(side.along(words, depths)) for side in (source, target))
        x, y = (torch.cat([r.vectors for r in side]).cpu().double() for side in (ours, theirs))
        finite = x.isfinite().all(1) & y.isfinite().all(1)
        if not finite.any():
            raise InputError("no pair of states is finite, so no transport can be fitted")
        labels = np.concatenate([rollout.targets for rollout in ours])
        return cls(x[finite], y[finite], labels[finite.numpy()])


def transports(
    source: Rollout,
    target: Rollout,
    pairs: Pairs,
    rng: np.random.Generator,
    *,
    embeddings: Tensor | None = None,
    ridge: float = RIDGE,
    shuffles: int = 1,
) -> dict[str, Rollout]:
    """The target model's rows, with states made from the source model's rows in several ways.

    `transport` is the affine ridge map fitted on `pairs`, and `shuffled` the same fit on pairs in
    random order, with the rows spread over `shuffles` orders. `random` is an orthogonal map, scaled
    to the transported norm. `label` decodes the source and re-embeds the class as the target's most
    typical fitted state of it; `label_embedding` re-embeds it as a row of `embeddings[classes,
    dimension]`, if given. `native` is the target's own state. Continue an arm and take its
    accuracy.
    """
    vectors = source.vectors.cpu().double()
    fit = _ridge_fit(pairs.source, ridge)
    carried = fit(pairs.target, vectors)
    shuffled = torch.empty_like(carried)
    for first in range(shuffles):
        order = torch.from_numpy(rng.permutation(len(pairs.labels)))
        shuffled[first::shuffles] = fit(pairs.target[order], vectors[first::shuffles])
    logits = source.logits().cpu()
    states = {
        "transport": carried,
        "shuffled": shuffled,
        "random": unit(_randomly_mapped(vectors, carried.shape[1], rng)) * norms(carried),
        "label": _typical_states(pairs, logits.argmax(1)),
    }
    if embeddings is not None:
        states["label_embedding"] = embeddings.detach().cpu()[logits.argmax(1)]
    like = target.vectors
    return {"native": target} | {name: target.holding(z.to(like)) for name, z in states.items()}


def _ridge_fit(inputs: Tensor, ridge: float) -> Callable[[Tensor, Tensor], Tensor]:
    """Ridge regression with a free offset, as a function of the outputs and of rows to map.

    It is solved by SVD, so that collinear states do no harm.
    """
    centre = inputs.mean(0)
    u, values, vh = torch.linalg.svd(inputs - centre, full_matrices=False)

    def predict(outputs: Tensor, queries: Tensor) -> Tensor:
        offset = outputs.mean(0)
        weights: Tensor = (vh.T * (values / (values**2 + ridge))) @ (u.T @ (outputs - offset))
        return (queries - centre) @ weights + offset

    return predict


def _randomly_mapped(vectors: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    maps = RANDOM_MAPS if size <= 256 else 1
    mapped = vectors.new_empty(len(vectors), size)
    for first in range(maps):
        mapped[first::maps] = vectors[first::maps] @ random_isometry(vectors.shape[1], size, rng)
    return mapped


def _typical_states(pairs: Pairs, labels: Tensor) -> Tensor:
    """For each label, its fitted target state nearest their mean; the overall one if unseen.

    A mean itself may be no state at all, since one class can hold several task states.
    """
    chosen = pairs.target.new_empty(len(labels), pairs.target.shape[1])
    for label in set(labels.tolist()):
        own = torch.from_numpy(pairs.labels == label)
        states = pairs.target[own] if own.any() else pairs.target
        chosen[labels == label] = states[norms(states - states.mean(0)).argmin()]
    return chosen
