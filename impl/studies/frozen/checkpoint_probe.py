"""Ranks by horizon, loop angles and an invisible push, on the packet-closure checkpoints."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt

from neuralese.impl.audits.geometry import norms
from neuralese.impl.audits.loops import Baseline
from neuralese.impl.audits.suffixes import Suffixes
from neuralese.impl.linear.margins import centred
from neuralese.impl.linear.matrices import Array
from neuralese.impl.linear.projective import ray_angle
from neuralese.impl.linear.ranks import observable_ranks, reachable_ranks
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.frozen import instrument
from neuralese.impl.studies.frozen.episodes import (
    as_array,
    audited,
    begin,
    draw_episodes,
)
from neuralese.impl.studies.study import Bank, Row, Study, Tables
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.words import RELATIONS, letters


class Design(Settings):
    contexts: PositiveInt
    horizon: PositiveInt
    tolerance: PositiveFloat
    repeats: tuple[PositiveInt, ...]
    push: PositiveFloat


def observe(checkpoint: FactoredModel, design: Design, bank: Bank) -> Tables:
    family, tables = audited(checkpoint), bank["tables"]
    operators, anchors = as_array(family.operators(tables)), as_array(family.anchors)
    readout, tolerance = as_array(family.decoder), design.tolerance
    seen = [
        observable_ranks(pair, readout, centred=True, tolerance=tolerance, balance=False)
        for pair in operators
    ]
    reached = [
        reachable_ranks(pair, anchors, tolerance=tolerance, balance=False) for pair in operators
    ]
    ranks = [
        {"horizon": horizon}
        | {
            f"{end}_{kind}": extreme(profile.rank_at(horizon) for profile in profiles)
            for kind, profiles in (("observable", seen), ("reachable", reached))
            for end, extreme in (("least", min), ("most", max))
        }
        for horizon in range(design.horizon + 1)
    ]
    hidden = design.push * seen[0].complement(0)
    turns = np.max([_pushed(pair, readout, anchors, hidden) for pair in operators], axis=0)
    return {
        "ranks": ranks,
        "loops": list(_loops(family, tables, design)),
        "push": [{"steps": steps, "angle": float(turn)} for steps, turn in enumerate(turns)],
    }


def _loops(family: FactoredModel, tables: Indices, design: Design) -> Iterator[Row]:
    """From the embeddings, pooled over the relations. Without normalising, norms show the gain."""
    start = begin(family.with_dynamics("linear"), tables)
    baseline = Baseline(start, Suffixes.every(2, design.horizon))
    for repeats in design.repeats:
        detours = [baseline.compare(start.after(letters(text * repeats))) for text in RELATIONS]
        angles = torch.cat([d.angles for d in detours if d.angles is not None])
        agreement = torch.cat([d.continuations.agree(d.baseline) for d in detours])
        gains = torch.cat([norms(d.end.vectors) / norms(start.vectors) for d in detours])
        yield {
            "repeats": repeats,
            "p95_angle": float(angles.quantile(0.95)),
            "agreement": float(agreement.double().mean()),
            "log_gain": float(gains.log().abs().max()),
        }


def _pushed(operators: Array, readout: Array, anchors: Array, hidden: Array) -> list[float]:
    """The widest turn of the centred logits, now and one step on, under an invisible push.

    Among the orthogonal rows of `hidden`, the push is the blend that one step shows most.
    """
    observer = centred(readout.T).T
    blend = np.linalg.svd(np.concatenate(observer @ operators) @ hidden.T).Vh[0]
    pushed = anchors + np.array([1, -1])[:, None, None, None] * (blend @ hidden)
    return [
        float(ray_angle(*np.broadcast_arrays(anchors @ view.mT, pushed @ view.mT)).max())
        for view in (observer[None], observer @ operators)
    ]


STUDY = Study(
    settings=Design,
    bank=lambda design, rng: {"tables": draw_episodes(design.contexts, rng)},
    needs={"packet-closure-2": ("euclidean_*", "polar_*")},
    calibrate=instrument.calibrate,
    evaluate=lambda run: run.each_cell(observe),
    smoke={"contexts": 1},
)

FIRST_ATTEMPT = replace(STUDY, needs={"packet-closure": ("euclidean_*", "polar_*")})
