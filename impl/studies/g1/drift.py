"""`g1-drift`: the stored streaming workspaces, on words long enough to break them."""

import numpy as np
from pydantic import PositiveInt

from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.machines.machine import Machine
from neuralese.impl.studies.g1.lm.streaming import StreamingModel
from neuralese.impl.studies.g1.lm.task import STATES, TEST_POOL
from neuralese.impl.studies.g1.lm.trained import TrainedWorkspace
from neuralese.impl.studies.g1.lm.workspaces import StreamingWorkspace
from neuralese.impl.studies.g1.streaming import TASKS, audit_row
from neuralese.impl.studies.study import Bank, Run, Study, Tables
from neuralese.impl.training.recipe import Settings


class Drift(Settings):
    items: PositiveInt
    depths: tuple[PositiveInt, ...]
    length: PositiveInt
    """The longest audited word."""


def bank(settings: Drift, rng: np.random.Generator) -> Bank:
    words = rng.integers(len(TEST_POOL), size=(settings.items, max(settings.depths)))
    return {"words": words, "starts": rng.integers(STATES, size=settings.items)}


def evaluate(run: Run[Drift]) -> Tables:
    checkpoints = {name: TrainedWorkspace.from_bytes(data) for name, data in run.inputs.items()}
    backbone = checkpoints[min(checkpoints)].backbone(run.device)
    held_out = _some_letters(TASKS["permutations-6"], TEST_POOL.tolist())
    cycle = _some_letters(TASKS["swap-and-cycle"], [1])
    depths, audits = [], []
    for name, checkpoint in checkpoints.items():
        workspace, cell = checkpoint.workspace(backbone), {"cell": int(name.rpartition(".")[2])}
        assert isinstance(workspace, StreamingWorkspace)
        model = StreamingModel(backbone, workspace, held_out)
        start = Rollout.begin(model, held_out, run.bank["starts"])
        stops = start.along(run.bank["words"], run.settings.depths)
        for depth, stop in zip(run.settings.depths, stops, strict=True):
            depths.append(cell | {"depth": depth, "accuracy": stop.accuracy()})
        model = StreamingModel(backbone, workspace, cycle)
        audits.append(cell | audit_row(model, cycle, run.settings.length))
    return {"depths": depths, "audits": audits}


def _some_letters(task: Machine, letters: list[int]) -> Machine:
    return Machine(task.spell(letters), task.transitions[letters], task.observations, task.starts)


STUDY = Study(
    settings=Drift,
    bank=bank,
    needs={"g1-streaming": ("workspace.*",)},
    evaluate=evaluate,
    smoke={"items": 6, "depths": [1, 2, 3, 4], "length": 3},
)
