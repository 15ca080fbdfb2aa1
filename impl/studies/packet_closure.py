"""Packet Closure: do polar operators and closure losses keep states in their packets?"""

from dataclasses import replace
from typing import Literal, assert_never

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from neuralese.impl.audits.geometry import gains
from neuralese.impl.audits.loops import repeated
from neuralese.impl.audits.patches import state_patches
from neuralese.impl.audits.rollouts import Rollout, margins
from neuralese.impl.audits.suffixes import Suffixes, explore
from neuralese.impl.machines.families import FAMILIES, GENERATORS
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies import measures
from neuralese.impl.studies.banks import bank_rng
from neuralese.impl.studies.measures import quantile, share
from neuralese.impl.studies.panels import Panel, bank_of, control_rng
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables
from neuralese.impl.training import losses, words
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.dynamics import OperatorModel
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.recipe import Architecture, Recipe, Settings
from neuralese.impl.training.trainer import Arm, Term

HORIZON = 8

Margin = Literal["logits", "contrast"]


class Training(Settings):
    """The recipe that Observable Kernel inherits."""

    architecture: Architecture
    recipe: Recipe
    ramp: tuple[int, int]
    sampled_words: float
    gram: float
    agreement: float
    returning: float

    def arm(self, *extra: Term, closure: bool = False, **architecture: object) -> Arm:
        weights = {losses.sampled_words: self.sampled_words, losses.gram: self.gram}
        if closure:
            weights |= {losses.agreement: self.agreement, losses.returning: self.returning}
        terms = (*(Term(loss, weight, self.ramp) for loss, weight in weights.items()), *extra)
        curriculum = Curriculum(conjugates(GENERATORS["d4"]), lambda _, w: not words.is_withheld(w))
        return Arm(self.architecture.varied(**architecture), self.recipe, curriculum, terms)


class Plan(Settings):
    training: Training
    depths: tuple[PositiveInt, ...]
    prefixes: tuple[int, ...]
    repeats: tuple[PositiveInt, ...]
    examples: PositiveInt
    packet_contexts: PositiveInt
    loop_contexts: PositiveInt
    margin: Margin = "logits"
    """The paper's margin is `contrast`: each lead over the norm of the decoder's contrast."""


def arms(plan: Plan) -> dict[str, Arm]:
    return {
        f"{geometry}_{objective}": plan.training.arm(closure=objective == "cr", operator=operator)
        for geometry, operator in (("euclidean", "raw"), ("polar", "polar"))
        for objective in ("supervised", "cr")
    }


def draw(plan: Plan, rng: np.random.Generator) -> Bank:
    panels: dict[str, Panel] = {
        "packets": Panel.draw("d4", plan.packet_contexts, max(plan.prefixes), rng),
        "loops": Panel.draw("d4", plan.loop_contexts, 8, rng),
        "patches": Panel.draw("d4", plan.examples, 64, rng),
        "gains": Panel.draw("d4", plan.packet_contexts, 8, rng),
        "ablation": Panel.draw("d4", plan.examples, 256, rng),
    }
    for kind in FAMILIES:
        panels[kind] = Panel.draw(kind, plan.examples, max(plan.depths), rng)
    return bank_of(panels, rng)


def observe(family: FactoredModel, plan: Plan, bank: Bank) -> Tables:
    tests = Suffixes(w.tolist() for w in words.words_through(HORIZON) if words.is_withheld(w))
    packets = Panel.of(bank, "packets")
    states = packets.begin(family).along(packets.words, plan.prefixes)
    return {
        "packets": [
            {"prefix": prefix} | _packet_row(family, plan, rollout, tests)
            for prefix, rollout in zip(plan.prefixes, states, strict=True)
        ],
        "loops": _loop_rows(family, plan, Panel.of(bank, "loops"), tests),
        "depth": measures.depth_rows(family, bank, FAMILIES, plan.depths),
        "patches": measures.patch_rows(family, bank),
        "mechanism": [_gain_row(family, Panel.of(bank, "gains")) | _ablation_row(family, bank)],
    }


def calibrate(run: Run[Plan]) -> Tables:
    bank = draw(run.settings, bank_rng(f"{run.name} calibration"))
    tables = observe(compiled().to(run.device), run.settings, bank)
    patches = {row["condition"]: row["accuracy"] for row in tables["patches"]}
    found = {
        "membership": min(row["membership"] for row in tables["packets"]),
        "closure": min(row["closure"] for row in tables["loops"]),
        "accuracy": min(row["accuracy"] for row in tables["depth"]),
        "patch": min(patches.pop("state_patch"), patches.pop("operator_patch")),
        "control": max(patches.values()),
        "gain": tables["mechanism"][0]["greatest_gain"],
    }
    return {"compiled": [found]}


def continuation_margins(states: Tensor, decoder: Tensor, targets: Indices, unit: Margin) -> Tensor:
    """The target's least lead over a rival. In `contrast`, the distance to the nearest wall."""
    logits = states @ decoder.T
    match unit:
        case "logits":
            return margins(logits, targets)
        case "contrast":
            labels = torch.as_tensor(targets, device=logits.device).long()
            contrasts = torch.cdist(decoder, decoder)
            leads = (logits.take_along_dim(labels[..., None], -1) - logits) / contrasts[labels]
            return leads.scatter(-1, labels[..., None], torch.inf).amin(-1)
        case _:
            assert_never(unit)


def _packet_row(family: FactoredModel, plan: Plan, rollout: Rollout, tests: Suffixes) -> Row:
    """Each state after each test suffix is decoded twice: in float32, and in float64."""
    model, decoder = rollout.model, family.decoder
    assert isinstance(model, OperatorModel)
    identity = torch.eye(decoder.shape[1]).to(decoder)
    undecoded = OperatorModel(model.dynamics, model.operators, identity, model.starts)
    states = torch.cat([part for _, part in tests.logits(replace(rollout, model=undecoded))])
    targets = tests.targets(rollout)
    single = margins(states @ decoder.T, targets)
    double = continuation_margins(states.double(), decoder.double(), targets, plan.margin)
    elements = [words.element(np.array(word, dtype=np.int64)) for word in tests.words]
    return {
        "membership": share((single > 0).all(1)),
        "p10_margin": quantile(double.amin(1), 0.1),
        "cases": single.numel(),
        "correct": int((single > 0).sum()),
        "positive": int((double > 0).sum()),
        "on_boundary": int((double == 0).sum()),
        "identity_suffixes": elements.count(words.IDENTITY),
        "half_turn_suffixes": elements.count(words.HALF_TURN),
    }


def _loop_rows(family: FactoredModel, plan: Plan, panel: Panel, tests: Suffixes) -> list[Row]:
    base = panel.begin(family).after(panel.words)
    return [
        {"relation": relation, "repeats": count, "closure": share(explore(end, tests).members)}
        for relation in words.RELATIONS
        for count, (_, end) in zip(
            plan.repeats, repeated(base, words.letters(relation), plan.repeats), strict=True
        )
    ]


def _gain_row(family: FactoredModel, panel: Panel) -> Row:
    start = panel.begin(family)
    tangent = gains(start, panel.words).tangent
    defects = measures.orthogonality_defects(measures.generator_matrices(family, panel))
    return {
        "least_gain": float(tangent.min()),
        "greatest_gain": float(tangent.max()),
        "defined": share(tangent.isfinite()),
        "accuracy": start.after(panel.words).accuracy(),
        "orthogonality": float(defects.max()),
    }


def _ablation_row(family: FactoredModel, bank: Bank) -> Row:
    """Half-way, drop what lies outside the embeddings' span, or move the state as far at random."""
    panel = Panel.of(bank, "ablation")
    first, rest = np.hsplit(panel.words, 2)
    native, span = panel.begin(family).after(first), torch.linalg.qr(family.anchors.T).Q
    moved = state_patches(native, native.holding(native.vectors @ span @ span.T), control_rng(bank))
    names = {"unablated": "unpatched", "ablated": "patch", "displaced": "equal_norm"}
    return {name: moved[arm].after(rest).accuracy() for name, arm in names.items()}


def evaluate(run: Run[Plan]) -> Tables:
    return run.each_cell(observe)


STUDY = Study(
    settings=Plan,
    arms=arms,
    bank=draw,
    calibrate=calibrate,
    evaluate=evaluate,
    smoke={
        "training": {"recipe": {"steps": 4, "batch": 8}},
        "examples": 32,
        "packet_contexts": 2,
        "loop_contexts": 2,
    },
)

FIRST_ATTEMPT = replace(STUDY, retired="its losses were guesses; packet-closure-2 has the author's")
