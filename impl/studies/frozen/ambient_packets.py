"""Gauges, packet membership and switched gain of the projective checkpoints."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import PositiveInt

from neuralese.impl.audits.geometry import norms
from neuralese.impl.audits.loops import repeated
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Suffixes, every_word, explore
from neuralese.impl.linear.projective import tangent_gain
from neuralese.impl.linear.ranks import observable_ranks
from neuralese.impl.machines.families import FAMILIES, GENERATORS, STATES
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.frozen.episodes import (
    as_array,
    audited,
    begin,
    draw_episodes,
    word_products,
)
from neuralese.impl.studies.frozen.gauges import Gauge, planted_residuals
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables, labelled, merged
from neuralese.impl.training.curriculum import action
from neuralese.impl.training.dynamics import OperatorModel
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.words import RELATIONS, letters


class Design(Settings):
    contexts: PositiveInt
    loop_contexts: PositiveInt
    control_contexts: PositiveInt
    control_seed: int
    prefixes: tuple[int, ...]
    repeats: tuple[PositiveInt, ...]
    horizon: PositiveInt
    gain_length: PositiveInt
    rank_tolerance: float
    shear: float


def draw_bank(design: Design, rng: np.random.Generator) -> Bank:
    shape = (len(FAMILIES), design.contexts)
    return {
        "tables": np.stack([draw_episodes(design.contexts, rng, name) for name in FAMILIES]),
        "starts": rng.integers(STATES, size=shape),
        "words": rng.integers(2, size=(*shape, design.prefixes[-1])),
    }


def calibrate(run: Run[Design]) -> Tables:
    """The compiled control goes through the study's own measurements, on contexts of its own."""
    design = run.settings.model_copy(update={"contexts": run.settings.control_contexts})
    seen = observe(
        compiled(), design, draw_bank(design, np.random.default_rng(design.control_seed))
    )
    shear = np.array([[0.5, design.shear], [0, 0.5]])
    pair = np.stack([shear, shear.T])
    readings = {f"{name}_residual": value for name, value in planted_residuals().items()} | {
        "membership": min(row["membership"] for row in seen["packets"] + seen["loops"]),
        "accuracy": min(row["accuracy"] for row in seen["packets"]),
        "gain_error": max(abs(row["peak_gain"] - 1) for row in seen["operators"]),
        "pair_radius": abs(np.linalg.eigvals(pair)).max(),
        "pair_gain": np.linalg.matrix_norm(word_products(pair, design.gain_length), ord=2).max(),
    }
    return {"controls": [{name: float(value) for name, value in readings.items()}]}


def observe(checkpoint: FactoredModel, design: Design, bank: Bank) -> Tables:
    family, suffixes = audited(checkpoint), Suffixes.every(2, design.horizon)
    parts = []
    for name, tables, starts, words in zip(
        FAMILIES, bank["tables"], bank["starts"], bank["words"], strict=True
    ):
        start = begin(family, tables, starts)
        packets = [
            {"prefix": prefix, "accuracy": rollout.accuracy()} | _packet(rollout, suffixes)
            for prefix, rollout in zip(
                design.prefixes, start.along(words, design.prefixes), strict=True
            )
        ]
        operators = _operators(family, design, tables, starts) | {
            "least_norm": _least_norm(start, words),
            "bad_episodes": bad_episodes(name, tables),
        }
        parts.append(labelled({"packets": packets, "operators": [operators]}, family=name))
    contexts = bank["tables"][FAMILIES.index("d4"), : design.loop_contexts]
    loops = loop_rows(begin(family, contexts), design.repeats, suffixes)
    finite = sum(int(weight.isfinite().sum()) for weight in checkpoint.weights.values())
    return merged(parts) | {"loops": loops, "checkpoints": [{"finite_parameters": finite}]}


def loop_rows(start: Rollout, repeats: Sequence[int], suffixes: Suffixes) -> list[Row]:
    return [
        {"relation": relation, "repeats": count} | _packet(end, suffixes)
        for relation in RELATIONS
        for count, (_, end) in zip(
            repeats, repeated(start, letters(relation), repeats), strict=True
        )
    ]


def bad_episodes(family: str, tables: Indices) -> int:
    """Episodes that are not permutations, or whose short relations are not their family's."""
    identity = np.arange(STATES)
    bad = (np.sort(tables) != identity).any((1, 2))
    if family in GENERATORS:
        for spelled in (w for length in (1, 2, 4, 8) for w in every_word(2, length)):
            holds = (action(tables, spelled) == identity).all(-1)
            bad |= holds != (action(GENERATORS[family], spelled) == identity).all()
    return int(bad.sum())


def _packet(rollout: Rollout, suffixes: Suffixes) -> Row:
    seen = explore(rollout, suffixes)
    return {
        "membership": float(seen.members.double().mean()),
        "p10_margin": float(seen.worst.quantile(0.1)),
    }


def _operators(family: FactoredModel, design: Design, tables: Indices, starts: Indices) -> Row:
    operators, anchors = as_array(family.operators(tables)), as_array(family.anchors)
    readout, gauge = as_array(family.decoder), Gauge.fit(operators, anchors, tables)
    ranks = [
        observable_ranks(
            pair, readout, centred=True, tolerance=design.rank_tolerance, balance=False
        ).ranks[-1]
        for pair in operators
    ]
    peaks = [
        tangent_gain(word_products(pair, design.gain_length), anchor).max()
        for pair, anchor in zip(operators, anchors[starts], strict=True)
    ]
    return {
        "scale_per_state": float(gauge.prefers_scale_per_state.mean()),
        "sign_errors": int((gauge.scales < 0).sum()),
        "least_rank": min(ranks),
        "peak_gain": float(max(peaks)),
    }


def _least_norm(start: Rollout, words: Indices) -> float:
    """The least ‖M z‖ met along the words."""
    assert isinstance(start.model, OperatorModel)
    states = (rollout.state for rollout in start.along(words, range(words.shape[1])))
    spelled = torch.tensor(start.spelled(words).T, device=start.state.device)
    images = [start.model.image(state, step) for state, step in zip(states, spelled, strict=True)]
    return float(norms(torch.cat(images)).min())


STUDY = Study(
    settings=Design,
    bank=draw_bank,
    needs={"stable-quotient": ("projective.*",)},
    calibrate=calibrate,
    evaluate=lambda run: run.each_cell(observe),
    smoke={"contexts": 2, "loop_contexts": 1, "control_contexts": 1, "horizon": 2},
)
