"""`repair` on stock cells that this script trains, in CPU seconds on one thread.

python benchmarks/repair.py [SEED] [small | large]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import neuralese

SIZES = {
    "small": [(name, 32) for name in ("parity", "mod-5", "tomita-7", "symmetric-4", "s3-all")],
    "large": [("a5", 128), ("s5", 256)],
}
FIRST_LENGTH, LENGTH, BATCH = 6, 24, 32
CLEAN_BATCHES, MOST_BATCHES = 30, 3000


def trained(kind, task, units, seed):
    """Words grow as the model learns them, until 30 batches in a row are right."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    layer = getattr(torch.nn, kind.upper())(task.letters, units)
    head = torch.nn.Linear(units, len(task.classes))
    weights = [*layer.parameters(), *head.parameters()]
    optimiser, length, clean = torch.optim.Adam(weights, 0.005), FIRST_LENGTH, 0
    for _ in range(MOST_BATCHES):
        words, states = rng.integers(task.letters, size=(length, BATCH)), task.starts.repeat(BATCH)
        labels = torch.tensor(
            np.array([task.observe(states := task.step(states, a)) for a in words])
        )
        logits = head(layer(torch.eye(task.letters)[words])[0])
        accuracy = float((logits.argmax(-1) == labels).float().mean())
        clean, length = (clean + 1) * (accuracy == 1), min(LENGTH, length + (accuracy > 0.9))
        if clean == CLEAN_BATCHES:
            break
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, labels).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
    return neuralese.from_recurrent(layer, head)


def measure(kind, name, units, seed):
    model = trained(kind, neuralese.load_task(name), units, seed)
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        result = neuralese.repair(model, name, out=Path(folder) / "new.safetensors")
    print(
        f"| {kind} | `{name}` | {units} | {result.verdict} | {time.process_time() - began:.0f} s | "
        f"{result.steps:,} | {result.weight_change:.2f} |",
        *result.notes[1:],
        flush=True,
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| Cell | Task | Units | Verdict | Time | Steps | Weight change |")
    print("|---|---|--:|---|--:|--:|--:|")
    for size in sys.argv[2:] or SIZES:
        for name, units in SIZES[size]:
            for kind in ("gru", "lstm"):
                measure(kind, name, units, int(sys.argv[1]) if sys.argv[1:] else 0)
