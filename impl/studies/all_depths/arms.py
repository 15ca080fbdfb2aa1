"""What is trained, and the models that are then compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from scipy.linalg import hadamard
from torch import Tensor

from neuralese.impl.graphs.model import ArrayModel, array_model
from neuralese.impl.machines.families import GENERATORS, STATES
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.study import Run
from neuralese.impl.training.curriculum import Batch, Curriculum, conjugates
from neuralese.impl.training.dynamics import OperatorModel
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Architecture, Recipe, Settings
from neuralese.impl.training.stack import TANH_START_GAIN
from neuralese.impl.training.trainer import Arm, Forward, Term
from neuralese.impl.training.unrolled import SHARED, UnrolledModel, train_unrolled

SQUARE = np.array([[1, 2, 3, 0, 5, 6, 7, 4], [0, 3, 2, 1, 7, 6, 5, 4]])
"""D4 on a square's vertices 0–3 and edges 4–7. The flip fixes two vertices."""


class Fit(Settings):
    architecture: Architecture
    recipe: Recipe


class Shaped(Settings):
    """The continuous model's recipe."""

    continuous: Fit
    shaping_from: PositiveInt
    """The step at which its two extra losses begin."""
    anchor_weight: NonNegativeFloat
    saturation_weight: NonNegativeFloat

    def continuous_arm(self) -> Arm:
        onset = (self.shaping_from, self.shaping_from)
        terms = (
            Term(_anchor_distance, self.anchor_weight, onset),
            Term(_unsaturation, self.saturation_weight, onset),
        )
        return replace(_arm(self.continuous, Curriculum(conjugates(SQUARE))), terms=terms)


class AllDepths(Shaped):
    projective: Fit
    retraction: Fit
    non_recurrent: Fit
    examples: PositiveInt
    depths: tuple[PositiveInt, ...]
    coverage_examples: PositiveInt
    coverage_depth: PositiveInt
    prefix: PositiveInt
    suffix: PositiveInt
    fitting_depth: PositiveInt


@dataclass(frozen=True)
class Mislabelled(Batch):
    labels: Tensor

    @cached_property
    def targets(self) -> Tensor:
        return self.labels


class RandomLabels(Curriculum):
    """The same examples, each with an answer drawn afresh."""

    def batches(
        self, recipe: Recipe, rngs: Sequence[np.random.Generator], device: str
    ) -> Iterator[Batch]:
        label_rngs = [rng.spawn(1)[0] for rng in rngs]
        for batch in super().batches(recipe, rngs, device):
            labels = np.stack([rng.integers(STATES, size=recipe.batch) for rng in label_rngs])
            yield Mislabelled(**vars(batch), labels=torch.tensor(labels, device=device))


class SoftRetraction(OperatorModel):
    """The anchors, weighted by the decoder's probabilities."""

    def retract(self, image: Tensor) -> Tensor:
        return self.readout(image).softmax(-1) @ self.starts


@dataclass(frozen=True)
class Contender:
    """One model of one arm."""

    arm: str
    seed: int
    parameters: int
    bind: Callable[[Indices], OperatorModel | UnrolledModel]
    family: FactoredModel | None = None
    """Set where the array form can state the dynamics, as a certificate needs."""

    @classmethod
    def of(cls, arm: str, seed: int, family: FactoredModel) -> "Contender":
        return cls(arm, seed, _count([family]), family.bind, family)

    def arrays(self) -> ArrayModel | None:
        """The model over all permutations, with each entry's matrix multiplied out."""
        if self.family is None:
            return None
        family = self.family.to("cpu")
        starts = dict.fromkeys(("initial", "anchors"), family.anchors)
        named = {"entries": family.entries, "readout": family.decoder, **starts}
        return array_model(family.architecture.dynamics, {n: t.numpy() for n, t in named.items()})


def arms(settings: AllDepths) -> dict[str, Arm]:
    square, regular = Curriculum(conjugates(SQUARE)), Curriculum(conjugates(GENERATORS["d4"]))
    continuous = settings.continuous_arm()
    return {
        "continuous": continuous,
        "random_labels": replace(continuous, curriculum=RandomLabels(square.tables)),
        "no_fixed_points": replace(continuous, curriculum=regular),
        "projective": _arm(settings.projective, square),
        "projective_no_fixed_points": _arm(settings.projective, regular),
        "soft_retraction": _arm(settings.retraction, square),
    }


def train_non_recurrent(run: Run[AllDepths]) -> dict[str, bytes]:
    """One checkpoint for each layer, as the arms `layer_1`, `layer_2` and so on."""
    arm = _arm(run.settings.non_recurrent, Curriculum(conjugates(SQUARE)))
    trained = cache(partial(train_unrolled, arm, run.seeds, run.device))

    def checkpoint(cell: int, layer: int) -> bytes:
        return trained()[cell][layer].to_bytes()

    return {
        (name := f"layer_{layer + 1}.{seed}"): run.work.keep(name, partial(checkpoint, cell, layer))
        for cell, seed in enumerate(run.seeds)
        for layer in range(max(arm.recipe.lengths))
    }


def contenders(run: Run[AllDepths]) -> list[Contender]:
    """Every arm of every seed. Hard retraction and the label baseline share their dynamics."""
    found: list[Contender] = []
    layers: dict[int, list[FactoredModel]] = {}
    for cell in run.cells():
        seed, family = cell.seed, cell.family
        if cell.arm.startswith("layer_"):
            layers.setdefault(seed, []).append(family)
        elif cell.arm == "soft_retraction":
            found.append(Contender(cell.arm, seed, _count([family]), partial(_soft, family)))
            found.append(Contender.of("hard_retraction", seed, family))
        else:
            found.append(Contender.of(cell.arm, seed, family))
        if cell.arm == "projective":
            found.append(Contender.of("decode_label_reembed", seed, _reembedding(family)))
    for seed, stack in layers.items():
        found.append(Contender("non_recurrent", seed, _count(stack), partial(_unrolled, stack)))
    return found


def compiled(chart: int) -> Contender:
    """A tanh model built by hand. Each chart codes the labels by its own orthogonal signs."""
    rng = np.random.default_rng(chart)
    signs = rng.permutation(hadamard(STATES)) * rng.choice([-1, 1], STATES)
    codes = torch.tensor(signs, dtype=torch.float32)
    entries = torch.einsum("sc,tr->strc", codes, codes) * TANH_START_GAIN / STATES
    weights = {"embedding": codes, "entries": entries, "decoder": codes}
    architecture = Architecture(dynamics="tanh", start="tanh")
    return Contender.of("compiled", chart, FactoredModel(architecture, weights))


def distinct_tables(tables: Indices) -> Indices:
    """Each permutation in `tables[..., 8]`, once."""
    rows = tables.reshape(-1, STATES)
    return rows[np.unique(rows @ STATES ** np.arange(STATES), return_index=True)[1]]


def _arm(fit: Fit, curriculum: Curriculum) -> Arm:
    return Arm(fit.architecture, fit.recipe, curriculum)


def _anchor_distance(forward: Forward) -> Tensor:
    """From the last state to the anchor of the terminal answer, which is all that is supervised."""
    return (forward.states[-1] - forward.stack.embed(forward.batch.targets)).square().sum(1).mean(1)


def _unsaturation(forward: Forward) -> Tensor:
    return (1 - forward.states[-1].square()).mean((1, 2))


def _reembedding(family: FactoredModel) -> FactoredModel:
    """Decode after each letter, and go on from that label's mean state after a training letter.

    A projective model's own embeddings would be a straw man: some decode as another label.
    """
    tables = _square_letters()
    model = family.bind(tables)
    states = model.settle(model.starts @ model.operators.mT)
    means = torch.stack([states[torch.tensor(tables == label)].mean(0) for label in range(STATES)])
    return replace(family, weights=family.weights | {"embedding": means}).with_dynamics("retract")


@cache
def _square_letters() -> Indices:
    return distinct_tables(conjugates(SQUARE))


def _soft(family: FactoredModel, tables: Indices) -> OperatorModel:
    hard = family.bind(tables)
    return SoftRetraction(hard.dynamics, hard.operators, hard.decoder, hard.starts)


def _unrolled(layers: Sequence[FactoredModel], tables: Indices) -> UnrolledModel:
    return UnrolledModel([layer.bind(tables) for layer in layers])


def _count(layers: Sequence[FactoredModel]) -> int:
    """Trained numbers. The layers of one model share their embedding and decoder."""
    return sum(
        weight.numel()
        for position, layer in enumerate(layers)
        for name, weight in layer.weights.items()
        if position == 0 or name not in SHARED
    )
