"""A few real steps, and the recorded workspaces, on the model that the studies name."""

import numpy as np
import pytest

from neuralese.impl.studies.g1.lm.task import UNSEEN_DEPTHS, VALIDATION_POOL, draw_problems
from neuralese.impl.studies.g1.lm.trained import TrainedWorkspace
from neuralese.impl.studies.g1.lm.training import train
from neuralese.impl.studies.g1.shared import Exam
from neuralese.impl.studies.sources import PACKAGE, find_inputs
from tests.impl.studies.g1.lm.tiny import small_plan

pytestmark = pytest.mark.download


@pytest.mark.parametrize("kind", ["paper", "counting"])
def test_real_steps_move_the_workspace_alone(kind):
    log = train(small_plan("distilbert/distilgpt2", kind, guided=kind != "paper"), 1).log
    assert log.digest_before == log.digest_after
    assert np.isfinite([log.worst_loss, log.gradient, log.change]).all()
    assert min(log.gradient, log.change) > 0


def test_the_recorded_workspace_solves_new_problems_through_its_feedback():
    stored = find_inputs({"g1-workspace": ("workspace.*",)}, PACKAGE / "ledger")
    checkpoint = TrainedWorkspace.from_bytes(stored[min(stored)])
    backbone = checkpoint.backbone()
    workspace = checkpoint.workspace(backbone)
    problems = draw_problems(30, UNSEEN_DEPTHS, VALIDATION_POOL, np.random.default_rng(0))
    exam = Exam.of(backbone, workspace, problems)
    assert exam.queries.boundary_breaks() == 0
    assert (exam.taken_by(workspace) == problems.answers()).mean() > 0.9
    assert (exam.taken_by(workspace, feedback=False) == problems.answers()).mean() < 0.6
