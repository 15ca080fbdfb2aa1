from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from neuralese.impl.audits.rollouts import advance
from neuralese.impl.machines.families import FAMILIES, GENERATORS
from neuralese.impl.studies.panels import Panel
from neuralese.impl.training import losses
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.recipe import Architecture, Recipe
from neuralese.impl.training.stack import Stack
from neuralese.impl.training.trainer import Arm, Term, train
from neuralese.spec.errors import InputError

D4 = Curriculum(conjugates(GENERATORS["d4"])[::97])
SHORT = Recipe(steps=6, batch=32, rate=0.01)

CLOSURE = (losses.sampled_words, losses.gram, losses.agreement, losses.returning)
KERNEL = (losses.simplex, losses.readout_leakage, losses.cross_blocks, losses.quotient_relations)
VARIANTS = {
    "raw": ({}, (losses.orthogonality, losses.relations)),
    "projective": ({"dynamics": "projective"}, ()),
    "qr": ({"operator": "qr"}, (partial(losses.composition, shuffled=True),)),
    "polar": ({"operator": "polar", "dimension": 12, "start": "unit"}, CLOSURE),
    "intertwiner": ({"operator": "polar", "dimension": 12, "projection": True}, KERNEL),
    "hard-kernel": ({"operator": "hard-kernel", "dimension": 12}, (losses.quotient_relations,)),
    "tanh": ({"dynamics": "tanh", "start": "tanh", "rank": 2, "dimension": 12}, ()),
    "retract": ({"dynamics": "retract"}, ()),
}


def arm_of(name):
    architecture, extra = VARIANTS[name]
    return Arm(Architecture(**architecture), SHORT, D4, tuple(Term(loss, 0.5) for loss in extra))


@pytest.mark.parametrize("name", VARIANTS)
def test_a_cell_depends_on_its_own_seed_alone(name):
    (alone,) = train(arm_of(name), [7])
    other, stacked, _ = train(arm_of(name), [3, 7, 11])
    torch.testing.assert_close(stacked.weights, alone.weights, rtol=0, atol=1e-5)
    assert not torch.allclose(other.entries, alone.entries, atol=1e-3)


@pytest.mark.parametrize("name", ["projective", "qr"])
def test_training_is_plain_adamw_on_the_bound_model(name):
    arm = replace(arm_of(name), terms=(), recipe=Recipe(steps=6, batch=32, rate=1e-4, decay=1))
    weight_rng, example_rng = np.random.default_rng(5).spawn(2)
    drawn = Stack.drawn(arm.architecture, [weight_rng], "cpu").weights
    family = FactoredModel(
        arm.architecture, {k: w[0].detach().requires_grad_() for k, w in drawn.items()}
    )
    optimiser = torch.optim.AdamW(family.weights.values(), lr=1e-4, weight_decay=1)
    batches = D4.batches(SHORT, [example_rng], "cpu")
    for _ in range(SHORT.steps):
        batch = next(batches)
        model = family.bind(batch.tables[0].transpose(0, 1).numpy())
        words = batch.words[0].numpy() + 2 * np.arange(SHORT.batch)[:, None]
        logits = model.readout(advance(model, model.initial()[batch.starts[0]], words))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, batch.targets[0]).backward()
        torch.nn.utils.clip_grad_norm_(family.weights.values(), SHORT.clip)
        optimiser.step()
    _, trained = train(arm, [4, 5])
    torch.testing.assert_close(trained.weights, family.weights, rtol=0, atol=5e-6)


def test_four_steps_of_training_words_carry_to_twelve():
    curriculum = Curriculum(conjugates(GENERATORS["d4"]))
    recipe = Recipe(steps=300, batch=128, rate=0.01, schedule="cosine")
    (family,) = train(Arm(Architecture(dynamics="projective"), recipe, curriculum), [0])
    panel = Panel.draw("d4", 200, 12, np.random.default_rng(0))
    assert panel.begin(family).after(panel.words).accuracy() > 0.9


def test_a_weight_ramps_between_its_two_steps():
    term = Term(losses.gram, 2.0, ramp=(10, 20))
    assert [term.weight_at(step) for step in (0, 10, 15, 20, 99)] == [0, 0, 1, 2, 2]
    assert Term(losses.gram, 2.0).weight_at(0) == 2


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_compiled_control_is_exact(kind):
    panel = Panel.draw(kind, 50, 40, np.random.default_rng(0))
    assert panel.begin(compiled()).after(panel.words).margins().tolist() == [1] * 50


def test_a_hard_kernel_is_never_read_and_its_block_never_trained():
    arm = arm_of("hard-kernel")
    first, later = (
        train(replace(arm, recipe=SHORT.model_copy(update={"steps": steps})), [0])[0]
        for steps in (1, 6)
    )
    before, after = (family.operators(GENERATORS["d4"]) for family in (first, later))
    assert not after[:, :7, 7:].any() and not after[:, 7:, :7].any()
    assert not later.decoder[:, 7:].any()
    torch.testing.assert_close(before[:, 7:, 7:], after[:, 7:, 7:])
    assert not torch.allclose(before[:, :7, :7], after[:, :7, :7], atol=0.01)


def test_a_checkpoint_round_trips_and_anything_else_is_refused():
    (family,) = train(arm_of("tanh"), [0])
    assert sum(weight.numel() for weight in family.weights.values()) == 3264
    again = FactoredModel.from_bytes(family.to_bytes())
    assert again.architecture == family.architecture and again.to_bytes() == family.to_bytes()
    with pytest.raises(InputError, match="not a checkpoint"):
        FactoredModel.from_bytes(family.to_bytes()[:-1])
    with pytest.raises(InputError, match="do not fit"):
        FactoredModel.from_bytes(replace(family, architecture=Architecture()).to_bytes())
