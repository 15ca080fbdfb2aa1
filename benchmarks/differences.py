"""Post hoc diagnoses behind docs/paper/differences.md. They use no bank, and record nothing.

python benchmarks/differences.py range    # seconds
python benchmarks/differences.py kernel   # seconds
"""

import sys

import numpy as np
import torch

from neuralese.impl.audits.suffixes import every_word
from neuralese.impl.studies.frozen.episodes import audited, begin, draw_episodes
from neuralese.impl.studies.imports import PACKAGE
from neuralese.impl.studies.sources import find_inputs
from neuralese.impl.studies.threads import threads
from neuralese.impl.training.factored import FactoredModel

LEDGER = PACKAGE / "ledger"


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
        {"range": probability_range, "kernel": kernel_control}[sys.argv[1]]()
