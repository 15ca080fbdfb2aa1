"""The loop, holonomy and surface audits again, on twelve new seeds of the projective recipe.

Two checkpoints cannot say how often the recipe fails. Every measurement is the earlier study's own.
"""

from functools import partial

import numpy as np
from pydantic import PositiveInt
from threadpoolctl import threadpool_limits

from neuralese.impl.audits.suffixes import Suffixes
from neuralese.impl.machines.families import GENERATORS
from neuralese.impl.studies.frozen import (
    ambient_packets,
    causal_completion,
    completion_surface,
    entry_cone_holonomy,
    instrument,
)
from neuralese.impl.studies.frozen.episodes import audited, begin, draw_episodes
from neuralese.impl.studies.study import Bank, Run, Study, Tables, Trained, labelled, merged
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.recipe import Architecture, Recipe, Settings
from neuralese.impl.training.trainer import Arm


class Packets(Settings):
    contexts: PositiveInt
    repeats: tuple[PositiveInt, ...]
    horizon: PositiveInt


class Plan(Settings):
    architecture: Architecture
    recipe: Recipe
    surface: completion_surface.Design
    holonomy: entry_cone_holonomy.Design
    causal: causal_completion.Design
    packets: Packets


def arms(plan: Plan) -> dict[str, Arm]:
    d4 = Curriculum(conjugates(GENERATORS["d4"]))
    return {"projective": Arm(plan.architecture, plan.recipe, d4)}


def draw(plan: Plan, rng: np.random.Generator) -> Bank:
    return {
        "surface": completion_surface.draw_bank(plan.surface, rng)["tables"],
        "holonomy": entry_cone_holonomy.draw_bank(plan.holonomy, rng)["tables"],
        "packets": draw_episodes(plan.packets.contexts, rng),
        **causal_completion.draw_bank(plan.causal, rng),
    }


def evaluate(run: Run[Plan]) -> Tables:
    return merged(run.map(partial(_observe, run.settings, run.bank), list(enumerate(run.cells()))))


def _observe(plan: Plan, bank: Bank, job: tuple[int, Trained]) -> Tables:
    """Each earlier study's tables, under its own prefix."""
    place, cell = job
    family, packets = audited(cell.family), plan.packets
    start, suffixes = begin(family, bank["packets"]), Suffixes.every(2, packets.horizon)
    with threadpool_limits(1, user_api="blas"):  # as in `each_with_own_episodes`
        parts = {
            "surface": completion_surface.observe(family, plan.surface, bank["surface"][place]),
            "holonomy": entry_cone_holonomy.observe(family, plan.holonomy, bank["holonomy"][place]),
        }
    parts["causal"] = causal_completion.observe(family, plan.causal, bank)
    parts["packets"] = {"loops": ambient_packets.loop_rows(start, packets.repeats, suffixes)}
    tables = {f"{part}-{name}": rows for part in parts for name, rows in parts[part].items()}
    return labelled(tables, seed=cell.seed)


STUDY = Study(
    settings=Plan,
    arms=arms,
    bank=draw,
    calibrate=instrument.calibrate,
    evaluate=evaluate,
    smoke={
        "recipe": {"steps": 8, "batch": 16},
        "surface": completion_surface.STUDY.smoke,
        "holonomy": entry_cone_holonomy.STUDY.smoke,
        "causal": causal_completion.STUDY.smoke,
        "packets": {"contexts": 1, "horizon": 2},
    },
    smoke_rows={  # those studies have two checkpoints
        f"{part}-{name}": 6 * rows
        for part, study in (("surface", completion_surface), ("holonomy", entry_cone_holonomy))
        for name, rows in study.STUDY.smoke_rows.items()
    },
)
