"""An analyst's tools: ridge probes, edits of an injection, and intervals clustered by problem."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.special import stdtrit
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.task import STATES, Problems
from neuralese.impl.studies.g1.lm.workspaces import Workspace

Floats = NDArray[np.float64]

LEVEL = 0.99


def ridge_predictions(fit: Floats, labels: Indices, test: Floats, penalty: float) -> Indices:
    """The class of each test row, for each row of `labels[labellings, fit rows]`.

    Features are standardised on the fit rows and scaled to a mean squared norm of 1, so one
    penalty suits every width. One factorisation serves all the labellings.
    """
    centre, spread = fit.mean(axis=0), fit.std(axis=0)
    scale = np.where(spread > 0, spread, np.inf) * np.sqrt(fit.shape[1])
    fit, test = (fit - centre) / scale, (test - centre) / scale
    gram = fit @ fit.T + penalty * np.eye(len(fit))
    smoother = solve(gram, fit @ test.T, assume_a="pos").T
    targets = np.eye(STATES)[labels]
    priors = targets.mean(axis=1, keepdims=True)
    return np.asarray((smoother @ (targets - priors) + priors).argmax(axis=2))


def permutation_p(scores: Floats) -> float:
    """The share of labellings that score as well as the first, which is the true one."""
    return float((scores >= scores[0]).mean())


def metadata(problems: Problems) -> Floats:
    """Start and depth together, one-hot: what can be known without reading the rule."""
    cells = (problems.word.shape[1] + 1) * STATES
    return np.eye(cells).take(problems.depth * STATES + problems.start, axis=0)


def clustered_interval(values: Floats) -> tuple[float, float, float]:
    """The mean of `values[problems, ...]` and its 99% t interval, with a problem as the unit."""
    means = values.reshape(len(values), -1).mean(axis=1)
    error = means.std(ddof=1) / np.sqrt(len(means))
    reach = stdtrit(len(means) - 1, (1 + LEVEL) / 2) * error
    return float(means.mean()), float(means.mean() - reach), float(means.mean() + reach)


def leading_direction(workspace: Workspace) -> tuple[Tensor, float]:
    """The output projection's first singular direction, and its share of the squared norm."""
    directions, sizes, _ = torch.linalg.svd(workspace.writer.weight, full_matrices=False)
    return directions[:, 0], float(sizes[0] ** 2 / (sizes**2).sum())


def interventions(
    workspace: Workspace, states: Tensor, donors: Indices, mean_state: Tensor
) -> dict[str, Tensor]:
    """Each problem's injection, as it is and under each edit."""
    native = workspace.injection(states)
    direction, _ = leading_direction(workspace)
    rank_one = torch.outer(native @ direction, direction)
    return {
        "native": native,
        "donor": native[donors],
        "mean": workspace.injection(mean_state).expand_as(native),
        "zero": torch.zeros_like(native),
        "rank-one": rank_one,
        "residual": native - rank_one,
    }
