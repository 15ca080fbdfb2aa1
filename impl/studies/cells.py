"""Training a study's cells: each arm's seeds in stacks, keeping every stack that finishes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from neuralese.impl.cluster import as_finished
from neuralese.impl.progress import progress
from neuralese.impl.studies.study import Run
from neuralese.impl.studies.threads import threads
from neuralese.impl.training.trainer import Arm, train

CPU_STACK = 12
"""A larger stack is hardly faster per cell, and a kill loses more. A GPU takes all seeds."""


def train_cells(arms: Mapping[str, Arm], run: Run[Any]) -> dict[str, bytes]:
    """The checkpoint of each arm and seed, named `arm.seed`."""
    names = [f"{arm}.{seed}" for arm in arms for seed in run.seeds]
    done = {name: data for name in names if (data := run.work.get(name))}
    size = CPU_STACK if run.device == "cpu" else len(run.seeds)
    stacks: list[tuple[str, list[int]]] = []
    for arm in arms:
        seeds = [seed for seed in run.seeds if f"{arm}.{seed}" not in done]
        stacks += [(arm, seeds[first : first + size]) for first in range(0, len(seeds), size)]
    steps = [arms[arm].recipe.steps * len(seeds) for arm, seeds in stacks]
    label = f"training {len(names) - len(done)} of {len(names)} cells"
    with progress(label, sum(steps), "steps") as advance:
        job = partial(_train_stack, run.device, _silent if run.scheduler else advance)
        items = [(arms[arm], seeds) for arm, seeds in stacks]
        for index, checkpoints in as_finished(job, items, scheduler=run.scheduler):
            arm, seeds = stacks[index]
            for seed, data in zip(seeds, checkpoints, strict=True):
                run.work.put(f"{arm}.{seed}", data)
                done[f"{arm}.{seed}"] = data
            advance(steps[index] if run.scheduler else 0)
    return {name: done[name] for name in names}


@threads(1)
def _train_stack(
    device: str, advance: Callable[[float], object], item: tuple[Arm, Sequence[int]]
) -> list[bytes]:
    return [family.to_bytes() for family in train(*item, device=device, advance=advance)]


def _silent(steps: float) -> None:
    """A worker has no bar; the coordinator advances it by whole stacks."""
