"""The state of a search: nodes with their sets, and edges with the images of their sources.

Edge `node * letters + letter` leads to `targets[edge]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from neuralese.impl.certificates.ellipsoids import Sets
from neuralese.impl.certificates.rounding import require
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.provers.ellipsoids.metrics import Metrics
from neuralese.impl.provers.ellipsoids.nets import Net

TOLERANCE = 0.15


class Cover:
    def __init__(self, net: Net, metrics: Metrics, machine: Machine, most: int) -> None:
        letters, self.starts = machine.letters, len(machine.starts)
        self.count, size = len(net.points), net.points.shape[1]
        self.letters, self.most, edges = letters, most, most * letters
        self.railed = self._padded(metrics.slow.sum(axis=1))
        """How many of its rails each node uses. The rest are zero."""
        rails = int(self.railed.max())
        slow = np.argsort(~metrics.slow, axis=1, kind="stable")[:, :rails]
        points = Sets.points(net.points, rails)
        self.sets = Sets._make(
            map(self._padded, points._replace(axes=points.axes.astype("f4"), slow=slow))
        )
        self.metric, self.unit = self._padded(metrics.factors), self._padded(metrics.inverses)
        self.states, self.kinds = self._padded(net.states), self._padded(net.kinds)
        self.sizes, self.largest = np.zeros(most), np.zeros(most)
        """Of each ellipsoid, and of the largest image that it was made from, in its metric."""
        self.columns = self._padded(np.linalg.norm(metrics.factors, axis=1))
        """What an error in each coordinate weighs."""
        self.tolerances = np.full(most, TOLERANCE)
        """The error that a node's edges may make before they are cut down and called faulty."""
        self.pushes = np.zeros((most, 2, size), np.int8)
        self.remake = np.ones(most, dtype=bool)
        """Nodes whose edges have changed."""

        self.targets = np.full(edges, UNDEFINED)
        self.targets[net.sources * letters + net.letters] = net.targets
        self.stale = np.ones(edges, dtype=bool)
        """Edges whose image is out of date."""
        self.centres = np.zeros((edges, size))
        self.faces = np.zeros((edges, 2, size))
        self.axes = np.zeros((edges, size, size), np.float32)
        self.rails = np.zeros((edges, size, rails), np.float32)
        self.errors = np.zeros((edges, size), np.float32)
        self.shares = np.zeros((edges, size + rails + 2), np.float32)
        self.offsets = np.zeros(edges)
        """From the target's centre, slow coordinates included."""
        self.faults = np.zeros(edges)
        """Each edge's error, relative to its tolerance."""
        self.survey()

    def survey(self) -> None:
        """List the nodes that can be reached, breadth first, and the edges that enter each."""
        edges = np.flatnonzero(self.targets[: self.count * self.letters] != UNDEFINED)
        tails = np.append(edges // self.letters, np.full(self.starts, self.count))
        heads = np.append(self.targets[edges], np.arange(self.starts))
        links = csr_array((np.ones(len(tails)), (tails, heads)), (self.count + 1,) * 2)
        self.nodes = breadth_first_order(links, self.count, return_predecessors=False)[1:]
        lost = ~np.isin(edges // self.letters, self.nodes)
        self.remake[self.targets[edges[lost]]] = True
        self.targets[edges[lost]] = UNDEFINED
        self.edges = edges[~lost][np.argsort(self.targets[edges[~lost]], kind="stable")]
        self._firsts = np.searchsorted(self.targets[self.edges], np.arange(self.count + 1))

    def entering(self, node: int) -> Indices:
        return self.edges[self._firsts[node] : self._firsts[node + 1]]

    def leaving(self, node: int) -> slice:
        return slice(node * self.letters, (node + 1) * self.letters)

    def copy(self, node: int) -> int:
        """A new node like this one, which no edge enters yet."""
        new, self.count = self.count, self.count + 1
        require(new < self.most, "there are too many sets")
        own = (self.metric, self.unit, self.states, self.sizes, self.tolerances, self.pushes)
        for field in (*self.sets, *own, self.kinds, self.railed, self.largest, self.columns):
            field[new] = field[node]
        self.targets[self.leaving(new)] = self.targets[self.leaving(node)]
        images = (self.centres, self.faces, self.axes, self.rails, self.errors, self.shares)
        for field in (*images, self.offsets):
            field[self.leaving(new)] = field[self.leaving(node)]
        return new

    def _padded(self, values: NDArray[Any]) -> NDArray[Any]:
        """Memory that is never written costs nothing."""
        field = np.zeros((self.most, *values.shape[1:]), values.dtype)
        field[: len(values)] = values
        return field
