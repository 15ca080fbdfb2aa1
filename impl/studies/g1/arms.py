"""`g1` and `g1-workspace`: one task, one set of controls, and the workspace that the plan names."""

from collections.abc import Mapping

import numpy as np
import torch

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1 import shared
from neuralese.impl.studies.g1.lm.task import (
    STATES,
    TEST_POOL,
    TRAINED_DEPTHS,
    UNSEEN_DEPTHS,
    Problems,
    draw_problems,
    incompatible_donors,
)
from neuralese.impl.studies.g1.lm.training import training_problems
from neuralese.impl.studies.g1.lm.workspaces import Workspace
from neuralese.impl.studies.g1.shared import Exam, Trained
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables


def bank(settings: Trained, rng: np.random.Generator) -> Bank:
    iid = draw_problems(settings.items, TRAINED_DEPTHS, TEST_POOL, rng)
    ood = draw_problems(settings.items, UNSEEN_DEPTHS, TEST_POOL, rng)
    return iid.named("iid") | ood.named("ood") | {"donors": incompatible_donors(iid.final, rng)}


def evaluate(run: Run[Trained]) -> Tables:
    backbone, workspaces = shared.restore_seeds(run)
    splits = {split: Problems.from_bank(run.bank, split) for split in ("iid", "ood")}
    predictions, validity = [], []
    for split, problems in splits.items():
        exam = Exam.of(backbone, workspaces[run.seeds[0]], problems)
        blind = {"start": problems.answers(problems.start)}
        if split == "iid":
            nothing = torch.zeros(len(problems), backbone.width, device=backbone.device)
            blind |= {"zero": exam.predictions(nothing), "majority": _majority(problems)}
        for seed, workspace in workspaces.items():
            modes = _modes(exam, workspace, run.bank["donors"] if split == "iid" else None)
            for mode, predicted in (modes | blind).items():
                predictions += exam.rows(predicted, seed=seed, split=split, mode=mode)
    for seed, workspace in workspaces.items():
        training = training_problems(run.settings.plan, workspace, seed)
        validity.append({"seed": seed} | _validity(training, splits, run.bank["donors"]))
    return {"predictions": predictions, "validity": validity}


def _modes(exam: Exam, workspace: Workspace, donors: Indices | None) -> dict[str, Indices]:
    """The workspace's own answers and, given donors, those under the controls that involve it."""
    injections = workspace.injection(workspace.final_states(exam.source))
    modes = {"recurrent": exam.predictions(injections)}
    if donors is not None:
        modes["shuffled"] = exam.predictions(injections[donors])
        modes["no-feedback"] = exam.taken_by(workspace, feedback=False)
    return modes


def _majority(problems: Problems) -> Indices:
    """The commonest answer to each query among these very problems."""
    commonest = [np.bincount(answers).argmax() for answers in problems.answers().T]
    return np.tile(commonest, (len(problems), 1))


def _validity(training: Problems, splits: Mapping[str, Problems], donors: Indices) -> Row:
    iid, rules = splits["iid"], training.word[:, 0]
    leaked = [
        np.isin(split.word[:, 0], rules) | np.isin(split.code, training.code)
        for split in splits.values()
    ]
    counts = [np.bincount(split.final, minlength=STATES) for split in (training, *splits.values())]
    return {
        "seen_in_training": int(np.concatenate(leaked).sum()),
        "imbalance": int(np.ptp(counts, axis=1).max()),
        "compatible_donors": int((iid.answers(iid.final[donors]) == iid.answers()).sum()),
    }


STUDY = Study(
    settings=Trained,
    bank=bank,
    train=shared.train_seeds,
    calibrate=shared.calibrate,
    evaluate=evaluate,
    smoke={"plan": shared.SMOKE_PLAN, "validation": 30, "items": shared.SMOKE_ITEMS},
    smoke_rows={"predictions": 3 * 8 * 3 * shared.SMOKE_ITEMS},  # seeds, modes, queries
)
