"""A finite hard quotient, the Cayley table, path flatness and tangent gain of six checkpoints."""

from itertools import combinations, product

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from neuralese.impl.audits.geometry import gains
from neuralese.impl.audits.loops import Baseline, repeated
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Suffixes, every_word, explore
from neuralese.impl.machines.families import STATES
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.frozen import instrument
from neuralese.impl.studies.frozen.episodes import (
    ELEMENTS,
    audited,
    begin,
    draw_episodes,
    elements,
)
from neuralese.impl.studies.study import Bank, Row, Study, Tables
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.words import RELATIONS, letters


class Design(Settings):
    episodes: PositiveInt
    prefix: PositiveInt
    horizon: PositiveInt
    repeats: tuple[PositiveInt, ...]
    scales: tuple[PositiveFloat, ...]
    quotient_episodes: PositiveInt
    quotient_history: PositiveInt
    quotient_horizon: PositiveInt
    cayley_horizon: PositiveInt


def draw_bank(design: Design, rng: np.random.Generator) -> Bank:
    return {
        "tables": draw_episodes(design.episodes, rng),
        "prefixes": rng.integers(2, size=(design.episodes * STATES, design.prefix)),
    }


def observe(checkpoint: FactoredModel, design: Design, bank: Bank) -> Tables:
    family = audited(checkpoint)
    base = begin(family, bank["tables"]).after(bank["prefixes"])
    baseline = Baseline(base, Suffixes.every(2, design.horizon))
    return {
        "quotient": [_quotient(family, design, bank["tables"][: design.quotient_episodes])],
        "rescaling": [_rescaled(baseline, scale) for scale in design.scales],
        "loops": [row for relation in RELATIONS for row in _loops(baseline, relation, design)],
        "gains": [_gain(base, relation) for relation in RELATIONS],
        **_cayley(base, Suffixes.every(2, design.cayley_horizon)),
    }


def _quotient(family: FactoredModel, design: Design, tables: Indices) -> Row:
    """A signature is the tuple of decisions; each state of each episode should have one."""
    histories = begin(family, tables).branch(every_word(2, design.quotient_history))
    seen = explore(histories, Suffixes.every(2, design.quotient_horizon))
    assert histories.alphabets is not None
    states = np.column_stack([histories.alphabets[:, 0], histories.truth])
    signatures = np.column_stack([states, seen.decisions])
    return {
        "decisions": seen.asked,
        "correct": seen.asked - int(seen.wrong.sum()),
        "extra_signatures": len(np.unique(signatures, axis=0)) - len(np.unique(states, axis=0)),
    }


def _rescaled(baseline: Baseline, scale: float) -> Row:
    detour = baseline.compare(baseline.base.holding(scale * baseline.base.vectors))
    return {"scale": f"x{scale:g}", "agreement": float(detour.survived.double().mean())}


def _loops(baseline: Baseline, relation: str, design: Design) -> list[Row]:
    rows, loop = [], letters(relation)
    ends = repeated(baseline.base, loop, design.repeats)
    for repeats, (short, end) in zip(design.repeats, ends, strict=True):
        detour, control = baseline.compare(end), baseline.compare(short.after(1 - loop[-1:]))
        assert detour.angles is not None
        rows.append(
            {
                "relation": relation,
                "repeats": repeats,
                "survival": float(detour.survived.double().mean()),
                "median_angle": float(detour.angles.quantile(0.5)),
                "median_erosion": float(detour.erosion.quantile(0.5)),
                "right": float(detour.continuations.members.double().mean()),
                "control_right": float(control.continuations.members.double().mean()),
                "control_survival": float(control.survived.double().mean()),
                "non_finite": int((~detour.continuations.margins.isfinite()).sum()),
            }
        )
    return rows


def _gain(base: Rollout, relation: str) -> Row:
    tangent = gains(base, letters(relation)).tangent
    return {"relation": relation, "p95_gain": float(tangent.quantile(0.95))}


def _cayley(base: Rollout, suffixes: Suffixes) -> Tables:
    """A product holds where its two words decide rightly, and as the product's own word does."""
    seen = {name: explore(base.after(letters(name)), suffixes) for name in ELEMENTS}
    products, pairs = [], []
    for first, second in product(ELEMENTS, repeat=2):
        spelled = letters(first + second)
        composed = explore(base.after(spelled), suffixes)
        holds = composed.agree(seen[ELEMENTS[elements(spelled[None])[0]]]) & ~composed.wrong
        shares = {"now": holds[:, 0], "through_horizon": holds.all(1)}
        products.append(
            _named(first, second) | {k: float(v.double().mean()) for k, v in shares.items()}
        )
    for first, second in combinations(ELEMENTS, 2):
        one, other = seen[first].decisions, seen[second].decisions
        apart = ((one != other) & (one >= 0) & (other >= 0)).any(1)
        pairs.append(_named(first, second) | {"separated": float(apart.double().mean())})
    return {"products": products, "pairs": pairs}


def _named(first: str, second: str) -> Row:
    return {"first": first or "e", "second": second or "e"}


STUDY = Study(
    settings=Design,
    bank=draw_bank,
    needs={"stable-quotient": ("raw.*", "relation.*", "projective.*")},
    calibrate=instrument.calibrate,
    evaluate=lambda run: run.each_cell(observe),
    smoke={"episodes": 1, "horizon": 2, "quotient_episodes": 1, "cayley_horizon": 1},
)
