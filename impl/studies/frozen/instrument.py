"""The calibration that precedes a bank: the audits must clear an exact model and catch a drift."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from neuralese.impl.audits.loops import Baseline
from neuralese.impl.audits.suffixes import Suffixes
from neuralese.impl.machines.families import GENERATORS, STATES
from neuralese.impl.studies.frozen.damage import Damage, episode_subject
from neuralese.impl.studies.frozen.episodes import audited, begin
from neuralese.impl.studies.study import Row, Run, Tables
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.words import letters

DRIFT = 0.05
HORIZON = 3
PATH = "FF" * 32


def drifting(angle: float = DRIFT) -> FactoredModel:
    """The compiled control, followed at each step by a turn of `angle` in one plane."""
    exact = audited(compiled())
    generator = np.zeros((STATES, STATES))
    generator[0, 1], generator[1, 0] = -angle, angle
    turn = torch.linalg.matrix_exp(torch.from_numpy(generator))
    return replace(exact, weights=exact.weights | {"entries": turn @ exact.weights["entries"]})


def calibrate(run: Run[Any]) -> Tables:
    models = {"compiled": audited(compiled()), "drifting": drifting()}
    return {"instrument": [{"model": name} | _readings(model) for name, model in models.items()]}


def _readings(family: FactoredModel) -> Row:
    """One identity path, judged by stepping and by the exhaustive engine."""
    tables = GENERATORS["d4"]
    start = begin(family, tables)
    detour = Baseline(start, Suffixes.every(2, HORIZON)).compare(start.after(letters(PATH)))
    damage = Damage.of(episode_subject(family, tables), detour.end, HORIZON)
    assert detour.angles is not None
    return {
        "stepped_errors": int(detour.continuations.wrong.sum()),
        "engine_errors": int(damage.errors.sum()),
        "angle": float(detour.angles.max()),
    }
