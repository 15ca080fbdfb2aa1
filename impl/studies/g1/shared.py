"""What the language-model studies have in common: training cells, and scoring their answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from neuralese.impl.cluster import as_finished
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.queries import Queries
from neuralese.impl.studies.g1.lm.sources import Source
from neuralese.impl.studies.g1.lm.task import (
    QUERIES,
    TRAINED_DEPTHS,
    VALIDATION_POOL,
    WORDS,
    Problems,
)
from neuralese.impl.studies.g1.lm.trained import Plan, TrainedWorkspace
from neuralese.impl.studies.g1.lm.training import train
from neuralese.impl.studies.g1.lm.workspaces import Workspace
from neuralese.impl.studies.study import Row, Run, Tables
from neuralese.impl.studies.threads import threads
from neuralese.impl.training.recipe import Settings

SMOKE_ITEMS = 30
SMOKE_PLAN = {"steps": 3, "problems": 30, "batch": 4}


class Trained(Settings):
    plan: Plan
    validation: PositiveInt
    items: PositiveInt
    """The problems of each split in the bank."""


@dataclass(frozen=True, eq=False)
class Exam:
    """Problems whose prompts have been run once, for every workspace of one kind and backbone."""

    problems: Problems
    source: Source
    queries: Queries

    @classmethod
    def of(cls, backbone: Backbone, workspace: Workspace, problems: Problems) -> Self:
        queries = Queries.of(backbone, problems.code, workspace.wording)
        return cls(problems, workspace.present(backbone, problems), queries)

    def predictions(self, injections: Tensor) -> Indices:
        return self.queries.predictions(injections, self.problems.code)

    def taken_by(self, workspace: Workspace, *, feedback: bool = True) -> Indices:
        states = workspace.final_states(self.source, feedback=feedback)
        return self.predictions(workspace.injection(states))

    def rows(self, predictions: Indices, **labels: Any) -> list[Row]:
        """One row per problem and query. A prediction of −1 is written `none`."""
        answers, depths, words = self.problems.answers(), self.problems.depth, (*WORDS, "none")
        return [
            labels
            | {
                "item": item,
                "depth": int(depths[item]),
                "query": QUERIES[kind],
                "answer": words[answers[item, kind]],
                "predicted": words[predictions[item, kind]],
                "correct": bool(predictions[item, kind] == answers[item, kind]),
            }
            for item, kind in np.ndindex(answers.shape)
        ]


def train_plans(run: Run[Any], plans: Mapping[str, Plan]) -> dict[str, bytes]:
    """The checkpoint of each arm and seed, named `arm.seed`. A finished one survives a kill."""
    cells = {f"{arm}.{seed}": (plan, seed) for arm, plan in plans.items() for seed in run.seeds}
    done = {name: data for name in cells if (data := run.work.get(name))}
    left = [name for name in cells if name not in done]
    job, items = partial(_train_cell, run.device), [cells[name] for name in left]
    for index, data in as_finished(job, items, scheduler=run.scheduler):
        run.work.put(left[index], data)
        done[left[index]] = data
    return {name: done[name] for name in cells}


def train_seeds(run: Run[Any]) -> dict[str, bytes]:
    return train_plans(run, {"workspace": run.settings.plan})


def restore_seeds(run: Run[Any]) -> tuple[Backbone, dict[int, Workspace]]:
    """The backbone, and the stored workspace of each seed."""
    stored = checkpoints(run)
    backbone = stored[run.seeds[0]].backbone(run.device)
    return backbone, {seed: found.workspace(backbone) for seed, found in stored.items()}


def calibrate(run: Run[Any]) -> Tables:
    """Everything that the engineering gates read, before the bank opens."""
    backbone, workspaces = restore_seeds(run)
    first, rng = workspaces[run.seeds[0]], np.random.default_rng(run.seeds)
    problems = first.draw(run.settings.validation, TRAINED_DEPTHS, VALIDATION_POOL, rng)
    exam, digest = Exam.of(backbone, first, problems), backbone.digest()
    return {
        "training": [
            {"seed": seed} | training_row(found, digest) | _wiring(exam, workspaces[seed])
            for seed, found in checkpoints(run).items()
        ]
    }


def training_row(checkpoint: TrainedWorkspace, digest: str) -> Row:
    """The log of a training run, beside the digest of the backbone that is loaded now."""
    log, weights = checkpoint.log, checkpoint.weights.values()
    return log.model_dump(exclude={"plan"}) | {
        "backbone": log.plan.backbone,
        "unchanged": log.digest_before == log.digest_after == digest,
        "parameters": sum(weight.numel() for weight in weights),
        "non_finite_weights": sum(int((~weight.isfinite()).sum()) for weight in weights),
    }


def _wiring(exam: Exam, workspace: Workspace) -> Row:
    backbone = exam.queries.prompts.backbone
    states = workspace.final_states(exam.source)
    injections = workspace.injection(states)
    return {
        "blocks": len(backbone.blocks),
        "label_tokens": max(map(len, backbone.tokens(workspace.wording.labels))),
        "boundary_breaks": exam.queries.boundary_breaks(),
        "least_state": float(torch.linalg.vector_norm(states, dim=1).min()),
        "cache_error": exam.queries.cache_error(injections[0]),
        "validation": float((exam.predictions(injections) == exam.problems.answers()).mean()),
    }


def checkpoints(run: Run[Any]) -> dict[int, TrainedWorkspace]:
    return {
        seed: TrainedWorkspace.from_bytes(run.weights[f"workspace.{seed}"]) for seed in run.seeds
    }


@threads(1)
def _train_cell(device: str, cell: tuple[Plan, int]) -> bytes:
    return train(*cell, device).to_bytes()
