"""Invariant Observable Kernel: can a model learn a kernel that no continuation makes visible?

The first seed is the rehearsal, measured before the bank opens. The second is the screen.
"""

from dataclasses import replace

import numpy as np
import torch
from pydantic import PositiveInt

from neuralese.impl.audits.geometry import norms, random_isometry
from neuralese.impl.audits.rollouts import Rollout, episode_alphabets
from neuralese.impl.linear.curved import block_system
from neuralese.impl.studies import measures
from neuralese.impl.studies.banks import bank_rng
from neuralese.impl.studies.measures import quantile
from neuralese.impl.studies.packet_closure import Training
from neuralese.impl.studies.panels import Panel, bank_of
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables
from neuralese.impl.training import losses
from neuralese.impl.training.dynamics import OperatorModel
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.trainer import Arm, Term
from neuralese.impl.training.words import letters, relation_defects, word_matrices

HIDDEN = 4


class Plan(Settings):
    training: Training
    ramp: tuple[int, int]
    relations: float
    simplex: float
    readout_leakage: float
    cross_blocks: float
    rank_tolerance: float
    examples: PositiveInt
    contexts: PositiveInt
    control_episodes: PositiveInt
    control_depth: PositiveInt
    defect_divisor: PositiveInt = 1
    """A relation's defect is ‖M_u − M_v‖ over the root of this many times d. The author's is 4."""


def arms(plan: Plan) -> dict[str, Arm]:
    arm = plan.training.arm
    exact = Term(losses.relations, plan.relations, plan.ramp)
    flat = Term(losses.quotient_relations, plan.relations, plan.ramp)
    intertwining = (
        Term(losses.simplex, plan.simplex, plan.ramp),
        Term(losses.readout_leakage, plan.readout_leakage, plan.ramp),
        Term(losses.cross_blocks, plan.cross_blocks, plan.ramp),
    )
    return {
        "polar_supervised": arm(),
        "polar_cr": arm(closure=True),
        "polar_exact": arm(exact),
        "learned_intertwiner": arm(*intertwining, flat, projection=True),
        "hard_kernel_supervised": arm(operator="hard-kernel"),
        "hard_kernel_semantic_flat": arm(flat, operator="hard-kernel"),
    }


def draw(plan: Plan, rng: np.random.Generator) -> Bank:
    depth, contexts = (
        Panel.draw("d4", plan.examples, 512, rng),
        Panel.draw("d4", plan.contexts, 64, rng),
    )
    return bank_of({"d4": depth, "contexts": contexts}, rng)


def calibrate(run: Run[Plan]) -> Tables:
    rng = bank_rng(f"{run.name} calibration")
    rehearsal = _rows(run, run.seeds[0], draw(run.settings, rng))
    return {"rehearsal": rehearsal, "controls": _control_rows(run.settings, rng)}


def evaluate(run: Run[Plan]) -> Tables:
    return {"screen": _rows(run, run.seeds[1], run.bank)}


def _rows(run: Run[Plan], seed: int, bank: Bank) -> list[Row]:
    cells = [cell for cell in run.cells() if cell.seed == seed]
    return [{"arm": c.arm, "seed": seed} | _observe(c.family, run.settings, bank) for c in cells]


def _observe(family: FactoredModel, plan: Plan, bank: Bank) -> Row:
    contexts = Panel.of(bank, "contexts")
    generators = measures.generator_matrices(family, contexts)
    matrices, decoder = word_matrices(generators), family.decoder.double()
    centred, projection = decoder - decoder.mean(0), _projection(family)
    spectra = torch.linalg.svdvals((centred @ matrices).flatten(1, 2))
    spectra = spectra / spectra[:, :1]
    defects = (relation_defects(matrices, projection) * 4 / plan.defect_divisor).sqrt()
    carried = projection.expand(len(contexts), -1, -1)
    for column in contexts.words.T[::-1]:
        carried = carried @ generators[range(len(contexts)), column.tolist()]
    leakage = torch.linalg.matrix_norm(carried - carried @ projection.T @ projection, ord=2)
    return {
        "d4_512": measures.depth_rows(family, bank, ["d4"], [512])[0]["accuracy"],
        "rank": int((spectra > plan.rank_tolerance).sum(1).max()),
        "sigma": float(spectra[:, len(projection)].max()),
        "defect_median": quantile(defects, 0.5),
        "defect_p95": quantile(defects, 0.95),
        "leakage_p95": quantile(leakage, 0.95),
        "leakage_max": float(leakage.max()),
    }


def _projection(family: FactoredModel) -> torch.Tensor:
    """The arm's own quotient map or, where it has none, the row space of its centred decoder."""
    if family.architecture.projection or family.architecture.operator == "hard-kernel":
        return family.to(torch.float64).stack.projection()[0]
    decoder = family.decoder.double()
    rows: torch.Tensor = torch.linalg.svd(decoder - decoder.mean(0)).Vh
    return rows[: len(decoder) - 1]


def _control_rows(plan: Plan, rng: np.random.Generator) -> list[Row]:
    """diag(P, V) in float32, where V is the identity, or a random rotation for each table."""
    panel = Panel.draw("d4", plan.control_episodes, plan.control_depth, rng)
    tables, rows = panel.tables.reshape(-1, panel.machine.states), []
    blocks = {
        "exact": np.stack([np.eye(HIDDEN) for _ in tables]),
        "curved": np.stack([np.asarray(random_isometry(HIDDEN, HIDDEN, rng)) for _ in tables]),
    }
    for name, hidden in blocks.items():
        operators, readout = (torch.tensor(part).float() for part in block_system(tables, hidden))
        initial = readout + (1 - readout.sum(0)) / HIDDEN**0.5
        model = OperatorModel("linear", operators, readout, initial)
        alphabets = episode_alphabets(np.arange(len(panel)), panel.swapped)
        start = Rollout.begin(model, panel.machine, panel.starts, alphabets)
        holonomy = norms(start.after(letters("FRFR")).vectors - start.vectors)
        rows.append(
            {
                "control": name,
                "depth": plan.control_depth,
                "accuracy": start.after(panel.words).accuracy(),
                "holonomy": quantile(holonomy, 0.5),
            }
        )
    return rows


STUDY = Study(
    settings=Plan,
    arms=arms,
    bank=draw,
    calibrate=calibrate,
    evaluate=evaluate,
    smoke={
        "training": {"recipe": {"steps": 4, "batch": 8}},
        "ramp": (1, 2),
        "examples": 4,
        "contexts": 2,
        "control_episodes": 8,
        "control_depth": 64,
    },
)

FIRST_ATTEMPT = replace(
    STUDY, retired="its losses were guesses; observable-kernel-2 has the author's"
)
