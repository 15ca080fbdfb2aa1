"""Time per cell and step of the Stable Quotient recipe: 48 seeds stacked, against one at a time.

    python benchmarks/training.py

One at a time is measured twice: as an ordinary torch loop with LAPACK's factorisations, and as
our own trainer on a stack of one. Each figure is a median over steps, the best of three rounds, in
processor time on one thread.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from neuralese.impl.machines.families import GENERATORS, sample_tables
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.recipe import Architecture, Recipe
from neuralese.impl.training.trainer import Arm, train

CELLS = 48
BATCH = 256
STRETCH = 4
"""One step at each word length."""

Tick = Callable[[float], object]


def constrained(matrices: Tensor, operator: str) -> Tensor:
    if operator == "qr":
        q, r = torch.linalg.qr(matrices)
        return q * r.diagonal(dim1=-2, dim2=-1).sign().unsqueeze(-2)
    if operator == "polar":
        left, _, right = torch.linalg.svd(matrices)
        return left @ right
    return matrices


def ordinary_loop(operator: str, steps: int, tick: Tick) -> None:
    rng, rows = np.random.default_rng(0), torch.arange(BATCH)
    torch.manual_seed(0)
    shapes = (((8, 8), 0.3), ((64, 64), 0.01), ((8, 8), 0.3))
    weights = [(spread * torch.randn(shape)).requires_grad_() for shape, spread in shapes]
    embedding, encoder, decoder = weights
    optimiser = torch.optim.AdamW(weights, lr=1e-3, weight_decay=1e-6)
    for step in range(steps):
        tables = torch.from_numpy(sample_tables("d4", BATCH, rng))
        labels = torch.randint(8, (BATCH,))
        encoded = one_hot(tables, 8).flatten(2).float() @ encoder
        matrices, state = constrained(encoded.view(BATCH, 2, 8, 8), operator), embedding[labels]
        for slots in torch.randint(2, (step % 4 + 1, BATCH)):
            state = normalize((matrices[rows, slots] @ state.unsqueeze(-1)).squeeze(-1))
            labels = tables[rows, slots, labels]
        optimiser.zero_grad()
        cross_entropy(state @ decoder.T, labels).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        tick(1)


def stacked(cells: int) -> Callable[[str, int, Tick], object]:
    def run(operator: str, steps: int, tick: Tick) -> object:
        architecture = Architecture(dynamics="projective", operator=operator)
        recipe = Recipe(steps=steps, batch=BATCH, rate=1e-3)
        arm = Arm(architecture, recipe, Curriculum(conjugates(GENERATORS["d4"])))
        return train(arm, range(cells), advance=tick)

    return run


def step_seconds(loop: Callable[[str, int, Tick], object], operator: str, steps: int) -> float:
    times: list[float] = []
    loop(operator, steps, lambda _: times.append(time.process_time()))
    return float(np.median(np.diff(times[::STRETCH]))) / STRETCH


def main() -> None:
    torch.set_num_threads(1)
    print("| Operator | Ordinary loop | Stack of 1 | Stack of 48 | Against loop | Against 1 |")
    print("|---|---|---|---|---|---|")
    for operator, steps in (("raw", 200), ("qr", 100), ("polar", 40)):
        rounds = [
            (
                step_seconds(ordinary_loop, operator, steps),
                step_seconds(stacked(1), operator, steps),
                step_seconds(stacked(CELLS), operator, steps // 3) / CELLS,
            )
            for _ in range(3)
        ]
        loop, one, many = np.min(rounds, axis=0)
        times = " | ".join(f"{seconds * 1e3:.2f} ms" for seconds in (loop, one, many))
        print(f"| {operator} | {times} | {loop / many:.1f}× | {one / many:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
