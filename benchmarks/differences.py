"""Post hoc diagnoses behind docs/paper/differences.md. They use no bank, and record nothing.

python benchmarks/differences.py range    # seconds
python benchmarks/differences.py soft     # two minutes
python benchmarks/differences.py kernel   # seconds
"""

import sys

import numpy as np
import torch

from neuralese.impl.audits.suffixes import every_word
from neuralese.impl.studies import operator_workspace
from neuralese.impl.studies.frozen.episodes import audited, begin, draw_episodes
from neuralese.impl.studies.imports import PACKAGE
from neuralese.impl.studies.measures import depth_rows
from neuralese.impl.studies.sources import find_contract, find_inputs
from neuralese.impl.studies.threads import threads
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.trainer import train

LEDGER = PACKAGE / "ledger"
SEEDS = (5001, 5002, 5003, 5004)


def probability_range() -> None:
    """The widest range within a label after one letter, without and with the embeddings."""
    for name, data in find_inputs({"stable-quotient": ("projective.*",)}, LEDGER).items():
        family, ranges = audited(FactoredModel.from_bytes(data)), []
        for tables in draw_episodes(8, np.random.default_rng(0)):
            start = begin(family, tables)
            moved = start.branch(every_word(2, 1))
            after = moved.logits().softmax(1).numpy()[moved.truth.argsort()].reshape(8, 2, 8)
            both = np.concatenate([after, start.logits().softmax(1).numpy()[:, None]], axis=1)
            ranges.append([np.ptp(states, axis=1).max() for states in (after, both)])
        print(name, "least", np.min(ranges, axis=0), "greatest", np.max(ranges, axis=0))


def soft_correct() -> None:
    """D4 accuracy at depth 64, with the weight of one loss changed."""
    settings = find_contract("operator-workspace", LEDGER).settings
    plan = operator_workspace.Plan.model_validate(settings)
    bank = operator_workspace.draw(plan, np.random.default_rng(0))
    for changes in ({}, {"composition": 1.2}, {"orthogonality": 0.75}, {"orthogonality": 12}):
        arm = operator_workspace.arms(plan.model_copy(update=changes))["soft_correct"]
        found = [depth_rows(family, bank, ["d4"], [64])[0] for family in train(arm, SEEDS)]
        print(changes, np.round([row["accuracy"] for row in found], 2), flush=True)


def kernel_control() -> None:
    """The share of R's and of F's matrices whose determinant on the quotient is negative."""
    tables = draw_episodes(64, np.random.default_rng(0))
    wanted = {"observable-kernel-2": ("hard_kernel_semantic_flat.*", "learned_intertwiner.*")}
    for name, data in find_inputs(wanted, LEDGER).items():
        family = FactoredModel.from_bytes(data)
        (projection,) = family.stack.projection()
        signs = torch.linalg.det(projection @ family.operators(tables) @ projection.T)
        print(name, (signs < 0).double().mean(0).tolist())


if __name__ == "__main__":
    with threads(1):
        {"range": probability_range, "soft": soft_correct, "kernel": kernel_control}[sys.argv[1]]()
