"""Fitting one workspace to a frozen backbone."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils import get_total_norm

from neuralese.impl.machines.machine import Indices
from neuralese.impl.progress import progress
from neuralese.impl.studies.g1.lm.backbone import load_backbone
from neuralese.impl.studies.g1.lm.queries import Queries
from neuralese.impl.studies.g1.lm.sources import Source, entry_tokens
from neuralese.impl.studies.g1.lm.task import (
    PERMUTATIONS,
    QUERIES,
    TRAINED_DEPTHS,
    TRAINING_POOL,
    Problems,
)
from neuralese.impl.studies.g1.lm.trained import Log, Plan, TrainedWorkspace
from neuralese.impl.studies.g1.lm.workspaces import (
    LookupWorkspace,
    Trace,
    Workspace,
    new_workspace,
)
from neuralese.impl.training.optimiser import descend

_LEAST_WEIGHT = 1e-6
"""Keeps the logarithm of an attention weight finite."""


def training_problems(plan: Plan, workspace: Workspace, seed: int) -> Problems:
    rng = np.random.default_rng([seed, 0])
    return workspace.draw(plan.problems, TRAINED_DEPTHS, TRAINING_POOL, rng)


def train(plan: Plan, seed: int, device: str = "cpu") -> TrainedWorkspace:
    """The seed decides the problems, the first weights and the batches."""
    precision = getattr(torch, plan.precision)
    backbone = load_backbone(plan.backbone, device, precision, random=plan.random_backbone)
    digest = backbone.digest()
    workspace = new_workspace(plan.workspace, backbone.width, seed).to(backbone.device)
    problems = training_problems(plan, workspace, seed)
    queries = Queries.of(backbone, problems.code, workspace.wording)
    source = workspace.present(backbone, problems)
    entries = entry_tokens(backbone, np.arange(len(PERMUTATIONS)))
    lesson = _Lesson(plan, workspace, problems, source, queries, entries)
    rng, seen = np.random.default_rng([seed, 1]), []

    def loss(step: int) -> Tensor:
        value = lesson.loss(rng)
        seen.append(value.detach())
        return value

    weights = list(workspace.parameters())
    first = [weight.detach().clone() for weight in weights]
    gradient = get_total_norm(torch.autograd.grad(loss(0), weights, materialize_grads=True))
    with progress(f"seed {seed}", plan.steps, "steps") as advance:
        descend(weights, loss, plan, advance)
    moves = [weight.detach() - old for weight, old in zip(weights, first, strict=True)]
    frozen = list(backbone.model.parameters())
    log = Log(
        plan=plan,
        digest_before=digest,
        digest_after=backbone.digest(),
        trainable_backbone=sum(weight.requires_grad for weight in frozen),
        optimised_backbone=len(set(frozen) & set(weights)),
        worst_loss=float(torch.stack(seen).max()),
        last_loss=float(torch.stack(seen[-100:]).mean()),
        gradient=float(gradient),
        change=float(get_total_norm(moves)),
    )
    return TrainedWorkspace(log, workspace.state_dict())


@dataclass(frozen=True, eq=False)
class _Lesson:
    plan: Plan
    workspace: Workspace
    problems: Problems
    source: Source
    queries: Queries
    entries: Indices
    """For each rule and state, the token that a step should look at."""

    def loss(self, rng: np.random.Generator) -> Tensor:
        """On a random batch, with one query about each problem. All terms have weight 1."""
        rows = rng.integers(len(self.problems), size=self.plan.batch)
        kinds = rng.integers(len(QUERIES), size=self.plan.batch)
        problems, source = self.problems[rows], self.source[torch.from_numpy(rows)]
        workspace, feedback = self.workspace, self.plan.feedback
        terms = []
        if isinstance(workspace, LookupWorkspace):
            depth = self._tensor(problems.depth)
            trace = workspace.trace(source, feedback=feedback, steps=depth)
            terms += workspace.depth_losses(source, depth)
            if self.plan.guided:
                terms += self._guidance(workspace, trace, problems)
        else:
            trace = workspace.trace(source, feedback=feedback)
        logits = self.queries.logits(workspace.injection(trace.states[:, -1]), kinds, problems.code)
        answers = self.queries.labels_of(problems.answers()[np.arange(len(rows)), kinds])
        return sum(terms, cross_entropy(logits, self._tensor(answers)))

    def _guidance(
        self, workspace: LookupWorkspace, trace: Trace, problems: Problems
    ) -> list[Tensor]:
        """Each state should name its task state, and each step attend to that state's entry."""
        depth, paths = problems.depth, problems.paths[:, : trace.states.shape[1]]
        reached = np.arange(paths.shape[1]) <= depth[:, None]
        named = workspace.probe(trace.states[self._tensor(reached)])
        attended = []
        for step, gaze in enumerate(trace.gazes):
            rows = depth > step
            tokens = self._tensor(self.entries[problems.word[rows, step], paths[rows, step]])
            attended.append(gaze.take_along_dim(tokens[:, None, None], dim=2))
        looking = -(torch.cat(attended) + _LEAST_WEIGHT).log().mean()
        return [cross_entropy(named, self._tensor(paths[reached])), looking]

    def _tensor(self, values: ArrayLike) -> Tensor:
        return torch.as_tensor(values, device=self.source.schedule.device)
