"""The whole history × horizon rectangle of each episode, and identity paths beyond it."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from neuralese.impl.audits.geometry import norms, unit
from neuralese.impl.audits.loops import repeated
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Suffixes, every_word
from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.machines.families import STATES
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.studies.frozen import instrument
from neuralese.impl.studies.frozen.damage import Damage, episode_subject
from neuralese.impl.studies.frozen.episodes import (
    LETTERS,
    begin,
    draw_episodes,
    each_with_own_episodes,
    spell,
)
from neuralese.impl.studies.study import Bank, Row, Study, Tables, labelled, merged
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.words import letters


class Design(Settings):
    checkpoints: PositiveInt
    episodes: PositiveInt
    history: PositiveInt
    horizon: PositiveInt
    loop_history: PositiveInt
    tokens: dict[str, tuple[PositiveInt, ...]]


def draw_bank(design: Design, rng: np.random.Generator) -> Bank:
    tables = [draw_episodes(design.episodes, rng) for _ in range(design.checkpoints)]
    return {"tables": np.stack(tables)}


def observe(family: FactoredModel, design: Design, episodes: Indices) -> Tables:
    parts = []
    for episode, tables in enumerate(episodes):
        subject = episode_subject(family, tables)
        loops = list(_loops(subject, begin(family, tables), design))
        parts.append(labelled(_rectangle(subject, design) | {"loops": loops}, episode=episode))
    return merged(parts)


def _rectangle(subject: Subject, design: Design) -> Tables:
    estimands = ["margins", "probabilities", "logits"]
    surface = audit_surface(subject, design.history, design.horizon, estimands=estimands)
    assert surface.least_margins is not None
    counts = surface.counts
    columns = {
        "decisions": surface.cells(surface.decisions),
        "errors": surface.cells(surface.errors),
        "margin": surface.least_margins[np.indices(counts.classes.shape).sum(axis=0)],
        "signatures": counts.classes,
        "splits": counts.splits,
        "merges": counts.merges,
        "probability_range": surface.ranges["probabilities"],
        "logit_range": surface.ranges["relative_logits"],
    }
    cells = [
        {"history": cell[0], "horizon": cell[1]} | {k: v[cell].item() for k, v in columns.items()}
        for cell in np.ndindex(counts.classes.shape)
    ]
    diagonal = [
        {
            "horizon": horizon,
            "maps": len(LETTERS) * len(holds),
            "correct": len(LETTERS) * int(holds.sum()),
        }
        for horizon, holds in enumerate(counts.diagonal.T)
    ]
    summary = {
        "exact": not surface.errors.any() and bool((counts.classes == STATES).all()),
        "entry_errors": surface.entry_errors,
        "down_set": surface.down_set,
        "near_ties": surface.total(surface.near_ties),
        "non_finite": surface.total(surface.non_finite),
    }
    return {"cells": cells, "diagonal": diagonal, "episodes": [summary]}


def _loops(subject: Subject, start: Rollout, design: Design) -> Iterator[Row]:
    histories, suffixes = every_word(2, design.loop_history), Suffixes.every(2, design.horizon)
    base = start.branch(histories)
    baseline = [_soft(logits) for _, logits in suffixes.logits(base)]
    for relation, lengths in design.tokens.items():
        loop = letters(relation)
        ends = repeated(base, loop, [tokens // len(loop) for tokens in lengths])
        for tokens, (short, end) in zip(lengths, ends, strict=True):
            flipped = short.after(1 - loop[-1:])
            damage = Damage.of(subject, end, design.horizon)
            yield {
                "relation": relation,
                "tokens": tokens,
                **damage.row(),
                "witness": damage.witness(end, [spell(history) for history in histories]),
                "ray_distance": float(norms(unit(end.vectors) - unit(base.vectors)).max()),
                **_soft_gaps(baseline, suffixes, end),
                "control_errors": int(Damage.of(subject, flipped, design.horizon).errors.sum()),
                "control_unmoved": int(
                    (flipped.logits().argmax(1) == base.logits().argmax(1)).sum()
                ),
            }


def _soft(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Probabilities and centred logits, with the classes first: short last axes are slow."""
    logits = logits.movedim(-1, 0).contiguous()
    return logits.softmax(0), logits - logits.mean(0)


def _soft_gaps(baseline: list[tuple[Tensor, Tensor]], suffixes: Suffixes, end: Rollout) -> Row:
    """The largest change of a probability, and of a centred logit over max(1, its magnitude)."""
    gaps = []
    for (chances, centred), (_, logits) in zip(baseline, suffixes.logits(end), strict=True):
        new_chances, new_centred = _soft(logits)
        scale = torch.maximum(centred.abs(), new_centred.abs()).clamp(min=1)
        changes = new_chances - chances, (new_centred - centred) / scale
        gaps.append([float(change.abs().max()) for change in changes])
    return dict(zip(("probability_gap", "logit_gap"), np.max(gaps, axis=0).tolist(), strict=True))


STUDY = Study(
    settings=Design,
    bank=draw_bank,
    needs={"stable-quotient": ("projective.*",)},
    calibrate=instrument.calibrate,
    evaluate=lambda run: each_with_own_episodes(run, observe),
    smoke={"episodes": 1, "history": 2, "horizon": 2, "loop_history": 2},
    smoke_rows={"cells": 18, "diagonal": 4, "episodes": 2, "loops": 42},
)
