"""Guessing frames in which a linear model's steps are close to rotations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.rounding import Reals
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine

EDGES = 2048
SETTLING = 8
"""Letters after which a start's transient has died and drift has not yet built up."""

AVERAGING = 24
BALANCING = 200
THICKNESSES = (2.0, 10.0, 0.3)
"""Widths tried for the directions that the model forgets, relative to those that it keeps."""


class Edges(NamedTuple):
    """Transitions between reachable task states, by their place in `states`."""

    states: Indices
    sources: Indices
    targets: Indices
    matrices: Reals

    def mean(self, ends: Indices, values: Reals, otherwise: Reals) -> Reals:
        """The mean of the edges' values at each state, or `otherwise` where no edge ends."""
        total = np.zeros_like(otherwise)
        np.add.at(total, ends, values)
        counts = np.bincount(ends, minlength=len(total)).reshape(-1, *[1] * (total.ndim - 1))
        return np.where(counts > 0, total / np.maximum(counts, 1), otherwise)


def candidate_frames(operators: Operators, machine: Machine) -> Iterator[tuple[Indices, Reals]]:
    """The task states that a word can end in, and several choices of one basis for each."""
    edges, axes = _reachable(operators, machine)
    for _ in range(SETTLING):
        images = _unit(_images(edges, axes))
        axes = _unit(axes + 3 * edges.mean(edges.targets, images, axes))
    steps = edges.matrices / np.linalg.norm(_images(edges, axes), axis=1)[:, None, None]
    identity = np.eye(axes.shape[1])
    seen = _averaged(edges, steps.mT, identity, backward=True)
    forgotten = 0.02 * np.linalg.inv(seen + 0.02 * identity)
    entered = np.unique(edges.targets)
    for seed in (axes.T @ axes, identity):
        kept = _averaged(edges, steps, seed + 1e-6 * identity, backward=False)
        for thickness in THICKNESSES if forgotten.max() > 0.05 else [0.0]:
            shapes = kept + thickness * forgotten @ forgotten
            if np.isfinite(shapes).all():
                yield edges.states[entered], _balanced(edges, _bases(axes, shapes))[entered]


def _reachable(operators: Operators, machine: Machine) -> tuple[Edges, Reals]:
    """A sample of edges that enters every state it can, and a first latent state for each."""
    latents = np.zeros((machine.states, operators.model.dimension))
    latents[machine.starts] = _unit(operators.model.initial.astype(float))
    frontier, reached = np.unique(machine.starts), np.zeros(machine.states, dtype=bool)
    while len(frontier):
        reached[frontier] = True
        targets, first = np.unique(machine.transitions[:, frontier], return_index=True)
        new = (targets != UNDEFINED) & ~reached[targets]
        letters, rows = np.divmod(first[new], len(frontier))
        images = operators.matrices[letters] @ latents[frontier[rows], :, None]
        frontier = targets[new]
        latents[frontier] = _unit(images[..., 0])
    known = np.flatnonzero(reached)
    letters, sources = np.nonzero(machine.transitions[:, known] != UNDEFINED)
    targets = np.searchsorted(known, machine.transitions[letters, known[sources]])
    sample = np.random.default_rng(0).permutation(len(targets))[:EDGES]
    sample = np.union1d(sample, np.unique(targets, return_index=True)[1])
    matrices = operators.matrices[letters[sample]].astype(float)
    return Edges(known, sources[sample], targets[sample], matrices), latents[known]


def _images(edges: Edges, axes: Reals) -> Reals:
    return np.asarray(np.einsum("eij,ej->ei", edges.matrices, axes[edges.sources]))


def _unit(vectors: Reals) -> Reals:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _averaged(edges: Edges, steps: Reals, seed: Reals, *, backward: bool) -> Reals:
    """One quadratic form per state, carried along the edges until they nearly preserve it."""
    tails, heads = (edges.targets, edges.sources) if backward else (edges.sources, edges.targets)
    forms = np.tile(seed, (len(edges.states), 1, 1))
    for _ in range(AVERAGING):
        forms = forms + 3 * edges.mean(heads, steps @ forms[tails] @ steps.mT, forms)
        forms *= len(seed) / np.trace(forms, axis1=1, axis2=2).mean()
    return forms


def _bases(axes: Reals, shapes: Reals) -> Reals:
    """Rows that are orthonormal in the metric of each shape, the first along the axis."""
    roots = np.linalg.cholesky(shapes)
    whitened = np.linalg.solve(roots, axes[..., None])
    turns = np.linalg.qr(whitened, mode="complete").Q
    turns *= np.sign(turns[:, :, :1].mT @ whitened)
    return np.asarray((roots @ turns).mT)


def _balanced(edges: Edges, bases: Reals) -> Reals:
    """Scale each frame so that letters stretch all axes alike, which keeps x₀'s range narrow."""
    lengths = np.linalg.norm(bases[:, 0], axis=1)
    gains = np.log(np.linalg.norm(_images(edges, bases[:, 0]), axis=1) / lengths[edges.targets])
    gains, logs = gains - gains.mean(), np.zeros(len(bases))
    for _ in range(BALANCING):
        logs = (logs + 3 * edges.mean(edges.targets, logs[edges.sources] + gains, logs)) / 4
    return np.asarray(bases * np.exp(logs - logs.mean())[:, None, None])
