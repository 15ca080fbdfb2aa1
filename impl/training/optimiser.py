"""The one training loop: AdamW on weights whose first axis is the cell."""

import math
from collections.abc import Callable, Sequence
from typing import assert_never

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from neuralese.impl.training.recipe import Descent


def descend(
    weights: Sequence[Tensor],
    losses: Callable[[int], Tensor],
    descent: Descent,
    advance: Callable[[float], object] = lambda steps: None,
) -> None:
    """Minimise `losses(step)` in place, and tell `advance` of each cell's each step.

    The loss is one value per cell, and each cell's gradient is clipped on its own. A scalar loss
    means a single model, whose weights need no cell axis.
    """
    means = [torch.zeros_like(weight) for weight in weights]
    squares = [torch.zeros_like(weight) for weight in weights]
    counts = [weight.new_zeros((), dtype=torch.float32) for weight in weights]
    for step in range(descent.steps):
        loss = losses(step)
        found = torch.autograd.grad(loss.sum(), weights, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in found]
        if descent.clip:
            gradients = _clipped(gradients, loss.numel(), descent.clip)
        with torch.no_grad():
            adamw(
                list(weights),
                gradients,
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=_rate(descent, step),
                weight_decay=descent.decay,
                eps=1e-8,
                maximize=False,
            )
        advance(loss.numel())


def _clipped(gradients: list[Tensor], cells: int, limit: float) -> list[Tensor]:
    rows = [gradient.view(cells, -1) for gradient in gradients]
    norms = torch.linalg.vector_norm(torch.cat(rows, 1), dim=1, keepdim=True)
    scale = (limit / (norms + 1e-6)).clamp(max=1)
    return [(row * scale).view_as(like) for row, like in zip(rows, gradients, strict=True)]


def _rate(descent: Descent, step: int) -> float:
    match descent.schedule:
        case "constant":
            return descent.rate
        case "cosine":
            return descent.rate * (1 + math.cos(math.pi * step / descent.steps)) / 2
        case _:
            assert_never(descent.schedule)
