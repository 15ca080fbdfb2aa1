"""Operator Workspace: does preserving norms by construction also preserve meaning?"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from pydantic import PositiveInt

from neuralese.impl.audits.geometry import norms
from neuralese.impl.audits.patches import state_patches
from neuralese.impl.audits.rollouts import advance
from neuralese.impl.machines import families
from neuralese.impl.studies import measures
from neuralese.impl.studies.banks import bank_rng
from neuralese.impl.studies.measures import quantile, share
from neuralese.impl.studies.panels import Panel, bank_of, control_rng
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables
from neuralese.impl.training import losses
from neuralese.impl.training.curriculum import Curriculum, action, conjugates
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.recipe import Architecture, Recipe, Settings
from neuralese.impl.training.splits import belongs, stays_in_train
from neuralese.impl.training.trainer import Arm, Term

KINDS: tuple[families.Family, ...] = ("d4", "c8", "arbitrary")

_CANDIDATES = 400
"""Episodes drawn for each one kept. The test part holds about one pair of generators in 25."""

_UNDERFLOWING = 1e-30
"""Near this norm float32 starts to lose digits, and the ratio of two norms is rounding error."""


class Plan(Settings):
    architecture: Architecture
    recipe: Recipe
    orthogonality: float
    composition: float
    depths: tuple[PositiveInt, ...]
    longest: PositiveInt
    examples: dict[str, PositiveInt]


def arms(plan: Plan) -> dict[str, Arm]:
    curriculum = Curriculum(conjugates(families.GENERATORS["d4"]), stays_in_train)
    penalty = Term(losses.orthogonality, plan.orthogonality)
    found = {}
    for geometry, operator, terms in (("hard", "qr", ()), ("soft", "raw", (penalty,))):
        for targets in ("correct", "shuffled"):
            loss = partial(losses.composition, shuffled=targets == "shuffled")
            found[f"{geometry}_{targets}"] = Arm(
                plan.architecture.varied(operator=operator),
                plan.recipe,
                curriculum,
                (*terms, Term(loss, plan.composition)),
            )
    return found


def draw(plan: Plan, rng: np.random.Generator) -> Bank:
    sizes = plan.examples
    panels: dict[str, Panel] = {
        "stability": _held_out("d4", sizes["stability"], plan.longest, rng),
        "composition": _held_out("arbitrary", sizes["composition"], 2, rng),
        "patches": _held_out("arbitrary", sizes["patches"], 12, rng),
        "fitting": Panel.draw("d4", sizes["fitting"], 4, rng),
        "transport": _held_out("d4", sizes["transport"], 8, rng),
    }
    for kind in KINDS:
        panels[kind] = _held_out(kind, sizes[kind], max(plan.depths), rng)
    for depth in plan.depths:
        candidates = _held_out("d4", 16 * sizes["split"] + 64, depth, rng)
        whole = [action(*row) for row in zip(candidates.generators, candidates.words, strict=True)]
        kept = np.flatnonzero(belongs(np.stack(whole), "test"))
        panels[f"split-{depth}"] = candidates.take(kept[np.arange(sizes["split"])])
    return bank_of(panels, rng)


def observe(family: FactoredModel, plan: Plan, bank: Bank) -> Tables:
    depth = measures.depth_rows(family, bank, KINDS, plan.depths)
    for length in plan.depths:
        (row,) = measures.depth_rows(family, bank, [f"split-{length}"], [length])
        depth.append(row | {"family": "split"})
    return {
        "depth": depth,
        "stability": [_stability_row(family, Panel.of(bank, "stability"))],
        "composition": [_composition_row(family, Panel.of(bank, "composition"))],
        "patches": [_patch_row(family, bank)],
    }


def calibrate(run: Run[Plan]) -> Tables:
    bank = draw(run.settings, bank_rng("operator-workspace calibration"))
    tables = observe(compiled(dynamics="linear").to(run.device), run.settings, bank)
    accuracy = min(row["accuracy"] for row in tables.pop("depth"))
    found = {name: value for (row,) in tables.values() for name, value in row.items()}
    return {"compiled": [found | {"accuracy": accuracy}]}


def evaluate(run: Run[Plan]) -> Tables:
    cells, test = run.cells("hard_correct"), Panel.of(run.bank, "transport")
    transport = [
        {"source": source.seed, "target": target.seed} | row
        for source, target in zip(cells[::2], cells[1::2], strict=True)
        for row in measures.transport_rows(source.family, target.family, run.bank, test)
    ]
    return run.each_cell(observe) | {"transport": transport}


def _held_out(kind: families.Family, rows: int, length: int, rng: np.random.Generator) -> Panel:
    """A panel whose generators are all in the test part."""
    candidates = Panel.draw(kind, _CANDIDATES * rows, 0, rng)
    kept = np.flatnonzero(belongs(candidates.tables, "test").all(1))[np.arange(rows)]
    return replace(candidates.take(kept), words=rng.integers(2, size=(rows, length)))


def _stability_row(family: FactoredModel, panel: Panel) -> Row:
    start = panel.begin(family)
    states = [start.state]
    for letters in start.spelled(panel.words).T:
        states.append(advance(start.model, states[-1], letters[:, None]))
    lengths = norms(torch.stack(states)).squeeze(-1)
    growth, matrices = lengths / lengths[0], measures.generator_matrices(family, panel)
    return {
        "finite": share(lengths[-1].isfinite()),
        "norm_ratio": quantile(growth[-1], 0.5),
        "step_ratio": float((lengths[1:] / lengths[:-1])[lengths[:-1] > _UNDERFLOWING].min()),
        "transient_gain": quantile(growth.amax(0), 0.95),
        "orthogonality": quantile(measures.orthogonality_defects(matrices), 0.95),
        "singular_value": float(torch.linalg.svdvals(matrices).min()),
    }


def _composition_row(family: FactoredModel, panel: Panel) -> Row:
    """One step under the composed table, against one step under each of the two."""
    composed = action(panel.tables, (0, 1))
    whole = replace(panel, tables=np.stack([composed, composed], axis=1))
    one, two = whole.begin(family).after(np.array([0])), panel.begin(family).after(np.array([0, 1]))
    first, second = measures.generator_matrices(family, panel).unbind(1)
    product = second @ first
    error = torch.linalg.matrix_norm(family.operators(composed) - product)
    return {
        "composed": one.accuracy(),
        "two_step": two.accuracy(),
        "agreement": share(one.logits().argmax(1) == two.logits().argmax(1)),
        "residual": quantile(error / torch.linalg.matrix_norm(product), 0.5),
    }


def _patch_row(family: FactoredModel, bank: Bank) -> Row:
    """A donor takes four steps under the next row's tables, and the recipient eight more."""
    panel, rng = Panel.of(bank, "patches"), control_rng(bank)
    donors = panel.take(np.roll(np.arange(len(panel)), 1))
    recipient, donor, wrong = (
        rows.begin(family).after(rows.words[:, :4])
        for rows in (panel, donors, *measures.other_starts(donors, 1, rng))
    )
    arms = state_patches(recipient, donor, rng, wrong=wrong) | {"unpatched": recipient}
    return {
        name: arms[name].after(panel.words[:, 4:]).accuracy()
        for name in ("unpatched", "patch", "wrong_state")
    }


_PANELS = (*KINDS, "split", "stability", "composition", "patches", "fitting", "transport")

STUDY = Study(
    settings=Plan,
    arms=arms,
    bank=draw,
    calibrate=calibrate,
    evaluate=evaluate,
    smoke={"recipe": {"steps": 4, "batch": 8}, "longest": 8, "examples": dict.fromkeys(_PANELS, 4)},
)
