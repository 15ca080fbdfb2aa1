"""Ordinary training on random words, and the baseline: more of it, on witnesses."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.studies.sampled_and_proved.networks import Network
from neuralese.impl.studies.sampled_and_proved.settings import SampledAndProved
from neuralese.impl.training.optimiser import descend
from neuralese.impl.training.recipe import Descent


def fit(model: Network, task: Machine, descent: Descent, draw: Callable[[], Indices]) -> None:
    """Cross-entropy at every position of the words `[length, rows]` that `draw` gives."""

    def loss(step: int) -> torch.Tensor:
        words = draw()
        states = [np.broadcast_to(task.starts, words.shape[1])]
        for letters in words:
            states.append(task.transitions[letters, states[-1]])
        targets = torch.from_numpy(task.observations[np.concatenate(states)])
        logits = model(torch.from_numpy(words)).flatten(0, 1)
        return functional.cross_entropy(logits.T[None], targets[None])

    descend(list(model.train().parameters()), loss, descent)


def retrain(
    model: Network,
    task: Machine,
    witnesses: Sequence[Indices],
    settings: SampledAndProved,
    rng: np.random.Generator,
) -> None:
    """Go on training on random words, of which half begin with a witness."""
    plan, length = settings.retraining, max(settings.training_length, *map(len, witnesses))

    def draw() -> Indices:
        words = rng.integers(task.letters, size=(length, settings.batch))
        for row, index in enumerate(rng.integers(len(witnesses), size=settings.batch // 2)):
            words[: len(witnesses[index]), row] = witnesses[index]
        return words

    steps = max(1, plan.positions // length)
    fit(model, task, Descent(steps=steps, rate=plan.rate, schedule="cosine"), draw)
