import numpy as np
import pytest
import torch
from scipy import stats

from neuralese.impl.studies.g1.lm import diagnosis
from neuralese.impl.studies.g1.lm.workspaces import WIDTH, new_workspace


def probe_scores(signal):
    rng = np.random.default_rng(0)
    states = np.arange(240) % 6
    features = np.column_stack([rng.normal(size=(240, 6)) + signal * np.eye(6)[states], [7] * 240])
    labels = np.vstack([states[:120], rng.permuted(np.tile(states[:120], (127, 1)), axis=1)])
    predicted = diagnosis.ridge_predictions(features[:120], labels, features[120:], 0.1)
    return (predicted == states[120:]).mean(axis=1)


def test_a_probe_finds_a_planted_state_and_nothing_in_noise():
    planted, noise = probe_scores(8), probe_scores(0)
    assert (planted[0], diagnosis.permutation_p(planted)) == (1, 1 / 128)
    assert diagnosis.permutation_p(noise) > 0.05


def test_the_probe_is_ridge_regression():
    rng = np.random.default_rng(1)
    fit, test, labels = rng.normal(size=(40, 5)), rng.normal(size=(50, 5)), rng.integers(6, size=40)
    known, new = ((rows - fit.mean(0)) / fit.std(0) / np.sqrt(5) for rows in (fit, test))
    targets = np.eye(6)[labels]
    weights = np.linalg.solve(known.T @ known + 3 * np.eye(5), known.T @ targets)
    expected = (new @ weights + targets.mean(0)).argmax(1)
    assert diagnosis.ridge_predictions(fit, labels[None], test, 3)[0].tolist() == expected.tolist()


def test_repeating_a_problems_queries_does_not_narrow_its_interval():
    values = np.random.default_rng(2).random(50)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.99)
    found = diagnosis.clustered_interval(np.tile(values[:, None], 3))
    assert found == pytest.approx((values.mean(), *expected))


def test_a_rank_one_writer_leaves_no_residual():
    workspace = new_workspace("paper", 16).requires_grad_(False)
    assert diagnosis.leading_direction(workspace)[1] < 0.3
    workspace.writer.weight.copy_(torch.outer(torch.randn(16), torch.randn(WIDTH)))
    states = torch.randn(2, WIDTH)
    edits = diagnosis.interventions(workspace, states, np.array([1, 0]), states.mean(dim=0))
    assert diagnosis.leading_direction(workspace)[1] == pytest.approx(1)
    assert torch.allclose(edits["rank-one"], edits["native"], atol=1e-4)
    assert edits["residual"].abs().max() < 1e-4
    assert torch.equal(edits["donor"], edits["native"].flip(0))
