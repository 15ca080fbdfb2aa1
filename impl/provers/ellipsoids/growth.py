"""Fitting an ellipsoid and a box to each node, so that it holds the images of its edges."""

import numpy as np
from scipy.linalg.lapack import spotrf, ssyevd

from neuralese.impl.certificates.forms import FormStep
from neuralese.impl.certificates.rounding import require
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.provers.ellipsoids.cover import Cover
from neuralese.impl.runtime.budget import Budget

NUMBERS_AT_ONCE = 2**17
ROOM = 1.015
"""How much larger than its images a set is made, so that small changes end there."""

THICKNESS = 1e-4
TIGHT = 0.998
LOOSE = 0.93
"""A set is made anew once its images have shrunk to this."""

CUT = 0.7
GRID = 2.0**-8
DOUBLINGS = 4


class Growth:
    def __init__(self, cover: Cover, step: FormStep, budget: Budget) -> None:
        self.cover, self.step, self.budget = cover, step, budget
        size = step.graph.dimension
        self.work = 8e-5 + 6e-8 * size**2
        """For one edge."""
        self._block = 1 + NUMBERS_AT_ONCE // size**2 // cover.letters

    def sweep(self) -> bool:
        """Bring each node up to date once, in breadth-first order. Was there anything to do?"""
        cover = self.cover
        due = cover.remake.copy()
        due[cover.targets[cover.edges[cover.stale[cover.edges]]]] = True
        nodes = cover.nodes[due[cover.nodes] & (cover.nodes >= cover.starts)]
        for first in range(0, len(nodes), self._block):
            require(not self.budget.passed, "the budget is spent")
            block = nodes[first : first + self._block].tolist()
            edges = np.concatenate([cover.entering(node) for node in block])
            edges = edges[cover.stale[edges]]
            for part in range(0, len(edges), 4 * self._block * cover.letters):
                self._map(edges[part : part + 4 * self._block * cover.letters])
            moved = set(edges.tolist())
            for node in block:
                entering = cover.entering(node)
                remake = cover.remake[node] or self._misfits(node, entering, moved)
                if remake:
                    self._fit_ellipsoid(node, entering)
                if self._fit_box(node, entering) or remake:
                    cover.stale[cover.leaving(node)] = True
                cover.remake[node] = False
        return len(nodes) > 0

    def _map(self, edges: Indices) -> None:
        """An image with too great an error is cut down, or errors would feed on themselves."""
        cover = self.cover
        self.budget.spend(4e-3 + self.work * len(edges))
        sources, letters = np.divmod(edges, cover.letters)
        sets, columns = cover.sets.rows(sources), cover.columns[cover.targets[edges]]
        sets.axes[:] *= 1 + 1e-4  # more than float32 can lose
        image = self.step(sets.form(), letters)
        cover.faults[edges] = faults = (columns * image.error).sum(1) / cover.tolerances[sources]
        cut = np.where(faults > 1, CUT / np.sqrt(faults), 1)[:, None]
        cover.axes[edges] = image.axes * cut[..., None].astype(np.float32)
        cover.rails[edges], cover.errors[edges] = image.rails * cut[..., None], cut**2 * image.error
        middles = (1 - cut) * (image.low + image.high) / 2
        cover.faces[edges, 0], cover.faces[edges, 1] = (
            -(middles + cut * image.low),
            middles + cut * image.high,
        )
        cover.centres[edges], cover.stale[edges] = image.centre, False

    def _across(self, node: int) -> Floats:
        """The node's metric, blind to its rails."""
        cover = self.cover
        metric, used = cover.metric[node].copy(), cover.railed[node]
        metric[:, cover.sets.slow[node, :used]] -= metric @ cover.sets.rails[node, :, :used]
        return np.asarray(metric)

    def _about(self, node: int, edges: Indices) -> Floats:
        """Each image as the Q of an ellipsoid {x: xᵀQ⁻¹x ≤ 1} about the centre, in the metric.

        The least one gives each part a share in proportion to its length.
        """
        cover, across = self.cover, self._across(node)
        offsets = (cover.centres[edges] - cover.sets.centre[node]).astype(np.float32)
        cover.offsets[edges] = np.linalg.norm(offsets @ cover.metric[node].T, axis=1)
        others = np.concatenate([cover.rails[edges], offsets[..., None]], axis=2)
        axes = across @ cover.axes[edges]
        segments = np.concatenate([across * cover.errors[edges, None], across @ others], axis=2)
        lengths = np.linalg.norm(segments, axis=1)
        lengths[:, len(across) :] += 1e-5 * np.linalg.norm(
            others, axis=1
        )  # room for their rounding
        cover.shares[edges] = shares = (
            np.column_stack([np.linalg.norm(axes, axis=(1, 2)), lengths]) + 1e-9
        )
        stretch = np.sqrt(shares.sum(axis=1, keepdims=True) / shares)[:, None]
        span = np.concatenate([axes * stretch[..., :1], segments * stretch[..., 1:]], axis=2)
        return np.asarray(span @ span.mT)

    def _misfits(self, node: int, edges: Indices, moved: set[int]) -> bool:
        cover = self.cover
        self.budget.spend(self.work / 2)
        axes = cover.metric[node] @ cover.sets.axes[node]
        shapes = self._about(node, edges[[edge in moved for edge in edges.tolist()]])
        if cover.shares[edges].sum(axis=1).max() < LOOSE * cover.largest[node]:
            return True
        return any(spotrf(room.T)[1] for room in TIGHT * axes @ axes.T - shapes)

    def _fit_rails(self, node: int, edges: Indices) -> None:
        """Regress the state on its slow coordinates, as far as the images tell how they act."""
        cover, sets = self.cover, self.cover.sets
        slow, points = sets.slow[node, : cover.railed[node]], cover.centres[edges]
        moves = np.hstack([*cover.rails[edges], (points - points.mean(axis=0)).T])
        products = moves @ moves[slow].T
        widths = len(edges) * (cover.faces[edges].max(axis=0).sum(axis=0)[slow] / 2) ** 2
        unexplained = np.maximum(0.02 * widths, 0.7 * widths - products[slow].diagonal()) + 1e-9
        rails = np.linalg.solve(products[slow] + np.diag(unexplained), products.T).T
        rails[slow] = np.eye(len(slow))
        sets.rails[node, :, : len(slow)] = rails.astype(np.float32)

    def _fit_ellipsoid(self, node: int, edges: Indices) -> None:
        """A + (B − A)₊ holds both A and B."""
        cover = self.cover
        self.budget.spend(self.work * len(edges))
        if cover.railed[node]:
            self._fit_rails(node, edges)
        points, radii = cover.centres[edges], cover.shares[edges, :-1].sum(axis=1)
        weights = _middle((points - points[0]) @ cover.metric[node].T, radii)
        cover.sets.centre[node] = (weights @ points).astype(np.float32)
        shape, *others = self._about(node, edges)
        for other in others:
            values, vectors, _ = ssyevd(other - shape)
            vectors *= np.sqrt(np.maximum(values, 0))
            shape += vectors @ vectors.T
        cover.sizes[node] = np.sqrt(shape.trace())
        shape.flat[:: len(shape) + 1] += THICKNESS * cover.sizes[node] ** 2 + 1e-9
        factor, failed = spotrf(shape, lower=True)
        require(not failed and np.isfinite(cover.sizes[node]), "a set is not finite")
        cover.sets.axes[node] = ROOM * cover.unit[node] @ factor
        cover.columns[node] = np.linalg.norm(self._across(node), axis=0)
        cover.largest[node] = cover.shares[edges].sum(axis=1).max()

    def _fit_box(self, node: int, edges: Indices) -> bool:
        """Faces lie on one grid, so that a unit which holds its value can hand a face on as it is.

        The grid is coarser for a face that is pushed again and again, as a slow unit's is.
        """
        cover, sets = self.cover, self.cover.sets
        needed = cover.faces[edges].max(axis=0) + 1e-9
        faces = np.array([-sets.low[node], sets.high[node]])
        pushed = ~(needed <= faces)
        scale = GRID * 2 ** np.floor(np.log2(np.maximum(1, np.abs(needed))))
        moved = pushed | (needed < faces - 2 ** (DOUBLINGS + 1) * scale) | cover.remake[node]
        if not moved.any():
            return False
        cover.pushes[node] = np.minimum(cover.pushes[node] + pushed, 3 * DOUBLINGS)
        grid = scale * 2 ** (pushed * cover.pushes[node] // 3)
        faces = np.where(moved, np.ceil(needed / grid) * grid, faces)
        sets.low[node], sets.high[node] = -faces[0], faces[1]
        return True


def _middle(places: Floats, radii: Floats) -> Floats:
    """Weights on the centres of some balls, which give the centre of a small ball around all."""
    weights = np.zeros(len(radii))
    weights[first := radii.argmax()] = 1
    radius = radii[first]
    for _ in radii[1:]:
        distances = np.linalg.norm(places - weights @ places, axis=1)
        far = (distances + radii).argmax()
        excess = distances[far] + radii[far] - radius
        if excess <= 0:
            break
        pull = min(1, excess / 2 / (distances[far] + 1e-30))
        weights, radius = (1 - pull) * weights, radius + excess / 2
        weights[far] += pull
    return weights
