"""`g1-controls`: arm two trained again with one thing taken away, beside its own first seed."""

import numpy as np
from pydantic import PositiveInt

from neuralese.impl.studies.g1 import shared
from neuralese.impl.studies.g1.lm.task import TEST_POOL, TRAINED_DEPTHS, Problems, draw_problems
from neuralese.impl.studies.g1.lm.trained import Plan, TrainedWorkspace
from neuralese.impl.studies.g1.lm.workspaces import CountingWorkspace
from neuralese.impl.studies.g1.shared import Exam
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables
from neuralese.impl.training.recipe import Settings

ARMS = {
    "random-backbone": {"random_backbone": True},
    "no-feedback": {"feedback": False},
    "unguided": {"guided": False},
}


class Controls(Settings):
    plan: Plan
    items: PositiveInt


def bank(settings: Controls, rng: np.random.Generator) -> Bank:
    return draw_problems(settings.items, TRAINED_DEPTHS, TEST_POOL, rng).named("iid")


def train(run: Run[Controls]) -> dict[str, bytes]:
    plan = run.settings.plan
    return shared.train_plans(run, {arm: plan.model_copy(update=ARMS[arm]) for arm in ARMS})


def evaluate(run: Run[Controls]) -> Tables:
    stored = {arm: run.weights[f"{arm}.{run.seeds[0]}"] for arm in ARMS}
    stored["intact"] = run.inputs[min(run.inputs)]
    problems = Problems.from_bank(run.bank, "iid")
    exams: dict[str, Exam] = {}
    predictions, training = [], []
    for arm, data in stored.items():
        checkpoint = TrainedWorkspace.from_bytes(data)
        plan, digest = checkpoint.log.plan, checkpoint.log.digest_before
        if digest not in exams:
            backbone = checkpoint.backbone(run.device)
            exams[digest] = Exam.of(backbone, checkpoint.workspace(backbone), problems)
        exam = exams[digest]
        backbone = exam.queries.prompts.backbone
        workspace = checkpoint.workspace(backbone)
        assert isinstance(workspace, CountingWorkspace)
        predictions += exam.rows(exam.taken_by(workspace, feedback=plan.feedback), arm=arm)
        expected = run.settings.plan.model_copy(update=ARMS.get(arm, {}))
        training.append(
            {"arm": arm, "as_planned": plan == expected}
            | shared.training_row(checkpoint, backbone.digest())
            | _parts(exam, workspace, plan)
        )
    return {"predictions": predictions, "training": training}


def _parts(exam: Exam, workspace: CountingWorkspace, plan: Plan) -> Row:
    """How often the count and the state are right, whatever the backbone then answers."""
    states = workspace.final_states(exam.source, feedback=plan.feedback)
    named = workspace.probe(states).argmax(dim=1).cpu().numpy()
    steps = workspace.steps(exam.source).cpu().numpy()
    return {
        "count_right": float((steps == exam.problems.depth).mean()),
        "state_right": float((named == exam.problems.final).mean()),
    }


STUDY = Study(
    settings=Controls,
    bank=bank,
    needs={"g1-workspace": ("workspace.*",)},
    train=train,
    evaluate=evaluate,
    smoke={"plan": shared.SMOKE_PLAN, "items": shared.SMOKE_ITEMS},
    smoke_rows={"predictions": 4 * 3 * shared.SMOKE_ITEMS},  # arms, queries
)
