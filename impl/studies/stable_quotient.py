"""Stable Quotient: does normalising each step carry four steps of training to depth 256?"""

from itertools import permutations

import numpy as np
from pydantic import PositiveInt

from neuralese.impl.machines.families import FAMILIES, GENERATORS
from neuralese.impl.studies.banks import bank_rng
from neuralese.impl.studies.measures import depth_rows, patch_rows, transport_rows
from neuralese.impl.studies.panels import Panel, bank_of
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables
from neuralese.impl.training import losses
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.recipe import Architecture, Recipe, Settings
from neuralese.impl.training.trainer import Arm, Term
from neuralese.impl.training.words import RELATIONS, letters


class Plan(Settings):
    architecture: Architecture
    recipe: Recipe
    relation_weight: float
    """Of the squared difference over d, which is four times `losses.relations`."""
    depths: tuple[PositiveInt, ...]
    repeats: tuple[int, ...]
    depth_examples: PositiveInt
    examples: PositiveInt


def arms(plan: Plan) -> dict[str, Arm]:
    d4 = Curriculum(conjugates(GENERATORS["d4"]))
    projective = plan.architecture.varied(dynamics="projective")
    relations = Term(losses.relations, 4 * plan.relation_weight)
    return {
        "raw": Arm(plan.architecture, plan.recipe, d4),
        "relation": Arm(plan.architecture, plan.recipe, d4, (relations,)),
        "projective": Arm(projective, plan.recipe, d4),
    }


def draw(plan: Plan, rng: np.random.Generator) -> Bank:
    panels: dict[str, Panel] = {}
    for kind in FAMILIES:
        panels[kind] = Panel.draw(kind, plan.depth_examples, max(plan.depths), rng)
        panels[f"transport-{kind}"] = Panel.draw(kind, plan.examples, 8, rng)
    for name, length in (("loops", 8), ("patches", 64), ("fitting", 4)):
        panels[name] = Panel.draw("d4", plan.examples, length, rng)
    return bank_of(panels, rng)


def observe(family: FactoredModel, plan: Plan, bank: Bank) -> Tables:
    return {
        "depth": depth_rows(family, bank, FAMILIES, plan.depths),
        "loops": _loop_rows(family, plan, Panel.of(bank, "loops")),
        "patches": patch_rows(family, bank),
    }


def calibrate(run: Run[Plan]) -> Tables:
    bank = draw(run.settings, bank_rng("stable-quotient calibration"))
    tables = observe(compiled().to(run.device), run.settings, bank)
    return {f"compiled-{name}": rows for name, rows in tables.items()}


def evaluate(run: Run[Plan]) -> Tables:
    tables = run.each_cell(observe)
    for cell in run.cells("raw"):
        replayed = cell.family.with_dynamics("projective")
        rows = depth_rows(replayed, run.bank, FAMILIES, run.settings.depths)
        tables["depth"] += [{"arm": "raw_normalised", "seed": cell.seed} | row for row in rows]
    tables["transport"] = [
        {"seed": target.seed, "family": kind} | row
        for source, target in permutations(run.cells("projective"), 2)
        for kind in FAMILIES
        for row in transport_rows(
            source.family, target.family, run.bank, Panel.of(run.bank, f"transport-{kind}")
        )
    ]
    return tables


def _loop_rows(family: FactoredModel, plan: Plan, panel: Panel) -> list[Row]:
    first, rest = np.hsplit(panel.words, 2)
    midway, rows = panel.begin(family).after(first), []
    for relation in RELATIONS:
        loop = np.tile(letters(relation), max(plan.repeats))
        ends = midway.along(loop, [len(relation) * count for count in plan.repeats])
        for count, end in zip(plan.repeats, ends, strict=True):
            accuracy = end.after(rest).accuracy()
            rows.append({"relation": relation, "repeats": count, "accuracy": accuracy})
    return rows


STUDY = Study(
    settings=Plan,
    arms=arms,
    bank=draw,
    calibrate=calibrate,
    evaluate=evaluate,
    smoke={"recipe": {"steps": 8, "batch": 16}, "depth_examples": 8, "examples": 16},
)
