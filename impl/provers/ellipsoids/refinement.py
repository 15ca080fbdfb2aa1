"""Changing the edges of a cover, so that the images that share a node lie closer together."""

import numpy as np
from scipy.spatial import KDTree

from neuralese.impl.graphs.model import Floats
from neuralese.impl.provers.ellipsoids.cover import Cover
from neuralese.impl.provers.ellipsoids.nets import APART, keyed

BLAMED = 0.6
"""The share of the blame that the nodes which are split must bear."""

ALONG_RAILS = 0.5
MOST_SPLIT = 0.3
PATIENCE = 1.1
"""A fault that splitting does not mend may be harmless, so its tolerance grows by this much."""

CANDIDATES = 3
COMPONENTS = 12
NEARER = 0.6


def split(cover: Cover, faults: Floats) -> int:
    """Halve the nodes most to blame for these faults, one for each node. Returns their number."""
    blame = _blame(cover, faults)
    order = np.argsort(-blame, kind="stable")
    count = np.searchsorted(np.cumsum(blame[order]), BLAMED * blame.sum()) + 1
    count, before = max(count, np.count_nonzero(faults >= 1) // 2), cover.count
    for node in order[: min(count, 1 + int(MOST_SPLIT * len(cover.nodes)))].tolist():
        if len(edges := cover.entering(node)) > 1:
            places = (cover.centres[edges] - cover.sets.centre[node]) @ cover.metric[node].T
            near = np.linalg.norm(places - places[cover.offsets[edges].argmax()], axis=1)
            apart = near < np.linalg.norm(places - places[near.argmax()], axis=1)
            if apart.any():
                cover.targets[edges[apart]], cover.remake[node] = cover.copy(node), True
    cover.survey()
    return cover.count - before


def _blame(cover: Cover, faults: Floats) -> Floats:
    """How much of the faults is owed to the offsets that each node took in."""
    sources, targets = cover.edges // cover.letters, cover.targets[cover.edges]
    shares, sizes = cover.shares[cover.edges].astype(float), cover.sizes + 1e-6
    totals, largest = shares.sum(axis=1), np.zeros(cover.most)
    np.maximum.at(largest, targets, totals)
    parts = (totals / largest[targets]) ** 8
    parts /= np.bincount(targets, parts)[targets]
    passed = parts * np.minimum(1, (2 * shares[:, :-1].sum(axis=1) - shares[:, 0]) / sizes[sources])
    weights = own = faults / sizes
    for _ in range(25):
        weights = own + np.bincount(sources, passed * weights[targets], cover.most)
    spread = np.zeros(cover.most)
    offsets = np.maximum(shares[:, -1], ALONG_RAILS * cover.offsets[cover.edges])
    np.maximum.at(spread, targets, offsets * (totals / largest[targets]) ** 2)
    return np.asarray(weights * spread)[: cover.count]


def reroute(cover: Cover) -> None:
    """Send each edge to another node of its task state, if that one's centre is much nearer."""
    nodes = cover.nodes[cover.nodes >= cover.starts]
    edges = cover.edges[cover.offsets[cover.edges] > 0.01]
    if not len(edges) or len(nodes) < CANDIDATES:
        return
    sample = cover.metric[nodes[:: 1 + len(nodes) // 64]].astype(float)
    values, vectors = np.linalg.eigh((sample.mT @ sample).mean(axis=0))
    axes = (vectors * np.sqrt(np.abs(values)))[:, -COMPONENTS:]
    places = np.arcsinh(cover.sets.centre[nodes]) @ axes
    tree, olds = (
        KDTree(keyed(places, cover.states[nodes], cover.kinds[nodes])),
        cover.targets[edges],
    )
    asked = keyed(np.arcsinh(cover.centres[edges]) @ axes, cover.states[olds], cover.kinds[olds])
    apart, near = tree.query(asked, CANDIDATES)
    near = np.where(apart < APART / 2, nodes[near], olds[:, None])
    for edge, old, others in zip(edges.tolist(), olds.tolist(), near, strict=True):
        offsets = (cover.centres[edge] - cover.sets.centre[others]).astype(np.float32)
        distances = np.linalg.norm(cover.metric[others] @ offsets[..., None], axis=(1, 2))
        if distances.min() < NEARER * cover.offsets[edge]:
            new = others[distances.argmin()]
            cover.targets[edge], cover.remake[[old, new]] = new, True
    cover.survey()
