from dataclasses import replace

import numpy as np
import pytest
import torch

import neuralese
from neuralese.commands.ledgers import open_ledger
from neuralese.impl.machines.families import GENERATORS
from neuralese.impl.studies.all_depths import arms, panels, proofs
from neuralese.impl.studies.all_depths.study import STUDY
from neuralese.impl.studies.runner import stored_run
from neuralese.impl.studies.study import Run
from neuralese.impl.training.curriculum import Curriculum, action, conjugates
from neuralese.impl.training.recipe import Recipe


@pytest.fixture(scope="module")
def recorded():
    """The official run's first seed, with its bank."""
    ledger = open_ledger(None, bundled=True)
    run = stored_run(STUDY, ledger, ledger.study("all-depths"), opened=True)
    return replace(run, weights={n: w for n, w in run.weights.items() if n.endswith(".7001")})


@pytest.fixture(scope="module")
def models(recorded):
    return {model.arm: model for model in arms.contenders(recorded)}


def test_the_square_is_d4_with_fixed_points():
    for relation in ([0, 0, 0, 0], [1, 1], [1, 0, 1, 0]):
        assert (action(arms.SQUARE, relation) == np.arange(8)).all()
    assert (np.arange(8) == arms.SQUARE).sum() == 2
    assert len(arms.distinct_tables(conjugates(arms.SQUARE))) == 1680
    assert len(arms.distinct_tables(conjugates(GENERATORS["d4"]))) == 1365


def test_random_labels_keep_the_examples_and_lose_the_answers():
    recipe = Recipe(steps=1, batch=4000, rate=1)
    true, random = (
        next(kind(arms.SQUARE[None]).batches(recipe, [np.random.default_rng(0)], "cpu"))
        for kind in (Curriculum, arms.RandomLabels)
    )
    assert torch.equal(true.starts, random.starts) and torch.equal(true.words, random.words)
    assert (true.targets == random.targets).float().mean() == pytest.approx(1 / 8, abs=0.02)


def test_one_erased_entry_costs_the_certificate_and_is_counted():
    family = arms.compiled(0).family
    row, proved = proofs.examine(arms.compiled(0))
    assert (row["certified"], row["letter_errors"]) == (True, 0) and proved is not None

    family.weights["entries"][3, 3] = 0
    row, proved = proofs.examine(arms.Contender.of("erased", 0, family))
    assert (row["certified"], proved) == (False, None)
    assert row["letter_errors"] == row["fixed_point_errors"] == 5040


def test_hard_retraction_is_decode_label_reembed(recorded, models):
    tables, words = recorded.bank["pairs"][0], recorded.bank["words"][:8, :20]
    for arm in ("hard_retraction", "decode_label_reembed"):
        family, model = models[arm].family, models[arm].bind(tables)
        state, labels = model.initial(), torch.arange(8)
        for letters in torch.tensor(words).T:
            state = model.step(state, letters)
            images = family.operators(tables)[letters] @ family.anchors[labels].unsqueeze(-1)
            labels = (family.decoder @ images).argmax(1).squeeze(-1)
            assert torch.equal(state, family.anchors[labels])


def test_the_continuous_model_keeps_more_than_a_label(recorded, models):
    model = models["continuous"].bind(recorded.bank["pairs"])
    states = model.step(model.initial().repeat(16, 1), torch.arange(128))
    assert len(states.unique(dim=0)) == 128


def test_the_non_recurrent_model_learns_from_its_own_layers_and_stops_at_four(recorded):
    fit = recorded.settings.non_recurrent
    short = fit.model_copy(update={"recipe": fit.recipe.model_copy(update={"steps": 700})})
    run = Run(recorded.settings.model_copy(update={"non_recurrent": short}), (1,))
    (model,) = arms.contenders(replace(run, weights=arms.train_non_recurrent(run)))
    one, _, deep, *_ = panels.by_depth(model, (1, 4, 16), recorded.bank)
    assert model.parameters == 4224
    assert one["accuracy"] > 0.8 and deep["accuracy"] < 0.3


def test_a_stored_model_passes_check_and_hands_over_to_another_seed(tmp_path, cli):
    assert (
        cli("extract", "all-depths", "continuous.700[12].*", "--bundled", "--out", tmp_path).status
        == 0
    )
    first, second = (
        {
            "model": tmp_path / f"continuous.{seed}.safetensors",
            "certificate": tmp_path / f"continuous.{seed}.certificate",
            "dynamics": "tanh",
            "task": "permutations-8",
        }
        for seed in (7001, 7002)
    )
    options = ["--task", "permutations-8", "--dynamics", "tanh"]
    assert cli("check", first["certificate"], first["model"], *options).status == 0
    assert cli("check", first["certificate"], second["model"], *options).status == 1

    saved = neuralese.checkpoint_save(start=0, word=["12345670"] * 3, **first)
    resumed = neuralese.checkpoint_resume(saved.checkpoint, word=["76543210"], **second)
    assert resumed.answer == "4"
