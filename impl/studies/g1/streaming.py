"""`g1-streaming`: one rule per step with the past hidden, far beyond the depth of training."""

from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.machines.groups import permutation_action
from neuralese.impl.machines.load import TaskLike, load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import load_subject
from neuralese.impl.studies.g1 import shared
from neuralese.impl.studies.g1.lm.streaming import StreamingModel
from neuralese.impl.studies.g1.lm.task import STATES, TEST_POOL, Problems, draw_streams
from neuralese.impl.studies.g1.lm.trained import TrainedWorkspace
from neuralese.impl.studies.g1.lm.workspaces import StreamingWorkspace
from neuralese.impl.studies.g1.shared import Exam, Trained
from neuralese.impl.studies.sources import find_inputs
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables

AUDIT_SECONDS = 24 * 3600
"""The contract fixes the audit's size, so a slow machine must not be refused."""

_POINTS = np.arange(STATES)
TASKS = {
    "permutations-6": permutation_action(STATES),
    "swap-and-cycle": Machine(
        ("swap", "cycle"), np.array([[1, 0, 2, 3, 4, 5], np.roll(_POINTS, -1)]), _POINTS, _POINTS
    ),
}


class Streaming(Trained):
    depth: PositiveInt
    audits: dict[str, PositiveInt]
    """The longest word of each of `TASKS`."""


def recorded_model(
    task: TaskLike = "permutations-6",
    *,
    ledger: str | Path = "ledger",
    backbone: str | None = None,
    device: str = "cpu",
) -> StreamingModel:
    """The first seed's workspace, from this ledger or else the bundled one, as a model of `task`.

    `backbone` names another place, such as a folder, that holds the same model.
    """
    stored = find_inputs({"g1-streaming": ("workspace.*",)}, Path(ledger))
    checkpoint = TrainedWorkspace.from_bytes(stored[min(stored)])
    frozen = checkpoint.backbone(device, backbone)
    workspace = checkpoint.workspace(frozen)
    assert isinstance(workspace, StreamingWorkspace)
    return StreamingModel(frozen, workspace, load_task(task))


def bank(settings: Streaming, rng: np.random.Generator) -> Bank:
    depths = range(settings.depth, settings.depth + 1)
    return draw_streams(settings.items, depths, TEST_POOL, rng).named("deep")


def evaluate(run: Run[Streaming]) -> Tables:
    backbone, workspaces = shared.restore_seeds(run)
    exam = Exam.of(backbone, workspaces[run.seeds[0]], Problems.from_bank(run.bank, "deep"))
    predictions, audits = [], []
    for seed, workspace in workspaces.items():
        assert isinstance(workspace, StreamingWorkspace)
        predictions += exam.rows(exam.taken_by(workspace), seed=seed)
        for task, length in run.settings.audits.items():
            model = StreamingModel(backbone, workspace, TASKS[task])
            audits.append({"seed": seed, "task": task} | audit_row(model, TASKS[task], length))
    return {"predictions": predictions, "audits": audits}


def audit_row(model: StreamingModel, task: Machine, length: int) -> Row:
    """Every word up to that length from every start, as `neuralese audit` does it."""
    surface = audit_surface(load_subject(model, task), 0, length, budget=AUDIT_SECONDS)
    witness = "none"
    if failure := surface.failure:
        witness = f"{task.starts[failure.row]}: {' '.join(task.spell(failure.word))}"
    return {
        "length": length,
        "decisions": int(surface.total(surface.decisions)),
        "errors": int(surface.total(surface.errors)),
        "entry_errors": int(surface.entry_errors),
        "witness": witness,
    }


STUDY = Study(
    settings=Streaming,
    bank=bank,
    train=shared.train_seeds,
    calibrate=shared.calibrate,
    evaluate=evaluate,
    smoke={
        "plan": shared.SMOKE_PLAN,
        "validation": 30,
        "items": shared.SMOKE_ITEMS,
        "depth": 6,
        "audits": {"swap-and-cycle": 2},
    },
    smoke_rows={"predictions": 2 * 3 * shared.SMOKE_ITEMS},  # seeds, queries
)
