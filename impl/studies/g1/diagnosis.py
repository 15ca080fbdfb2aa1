"""`g1-d1`: probes and interventions on the stored workspaces of `g1`. Nothing is trained.

The first seed of `g1-workspace` goes through the same steps, to show that they can find an answer.
"""

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm import diagnosis
from neuralese.impl.studies.g1.lm.diagnosis import Floats, clustered_interval, ridge_predictions
from neuralese.impl.studies.g1.lm.sources import Source
from neuralese.impl.studies.g1.lm.task import (
    TEST_POOL,
    TRAINED_DEPTHS,
    TRAINING_POOL,
    Problems,
    draw_problems,
    incompatible_donors,
)
from neuralese.impl.studies.g1.lm.trained import TrainedWorkspace
from neuralese.impl.studies.g1.lm.workspaces import Workspace
from neuralese.impl.studies.g1.shared import SMOKE_ITEMS, Exam
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables, labelled, merged
from neuralese.impl.training.recipe import Settings
from neuralese.spec.errors import InputError

STEPS = {"0": 0, "1": 1, "2": 2, "3": 3, "final": -1}


class Diagnosis(Settings):
    items: PositiveInt
    permutations: PositiveInt
    penalty: PositiveFloat


def bank(settings: Diagnosis, rng: np.random.Generator) -> Bank:
    fit = draw_problems(settings.items, TRAINED_DEPTHS, TRAINING_POOL, rng)
    test = draw_problems(settings.items, TRAINED_DEPTHS, TEST_POOL, rng)
    shuffled = rng.permuted(np.tile(fit.final, (settings.permutations, 1)), axis=1)
    controls = {"permuted": shuffled, "donors": incompatible_donors(test.final, rng)}
    return fit.named("fit") | test.named("test") | controls


def evaluate(run: Run[Diagnosis]) -> Tables:
    names = sorted(name for name in run.inputs if name.startswith("g1."))
    names.append(min(run.inputs.keys() - names))
    checkpoints = {name: TrainedWorkspace.from_bytes(run.inputs[name]) for name in names}
    digests = {checkpoint.log.digest_before for checkpoint in checkpoints.values()}
    if len(digests) > 1:
        raise InputError("g1 and g1-workspace were trained on different backbones")
    backbone = checkpoints[names[0]].backbone(run.device)
    first = checkpoints[names[0]].workspace(backbone)
    fit, test = (Problems.from_bank(run.bank, split) for split in ("fit", "test"))
    fit_source, exam = first.present(backbone, fit), Exam.of(backbone, first, test)
    parts = []
    for name, checkpoint in checkpoints.items():
        workspace = checkpoint.workspace(backbone)
        fit_sites, test_sites = _sites(workspace, fit_source), _sites(workspace, exam.source)
        mean_state = fit_sites["state-final"].mean(dim=0)
        edits = diagnosis.interventions(
            workspace, test_sites["state-final"], run.bank["donors"], mean_state
        )
        tables = {
            "probes": _probes(run, fit, test, fit_sites, test_sites),
            "interventions": _interventions(exam, edits, run.bank["donors"]),
            "workspaces": [
                {
                    "energy": diagnosis.leading_direction(workspace)[1],
                    "unchanged": _same(workspace, checkpoint) and backbone.digest() in digests,
                }
            ],
        }
        study, _, seed = name.split(".")
        parts.append(labelled(tables, study=study, cell=int(seed)))
    return merged(parts)


@torch.no_grad()
def _sites(workspace: Workspace, source: Source) -> dict[str, Tensor]:
    """The source activation, five states, and the injection that each would make."""
    states = workspace.trace(source).states
    sites = {"source": source.opening().run()}
    for name, step in STEPS.items():
        state = states[:, min(step, states.shape[1] - 1)]
        sites |= {f"state-{name}": state, f"injection-{name}": workspace.injection(state)}
    return sites


def _probes(
    run: Run[Diagnosis],
    fit: Problems,
    test: Problems,
    fit_sites: dict[str, Tensor],
    test_sites: dict[str, Tensor],
) -> list[Row]:
    labels = np.vstack([fit.final, run.bank["permuted"]])
    features = {"metadata": (diagnosis.metadata(fit), diagnosis.metadata(test))}
    features |= {site: (_floats(fit_sites[site]), _floats(test_sites[site])) for site in fit_sites}
    right = {
        site: 1.0 * (ridge_predictions(known, labels, new, run.settings.penalty) == test.final)
        for site, (known, new) in features.items()
    }
    return [
        {"site": site, "p": diagnosis.permutation_p(scores.mean(axis=1))}
        | _estimate("accuracy", scores[0])
        | _estimate("lead", scores[0] - right["metadata"][0])
        for site, scores in right.items()
    ]


def _interventions(exam: Exam, edits: dict[str, Tensor], donors: Indices) -> list[Row]:
    problems = exam.problems
    predicted = {edit: exam.predictions(injections) for edit, injections in edits.items()}
    right = {edit: 1.0 * (labels == problems.answers()) for edit, labels in predicted.items()}
    return [
        {
            "edit": edit,
            "unmoved": float((labels == predicted["native"]).mean()),
            "follows_donor": float((labels == problems.answers(problems.final[donors])).mean()),
        }
        | _estimate("accuracy", right[edit])
        | _estimate("cost", right["native"] - right[edit])
        for edit, labels in predicted.items()
    ]


def _estimate(name: str, values: Floats) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), clustered_interval(values), strict=True))


def _floats(values: Tensor) -> Floats:
    return values.cpu().double().numpy()


def _same(workspace: Workspace, checkpoint: TrainedWorkspace) -> bool:
    weights = workspace.state_dict()
    return all(weights[name].cpu().equal(old.float()) for name, old in checkpoint.weights.items())


STUDY = Study(
    settings=Diagnosis,
    bank=bank,
    needs={"g1": ("workspace.*",), "g1-workspace": ("workspace.*",)},
    evaluate=evaluate,
    smoke={"items": SMOKE_ITEMS, "permutations": 7},
)
