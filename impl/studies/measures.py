"""Rows of observations that several trained studies take, each from a shared audit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.audits.patches import operator_patches, state_patches
from neuralese.impl.audits.transports import Pairs, transports
from neuralese.impl.machines.families import STATES
from neuralese.impl.studies.panels import Panel, control_rng
from neuralese.impl.studies.study import Bank, Row
from neuralese.impl.training.factored import FactoredModel


def share(flags: Tensor) -> float:
    return int(flags.sum()) / flags.numel()


def quantile(values: Tensor, level: float) -> float:
    """NaN if any value is, so that no gate passes on what is left."""
    return float(values.double().quantile(level))


def depth_rows(
    family: FactoredModel, bank: Bank, panels: Iterable[str], depths: Sequence[int]
) -> list[Row]:
    """Accuracy after each prefix of a panel's words. A non-finite state counts as wrong."""
    rows = []
    for name in panels:
        panel = Panel.of(bank, name)
        for depth, now in zip(depths, panel.begin(family).along(panel.words, depths), strict=True):
            finite = share(now.vectors.isfinite().all(1))
            rows.append(
                {"family": name, "depth": depth, "accuracy": now.accuracy(), "finite": finite}
            )
    return rows


def other_starts(panel: Panel, count: int, rng: np.random.Generator) -> Iterator[Panel]:
    """The same rows from other starts, no two alike."""
    shifts = rng.permuted(np.tile(np.arange(1, STATES), (len(panel), 1)), axis=1)
    for shift in shifts.T[:count]:
        yield replace(panel, starts=(panel.starts + shift) % STATES)


def patch_rows(family: FactoredModel, bank: Bank) -> list[Row]:
    """Patches half-way through the `patches` panel, scored against the counterfactual answer.

    A state comes from another start, and an operator is the episode's other generator.
    """
    panel, rng = Panel.of(bank, "patches"), control_rng(bank)
    first, rest = np.hsplit(panel.words, 2)
    before, last = panel.begin(family).after(first[:, :-1]), first[:, -1]
    donor, wrong = (other.begin(family).after(first) for other in other_starts(panel, 2, rng))
    foreign = np.roll(before.spelled(1 - last[:, None])[:, 0], 1)
    arms = {
        "state": state_patches(before.after(last[:, None]), donor, rng, wrong=wrong),
        "operator": operator_patches(before, last, 1 - last, rng, foreign=foreign),
    }
    return [
        {"condition": f"{target}_{name}", "accuracy": patched.after(rest).accuracy()}
        for target, conditions in arms.items()
        for name, patched in conditions.items()
    ]


def transport_rows(
    source: FactoredModel, target: FactoredModel, bank: Bank, test: Panel
) -> list[Row]:
    """Fit on the `fitting` panel, carry states over half-way through `test`, and finish there."""
    fitting = Panel.of(bank, "fitting")
    pairs = Pairs.along(fitting.begin(source), fitting.begin(target), fitting.words)
    first, rest = np.hsplit(test.words, 2)
    ours, theirs = (test.begin(family).after(first) for family in (source, target))
    arms = transports(ours, theirs, pairs, control_rng(bank), embeddings=target.anchors)
    return [{"method": name, "accuracy": arm.after(rest).accuracy()} for name, arm in arms.items()]


def generator_matrices(family: FactoredModel, panel: Panel) -> Tensor:
    """Each row's two operators in float64, as `[rows, 2, d, d]`."""
    return family.operators(panel.generators).double()


def orthogonality_defects(matrices: Tensor) -> Tensor:
    """‖MᵀM − I‖ over ‖I‖, in the Frobenius norm."""
    identity = torch.eye(matrices.shape[-1]).to(matrices)
    return (matrices.mT @ matrices - identity).square().sum(-1).mean(-1).sqrt()
