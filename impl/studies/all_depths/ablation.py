"""`all-depths-ablation`: the continuous model without its two losses, or its curriculum."""

from dataclasses import replace

import numpy as np
from pydantic import PositiveInt

from neuralese.impl.machines.families import GENERATORS, STATES, sample_tables
from neuralese.impl.studies.all_depths import panels
from neuralese.impl.studies.all_depths.arms import Contender, Shaped, compiled
from neuralese.impl.studies.all_depths.proofs import examine
from neuralese.impl.studies.study import Bank, Run, Study, Tables, labelled, merged
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.trainer import Arm

REFUTED = "no_losses_or_fixed_points"
"""Single letters refute it, and rounding decides its long words, which would not rerun."""


class Ablation(Shaped):
    examples: PositiveInt
    depths: tuple[PositiveInt, ...]


def arms(settings: Ablation) -> dict[str, Arm]:
    intact = settings.continuous_arm()
    regular = Curriculum(conjugates(GENERATORS["d4"]))
    return {
        "intact": intact,
        "no_losses": replace(intact, terms=()),
        REFUTED: replace(intact, terms=(), curriculum=regular),
    }


def draw(settings: Ablation, rng: np.random.Generator) -> Bank:
    return {
        "pairs": sample_tables("arbitrary", settings.examples, rng),
        "starts": rng.integers(STATES, size=(1, settings.examples)),
        "words": rng.integers(2, size=(settings.examples, max(settings.depths))),
    }


def calibrate(run: Run[Ablation]) -> Tables:
    row, _ = examine(compiled(0))
    return {"compiled": [{"proved": row["certified"], "letter_errors": row["letter_errors"]}]}


def evaluate(run: Run[Ablation]) -> Tables:
    models, parts = [Contender.of(cell.arm, cell.seed, cell.family) for cell in run.cells()], []
    for model, (row, proved) in zip(models, run.map(examine, models, "proving"), strict=True):
        run.artifacts.update(proved.files(model) if proved else {})
        tables = {"proofs": [row]}
        if model.arm != REFUTED:
            sampled = panels.by_depth(model, run.settings.depths, run.bank)
            tables["depth"] = [{k: v for k, v in at.items() if k != "margin_p10"} for at in sampled]
        parts.append(labelled(tables, arm=model.arm, seed=model.seed))
    return merged(parts)


STUDY = Study(
    settings=Ablation,
    arms=arms,
    bank=draw,
    calibrate=calibrate,
    evaluate=evaluate,
    smoke={"continuous": {"recipe": {"steps": 8, "batch": 8}}, "shaping_from": 4, "examples": 8},
)
