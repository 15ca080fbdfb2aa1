"""The steps of `all-depths`. Its sizes, choices and gates are in its contract."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from neuralese.impl.machines.families import STATES
from neuralese.impl.studies.all_depths import panels
from neuralese.impl.studies.all_depths.arms import (
    AllDepths,
    Contender,
    arms,
    compiled,
    contenders,
    distinct_tables,
    train_non_recurrent,
)
from neuralese.impl.studies.all_depths.proofs import Proved, examine, prove
from neuralese.impl.studies.study import Bank, Row, Run, Study, Tables, labelled, merged

CHARTS = (0, 1, 2)
"""The compiled controls. Three are the fewest that have a mismatched translator."""

CHAOTIC_ARMS = ("random_labels", "no_fixed_points")
"""Single letters refute these, and rounding decides their long words, which would not rerun."""

COVERAGE_ARMS = ("continuous", "no_fixed_points", "projective", "projective_no_fixed_points")
INTERVENTION_ARMS = ("continuous", "projective", "hard_retraction", "soft_retraction")


def train(run: Run[AllDepths]) -> dict[str, bytes]:
    """The non-recurrent baseline, and the compiled controls with their certificates."""
    files = train_non_recurrent(run)
    for control in map(compiled, CHARTS):
        if proved := prove(control):
            files |= proved.files(control)
    return files


def calibrate(run: Run[AllDepths]) -> Tables:
    """Every measurement on the compiled controls, with inputs that are not the bank's."""
    inputs = panels.draw_bank(run.settings, np.random.default_rng(0))
    controls = [compiled(chart) for chart in CHARTS]
    rows, proofs = zip(*map(examine, controls), strict=True)
    scores = [
        {"experiment": row["path"], "condition": str(row["depth"]), "accuracy": row["accuracy"]}
        for row in panels.by_depth(controls[0], run.settings.depths, inputs)
    ]
    scores += panels.interventions(controls[0], controls[1], inputs)
    scores += [
        {"experiment": "bridge", "condition": row["translator"], "accuracy": row["accuracy"]}
        for row in _bridge(controls, proofs, inputs)
        if row["seed"] == CHARTS[0]
    ]
    named = [_labels(control) | row for control, row in zip(controls, rows, strict=True)]
    return {"compiled_proofs": named, "compiled_scores": scores}


def evaluate(run: Run[AllDepths]) -> Tables:
    models = contenders(run)
    rows, proofs = zip(*run.map(examine, models, "proving"), strict=True)
    for model, proved in zip(models, proofs, strict=True):
        run.artifacts.update(proved.files(model) if proved else {})
    pairs = [(model, _next_seed(model, models)) for model in models]
    continuous = [index for index, model in enumerate(models) if model.arm == "continuous"]
    crossed = _bridge([models[i] for i in continuous], [proofs[i] for i in continuous], run.bank)
    return merged(run.map(partial(_sample, run.settings, run.bank), pairs)) | {
        "proofs": [_labels(model) | row for model, row in zip(models, rows, strict=True)],
        "curricula": list(_curricula(run.settings)),
        "bridge": list(crossed),
    }


def _sample(settings: AllDepths, bank: Bank, pair: tuple[Contender, Contender]) -> Tables:
    model, partner = pair
    tables = {}
    if model.arm not in CHAOTIC_ARMS:
        tables["depth"] = list(panels.by_depth(model, settings.depths, bank))
    if model.arm in COVERAGE_ARMS:
        tables["coverage"] = list(panels.by_coverage(model, bank))
    if model.arm in INTERVENTION_ARMS:
        tables["interventions"] = list(panels.interventions(model, partner, bank))
    return labelled(tables, **_labels(model))


def _bridge(
    models: Sequence[Contender], proofs: Sequence[Proved | None], bank: Bank
) -> Iterator[Row]:
    """Each certified model hands over to the next, and the one after that is the mismatch."""
    ring = {m.seed: (m, p.translator()) for m, p in zip(models, proofs, strict=True) if p}
    order = list(ring)
    for model in models:
        if model.seed in ring and len(ring) >= len(CHARTS):
            place = order.index(model.seed)
            trio = [ring[order[(place + step) % len(order)]] for step in range(3)]
            rows = panels.crossings(model, trio[1][0], [each for _, each in trio], bank)
            numbers = trio[0][1].size.numbers
            yield from ({"seed": model.seed, "numbers": numbers} | row for row in rows)
        else:
            withheld = {"seed": model.seed, "numbers": 0, "admitted": 0.0, "accuracy": 0.0}
            yield from (withheld | {"translator": name} for name in panels.TRANSLATORS)


def _curricula(settings: AllDepths) -> Iterator[Row]:
    for name, arm in arms(settings).items():
        tables = distinct_tables(arm.curriculum.tables)
        fixed = int((tables == np.arange(STATES)).sum())
        longest = max(arm.recipe.lengths)
        yield {"arm": name, "permutations": len(tables), "fixed_points": fixed, "longest": longest}


def _next_seed(model: Contender, models: Sequence[Contender]) -> Contender:
    peers = [other for other in models if other.arm == model.arm]
    return next((other for other in peers if other.seed > model.seed), peers[0])


def _labels(model: Contender) -> Row:
    return {"arm": model.arm, "seed": model.seed}


_SMOKE_FIT: Mapping[str, object] = {"recipe": {"steps": 8, "batch": 8}}

STUDY = Study(
    settings=AllDepths,
    bank=panels.draw_bank,
    arms=arms,
    train=train,
    calibrate=calibrate,
    evaluate=evaluate,
    smoke=dict.fromkeys(("continuous", "projective", "retraction", "non_recurrent"), _SMOKE_FIT)
    | {"shaping_from": 4, "examples": 32, "coverage_examples": 32, "depths": [2, 4, 8, 16, 32, 64]},
)
