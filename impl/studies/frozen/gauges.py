"""How an operator scales its anchors, and planted operators on which the fit must be exact."""

from dataclasses import dataclass

import numpy as np

from neuralese.impl.linear.anchors import AnchorChart, permutation_matrix
from neuralese.impl.linear.matrices import Array
from neuralese.impl.machines.families import GENERATORS, STATES
from neuralese.impl.machines.machine import Indices


@dataclass(frozen=True)
class Gauge:
    """Least-squares fits of M·b_i to a multiple of b_g(i). Leading axes count operators."""

    scale: Array
    """One multiple for all anchors."""
    scales: Array
    """One for each anchor. A negative one is a sign error."""
    leakage: Array
    """`[..., anchors, d]`: what those leave unexplained."""
    shared_leakage: Array
    """What the one multiple leaves unexplained."""

    @classmethod
    def fit(cls, operators: Array, anchors: Array, tables: Indices) -> "Gauge":
        """`operators[..., d, d]` should move `anchors[n, d]` as `tables[..., n]` say."""
        images, wanted = anchors @ operators.mT, anchors[tables]
        overlap, size = (images * wanted).sum(-1), (wanted * wanted).sum(-1)
        scale, scales = np.asarray(overlap.sum(-1) / size.sum(-1)), overlap / size
        leakage = images - scales[..., None] * wanted
        return cls(scale, scales, leakage, images - scale[..., None, None] * wanted)

    @property
    def prefers_scale_per_state(self) -> Array:
        """Whether that leaves less per degree of freedom. In total it always leaves less."""
        anchors, size = self.leakage.shape[-2:]
        own = (self.leakage**2).sum((-2, -1)) / (anchors * size - anchors)
        return np.asarray(own < (self.shared_leakage**2).sum((-2, -1)) / (anchors * size - 1))


def planted_residuals() -> dict[str, float]:
    """For each planted gauge, the largest error of what the fit recovers."""
    table = GENERATORS["d4"][0]
    columns = np.eye(STATES) + 0.3 * np.cos(np.outer(np.arange(STATES), np.arange(STATES) + 0.5))
    chart, anchors = AnchorChart.of(columns), columns.T
    graded = np.linspace(0.5, 2, STATES)
    wanted, rival = anchors[table], anchors[table[table]]
    aside = rival - wanted * ((rival * wanted).sum(1) / (wanted**2).sum(1))[:, None]
    none = np.zeros_like(aside)
    plants = {
        "global_scale": (np.full(STATES, 1.7), none),
        "state_scale": (graded, none),
        "sign_error": (np.where(np.arange(STATES) == 3, -graded, graded), none),
        "leakage": (graded, 0.1 * aside),
    }
    residuals = {}
    for name, (scales, leakage) in plants.items():
        operator = chart.conjugate(permutation_matrix(table) * scales) + leakage.T @ chart.inverse
        fit = Gauge.fit(operator, anchors, table)
        recovered = fit.scale if name == "global_scale" else fit.scales
        residuals[name] = float(
            max(abs(recovered - scales).max(), abs(fit.leakage - leakage).max())
        )
    return residuals
