"""Simulated studies whose true values are known, for measuring how often a bound holds.

All the studies of a scenario are one table, and a gate grouped by `study` bounds them at once.
"""

import json
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from neuralese.impl.evidence.gates.quantities import evaluate
from neuralese.impl.evidence.gates.references import check_references
from neuralese.impl.evidence.tables import Column
from neuralese.spec.contract import Contract

KINDS = {"b": "boolean", "i": "integer", "f": "number", "O": "text"}


def value_of(quantity, **columns):
    """The quantity's values as floats, on a table of these columns."""
    arrays = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
    kinds = {name: KINDS[array.dtype.kind] for name, array in arrays.items()}
    gate = {"id": "g", "layer": "assay", "says": "?", "check": {"value": quantity, "above": 0}}
    table = {name: Column.of(array.ravel()) for name, array in arrays.items()}
    spec = {"columns": kinds, "rows": next(iter(arrays.values())).size}
    fields = {"study": "s", "title": "t", "tables": {"t": spec}, "gates": [gate]}
    contract = Contract.model_validate_json(json.dumps(fields))
    check_references(contract)
    series = evaluate(contract.gates[0].check.value, contract, {"t": table})
    return np.array([float(value) for value in series.values])


def bound(side, value, units=("item",), confidence="0.95"):
    return {f"{side}_bound": value, "units": units, "confidence": confidence}


def of(reduction, operand="x", *by, **more):
    return {reduction: operand, "by": ["study", *by]} | more


def arms(operation, reduction="mean", **more):
    return {operation: [of(reduction, where={"arm": arm}, **more) for arm in (1, 0)]}


@dataclass
class Scenario:
    value: dict
    truth: float
    items: int
    draw: object
    """From a generator and the shape (studies, items, arms, repeats) to the measured columns."""
    arms: int = 1
    repeats: int = 1

    def coverage(self, studies, seed=0):
        """The shares of studies in which the 95% lower bound, and the upper, hold."""
        shape = (studies, self.items, self.arms, self.repeats)
        names = ("study", "item", "arm", "repeat")
        columns = dict(zip(names, np.indices(shape, sparse=True), strict=True))
        columns |= self.draw(np.random.default_rng(seed), shape)
        low, high = (value_of(bound(side, self.value), **columns) for side in ("lower", "upper"))
        return np.mean(low <= self.truth), np.mean(high >= self.truth)


def coins(*chances):
    return lambda rng, shape: {"x": rng.random(shape) < np.array(chances)[:, None]}


def hard_items(*means, spread=1.5):
    """Each item has a difficulty, which its arms and repeats share."""

    def draw(rng, shape):
        ease = spread * rng.normal(size=(*shape[:2], 1, 1)) + np.array(means)[:, None]
        return {"x": rng.normal(size=shape) < ease}

    return draw


def chance(mean, spread=1.5):
    return stats.norm.cdf(mean / np.hypot(1, spread))


def numbers(law, *shifts):
    return lambda rng, shape: {
        "x": (getattr(rng, law)(size=shape) + np.array(shifts or [0])[:, None]).round(3)
    }


def scored(rng, shape):
    truth = rng.random(shape) < 0.4
    score = (rng.normal(size=shape) + 1.5 * truth).round(3)
    return {"y": truth, "score": score, "x": score > 0.75}


def problems(rng, shape):
    return {"x": rng.random(shape) < rng.beta(0.5, 2, size=(*shape[:2], 1, 1))}


HIT = stats.norm.cdf(0.75)
PRECISION = 0.4 * HIT / (0.4 * HIT + 0.6 * (1 - HIT))
MEAN, LEAD = of("mean"), arms("difference")

SCENARIOS = {
    "Accuracy of 70%, 30 items": Scenario(MEAN, 0.7, 30, coins(0.7)),
    "Accuracy of 97%, 50 items": Scenario(MEAN, 0.97, 50, coins(0.97)),
    "Accuracy, 30 items by 5 repeats": Scenario(MEAN, chance(1), 30, hard_items(1), repeats=5),
    "Accuracy near 1, 30 items by 5 repeats": Scenario(
        MEAN, chance(3), 30, hard_items(3), repeats=5
    ),
    "No lead, 100 paired items": Scenario(LEAD, 0, 100, hard_items(1, 1), arms=2),
    "No lead, 40 paired items by 3 seeds": Scenario(LEAD, 0, 40, hard_items(1, 1), 2, 3),
    "Lead of 2 points near 1, 50 paired items": Scenario(LEAD, 0.02, 50, coins(0.97, 0.99), 2),
    "Mean of 3 normal values": Scenario(MEAN, 0, 3, numbers("normal")),
    "Mean of 30 normal values": Scenario(MEAN, 0, 30, numbers("normal")),
    "Mean of 30 exponential values": Scenario(MEAN, 1, 30, numbers("exponential")),
    "Mean of 100 log-normal values": Scenario(MEAN, np.exp(0.5), 100, numbers("lognormal")),
    "Count of errors at 2%, 100 items": Scenario(
        of("count", "rows", where={"x": True}), 2, 100, coins(0.02)
    ),
    "Ratio of accuracies, 100 paired items": Scenario(
        arms("ratio"), chance(1) / chance(0), 100, hard_items(0, 1), arms=2
    ),
    "Standard deviation of 30 normal values": Scenario(of("std"), 1, 30, numbers("normal")),
    "Standard deviation of 5 normal values": Scenario(of("std"), 1, 5, numbers("normal")),
    "0.9 quantile of 60 exponential values": Scenario(
        of("quantile", q="0.9"), np.log(10), 60, numbers("exponential")
    ),
    "Difference of medians, 40 items": Scenario(
        arms("difference", "quantile", q="0.5"), 1, 40, numbers("normal", 0, 1), arms=2
    ),
    "Worst of 3 equal arms, 50 items": Scenario(
        of("min", of("mean", "x", "arm")), 0.8, 50, coins(0.8, 0.8, 0.8), arms=3
    ),
    "Precision, 100 items": Scenario(of("precision", truth="y"), PRECISION, 100, scored),
    "F1, 100 items": Scenario(of("f1", truth="y"), stats.hmean([PRECISION, HIT]), 100, scored),
    "AUC, 100 items": Scenario(
        of("auc", "score", truth="y"), stats.norm.cdf(1.5 / 2**0.5), 100, scored
    ),
    "pass@3, 40 problems of 6 samples": Scenario(
        of("pass_at_k", k=3, per=["item"]),
        1 - special.beta(0.5, 5) / special.beta(0.5, 2),
        40,
        problems,
        repeats=6,
    ),
}
