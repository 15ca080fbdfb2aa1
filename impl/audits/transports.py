"""Carrying states from one model into another, and the baselines that the carrying must beat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from neuralese.impl.audits.geometry import Doubles, norms, random_isometry, unit
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.graphs.model import Floats
from neuralese.impl.linear.matrices import converging
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import Array
from neuralese.impl.models.libraries import on_host
from neuralese.spec.errors import InputError

RIDGE = 1e-5
RANDOM_MAPS = 16
"""How many random maps the rows of the random control are spread over."""
BLOCK_NUMBERS = 2**21


@dataclass(frozen=True)
class Pairs:
    """The two models' states after the same words, and the class that the task gives there."""

    source: Floats
    target: Floats
    labels: Indices

    @classmethod
    def along(cls, source: Rollout, target: Rollout, words: Indices) -> "Pairs":
        """The finite states after each nonempty prefix of `words[rows, length]`."""
        depths = range(1, words.shape[1] + 1)
        x, y, labels = [], [], []
        sides = source.along(words, depths), target.along(words, depths)
        for ours, theirs in zip(*sides, strict=True):
            here, there = on_host(ours.vectors), on_host(theirs.vectors)
            finite = np.isfinite(here).all(1) & np.isfinite(there).all(1)
            x.append(here[finite])
            y.append(there[finite])
            labels.append(ours.targets[finite])
        if not any(map(len, labels)):
            raise InputError("no pair of states is finite, so no transport can be fitted")
        return cls(np.concatenate(x), np.concatenate(y), np.concatenate(labels))


def transports(
    source: Rollout,
    target: Rollout,
    pairs: Pairs,
    rng: np.random.Generator,
    *,
    embeddings: Array | None = None,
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
    vectors = on_host(source.vectors)
    orders = [rng.permutation(len(pairs.labels)) for _ in range(shuffles)]
    with np.errstate(all="ignore"):
        carried, shuffled = _fitted(pairs, vectors, orders, ridge)
        rays = unit(_randomly_mapped(vectors, carried.shape[1], rng))
        arms = {"native": target, "transport": target.holding(carried)}
        arms["shuffled"] = target.holding(shuffled)
        arms["random"] = target.holding(rays * norms(carried))
    labels = source.decided()
    arms["label"] = target.holding(_typical_states(pairs, labels))
    if embeddings is not None:
        arms["label_embedding"] = target.holding(on_host(embeddings)[labels])
    return arms


def _fitted(
    pairs: Pairs, queries: Floats, orders: list[Indices], ridge: float
) -> tuple[Doubles, Doubles]:
    """The queries under the fit, and under the fits to the targets in each order in turn."""
    weigh = _ridge_weights(pairs.source, ridge)
    offset = pairs.target.mean(0, dtype=np.float64)
    outputs = pairs.target - offset
    carried, shuffled = np.empty((2, len(queries), len(offset)))
    stride = len(orders) * max(1, BLOCK_NUMBERS // len(outputs))
    for turn, order in enumerate(orders):
        undone = np.argsort(order)
        for first in range(turn, len(queries), stride):
            rows = slice(first, first + stride, len(orders))
            weights = weigh(queries[rows])
            carried[rows] = weights @ outputs + offset
            shuffled[rows] = weights[:, undone] @ outputs + offset
    return carried, shuffled


@converging()
def _ridge_weights(inputs: Floats, ridge: float) -> Callable[[Floats], Doubles]:
    """Ridge regression with a free offset: for each query, the weight of each pair's output.

    It is solved among the pairs or among the coordinates, whichever are fewer. The ridge is kept
    above the rounding of that matrix, so that collinear states do no harm.
    """
    centre = inputs.mean(0, dtype=np.float64)
    x = inputs - centre
    scale = float(np.abs(x).max()) or 1.0
    x /= scale
    wide = len(x) < x.shape[1]
    gram = x @ x.T if wide else x.T @ x
    gram[np.diag_indices(len(gram))] += max(ridge / scale / scale, 1e-13 * gram.trace())
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)

    def weigh(queries: Floats) -> Doubles:
        columns = ((queries - centre) / scale).T
        solved = cho_solve(factor, x @ columns if wide else columns, check_finite=False)
        return np.asarray(solved.T if wide else solved.T @ x.T)

    return weigh


def _randomly_mapped(vectors: Floats, size: int, rng: np.random.Generator) -> Doubles:
    maps = RANDOM_MAPS if size <= 256 else 1
    mapped = np.empty((len(vectors), size))
    for first in range(maps):
        mapped[first::maps] = vectors[first::maps] @ random_isometry(vectors.shape[1], size, rng)
    return mapped


def _typical_states(pairs: Pairs, labels: Indices) -> Floats:
    """For each label, its fitted target state nearest their mean; the overall one if unseen.

    A mean itself may be no state at all, since one class can hold several task states.
    """

    def typical(states: Floats) -> Floats:
        return np.asarray(states[norms(states - states.mean(0, dtype=np.float64)).argmin()])

    seen = np.isin(labels, pairs.labels)
    chosen = np.empty((len(labels), pairs.target.shape[1]), pairs.target.dtype)
    if not seen.all():
        chosen[~seen] = typical(pairs.target)
    for label in np.unique(labels[seen]):
        chosen[labels == label] = typical(pairs.target[pairs.labels == label])
    return chosen
