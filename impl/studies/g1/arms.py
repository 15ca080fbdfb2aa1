"""`g1`, `g1-workspace` and `g1-numerals`: one set of controls, and the plan's workspace."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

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
from neuralese.impl.studies.g1.lm.workspaces import NumeralWorkspace, Workspace
from neuralese.impl.studies.g1.shared import Exam, Trained
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables


def bank(settings: Trained, rng: np.random.Generator) -> Bank:
    iid = draw_problems(settings.items, TRAINED_DEPTHS, TEST_POOL, rng)
    ood = draw_problems(settings.items, UNSEEN_DEPTHS, TEST_POOL, rng)
    return iid.named("iid") | ood.named("ood") | {"donors": incompatible_donors(iid.final, rng)}


def evaluate(run: Run[Trained]) -> Tables:
    tables = _observe(run)
    return {name: tables[name] for name in ("predictions", "validity")}


def _observe(run: Run[Trained]) -> Tables:
    """With the tables that the paper's own validity gates read, which only `g1-numerals` has."""
    backbone, workspaces = shared.restore_seeds(run)
    splits = {split: Problems.from_bank(run.bank, split) for split in ("iid", "ood")}
    tables: Tables = {"predictions": [], "probabilities": [], "validity": [], "profile": []}
    for split, problems in splits.items():
        exam = Exam.of(backbone, workspaces[run.seeds[0]], problems)
        blind, zero = {"start": problems.answers(problems.start)}, {}
        if split == "iid":
            blind["majority"] = _majority(problems)
            nothing = torch.zeros(len(problems), backbone.width, device=backbone.device)
            zero["zero"] = exam.queries.every_logit(nothing, problems.code)
        for seed, workspace in workspaces.items():
            modes = _modes(exam, workspace, run.bank["donors"] if split == "iid" else None) | zero
            decided = {mode: exam.queries.decided(logits) for mode, logits in modes.items()}
            for mode, predicted in (decided | blind).items():
                tables["predictions"] += exam.rows(predicted, seed=seed, split=split, mode=mode)
            tables["probabilities"] += [
                {"seed": seed, "split": split, "mode": mode} | _probabilities(logits)
                for mode, logits in modes.items()
            ]
    for seed, checkpoint in shared.checkpoints(run).items():
        training = training_problems(checkpoint.log.plan, workspaces[seed], seed)
        tables["validity"].append({"seed": seed} | _validity(training, splits, run.bank["donors"]))
        tables["profile"].append(
            {"seed": seed, "as_planned": checkpoint.log.plan == run.settings.plan}
            | {"training": len(training), "validation": run.settings.validation}
            | {split: len(problems) for split, problems in splits.items()}
        )
    return tables


def _modes(exam: Exam, workspace: Workspace, donors: Indices | None) -> dict[str, Tensor]:
    """The logits under the workspace's own state, and under the controls that involve it."""
    states = {"recurrent": workspace.final_states(exam.source)}
    if donors is not None:
        states["shuffled"] = states["recurrent"][donors]
        states["no-feedback"] = workspace.final_states(exam.source, feedback=False)
    elif isinstance(workspace, NumeralWorkspace):
        steps = workspace.regressed_steps(exam.source)
        states["no-count"] = workspace.trace(exam.source, steps=steps).states[:, -1]
    return {
        mode: exam.queries.every_logit(workspace.injection(state), exam.problems.code)
        for mode, state in states.items()
    }


def _probabilities(logits: Tensor) -> Row:
    """Over the labels. A logit that is not finite makes both figures NaN."""
    chances = logits.softmax(dim=2).double().where(logits.isfinite(), torch.nan)
    return {"least": float(chances.min()), "sum_error": float((chances.sum(dim=2) - 1).abs().max())}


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

NUMERALS = replace(
    STUDY, evaluate=_observe, smoke_rows={"predictions": 3 * 9 * 3 * shared.SMOKE_ITEMS}
)
