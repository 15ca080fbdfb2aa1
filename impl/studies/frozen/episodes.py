"""D4 episodes and their rollouts, as every frozen-checkpoint study uses them.

The family encodes both slots alike, so these episodes keep R in slot 0 and F in slot 1.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from neuralese.impl.audits.rollouts import Rollout, episode_alphabets
from neuralese.impl.linear.matrices import Array
from neuralese.impl.machines import families
from neuralese.impl.machines.families import GENERATORS, STATES, episode_machine
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.panels import Panel
from neuralese.impl.studies.study import Run, Tables, Trained, labelled, merged
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings

S = TypeVar("S", bound=Settings)

LETTERS = "RF"
ELEMENTS = ("", "R", "RR", "RRR", "F", "FR", "FRR", "RF")
"""A shortest word for each element of D4, in the order of `elements`."""


def spell(letters: Iterable[int]) -> str:
    return "".join(LETTERS[letter] for letter in letters)


def elements(words: Indices) -> Indices:
    """The element of D4 that each of `words[rows, length]` acts as. The identity is 0."""
    return episode_machine(GENERATORS["d4"]).run(np.zeros(len(words), dtype=np.int64), words)


def draw_episodes(count: int, rng: np.random.Generator, family: families.Family = "d4") -> Indices:
    """`tables[count, 2, 8]`, with generator g in slot g."""
    return Panel.draw(family, count, 0, rng).generators


def audited(family: FactoredModel) -> FactoredModel:
    """The checkpoint as these studies run it: in float64, normalised after each step."""
    return family.to(torch.float64).with_dynamics("projective")


def begin(family: FactoredModel, tables: Indices, starts: Indices | None = None) -> Rollout:
    """One episode `tables[2, 8]` from every start, or many episodes `tables[E, 2, 8]`.

    Many run from every start, as row `8 * episode + start`, or each from its own of `starts[E]`.
    """
    model, machine = family.bind(tables), episode_machine(tables)
    if tables.ndim == 2:
        return Rollout.begin(model, machine)
    episodes = np.arange(len(tables))
    if starts is None:
        episodes, starts = np.divmod(np.arange(len(tables) * STATES), STATES)
    return Rollout.begin(model, machine, starts, episode_alphabets(episodes))


def as_array(tensor: torch.Tensor) -> Array:
    return tensor.detach().cpu().numpy()


def word_products(operators: Array, length: int) -> Array:
    """M_w for every word of one length over `operators[letters, d, d]`, in lexicographic order."""
    products = np.eye(operators.shape[-1])[None]
    for _ in range(length):
        products = (operators[None] @ products[:, None]).reshape(-1, *products.shape[1:])
    return products


def each_with_own_episodes(
    run: Run[S], observe: Callable[[FactoredModel, S, Indices], Tables]
) -> Tables:
    """`observe` of each checkpoint on its own part of `bank["tables"][checkpoints, E, 2, 8]`."""
    jobs = list(zip(run.cells(), run.bank["tables"], strict=True))
    return merged(run.map(partial(_observe, observe, run.settings), jobs))


def _observe(
    observe: Callable[[FactoredModel, S, Indices], Tables],
    settings: S,
    job: tuple[Trained, Indices],
) -> Tables:
    cell, tables = job
    # Small torch and NumPy products take turns here. With threads in both, each pool spins while
    # the other works, so only torch follows the thread count.
    with threadpool_limits(1, user_api="blas"):
        return labelled(observe(audited(cell.family), settings, tables), seed=cell.seed)
