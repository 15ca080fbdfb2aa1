"""The second stage: train the weights with one box for each transition, by interval bounds.

Each letter must send each box inside the next, and each box must decide rightly. Gates need no
longer saturate where that is not needed, so the weights can move back towards the given ones.
"""

import torch
from torch import Tensor

from neuralese.impl.repair.bounds import Interval, ends, interval
from neuralese.impl.repair.lesson import Lesson, Repaired

STEPS, WARMING, COOLING = 600, 10, 240
REVIEW = 50
"""Steps between searches for a proof."""

PACE, BOX_RATE = 0.5, 0.005
RADIUS = 0.015
ROOM, RELATIVE_ROOM = 0.01, 0.03
"""How far inside its box an image should lie: a constant, and a part of the image's width."""

CONTAINMENT, READOUT_MARGIN = 30.0, 1.0
PULL, STRONGER, WEAKER = 0.03, 1.5, 0.5
"""The pull to the given weights grows after each proof, and shrinks after each failure."""


def fit_boxes(lesson: Lesson, best: Repaired | None) -> Repaired | None:
    """From the weights as they stand: the nearest proved ones that were seen, or `best`."""
    centres = lesson.centres()[:, lesson.early :].clone().requires_grad_()
    radii = torch.full_like(centres, RADIUS, requires_grad=True)
    optimiser, pull = lesson.optimiser([centres, radii], BOX_RATE, PACE), PULL
    rates = [group["lr"] for group in optimiser.param_groups]
    for step in range(1, STEPS + 1):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(1, step / WARMING, (STEPS + WARMING - step) / COOLING)
        if not lesson.descend(optimiser, _loss(lesson, centres - radii, centres + radii), pull):
            break
        radii.detach().clamp_(min=0)
        if step % REVIEW == 0:
            proved = lesson.proved()
            pull *= STRONGER if proved else WEAKER
            if proved and (best is None or proved.distance < best.distance):
                best = proved
    return best


def _loss(lesson: Lesson, low: Tensor, high: Tensor) -> Tensor:
    programs = lesson.graph.programs
    early = lesson.early_states(lesson.program(programs.step))
    low, high = torch.cat([early, low], dim=1), torch.cat([early, high], dim=1)
    boxes = interval(low, high)[:, None]
    least, most = ends(lesson.program(programs.step, Interval)(boxes, slice(None)))
    room = ROOM + RELATIVE_ROOM * (most - least)
    under, over = lesson.at_targets(low) - least + room, most + room - lesson.at_targets(high)
    outside = ((under.relu() + over.relu()) * lesson.taught).square().sum()
    logits = ends(lesson.program(programs.readout, Interval)(boxes)[:, 0])
    return CONTAINMENT * outside + lesson.misread(logits[0], logits[1], READOUT_MARGIN)
