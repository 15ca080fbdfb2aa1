"""`kernel`."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from neuralese.commands.text import View, order_lines, table
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.linear.matrices import Array
from neuralese.impl.linear.ranks import RankProfile, observable_ranks, reachable_ranks
from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.load import TaskLike, load_task
from neuralese.impl.models.subject import ModelLike, resolve_model
from neuralese.spec.errors import InputError, TooLargeError
from neuralese.spec.ranks import Direction, Horizon, Kernel, Ranks

MAX_WORK = 2**36
"""Letters × dimension³: a few minutes at worst."""
WIDE_SPREAD = 8
"""Past a factor of 2 to this power between units, the rank in the given ones is found too."""
SHOWN_WORDS = 12
SHOWN_LETTERS = 16


def kernel(
    model: ModelLike,
    *,
    dynamics: str | None = None,
    centred: bool = False,
    tolerance: float | None = None,
    keep_units: bool = False,
    task: TaskLike | None = None,
    letters: Sequence[str] | None = None,
) -> Kernel:
    """Observable and reachable rank by horizon. Exits 3 if no gap decides the observable rank.

    Args:
        centred: Observe the logits less their mean, as a softmax does, in place of the raw logits.
        tolerance: A fixed relative threshold for singular values. By default it follows the
            weights' dtype.
        keep_units: Do not balance the coordinates, so that tiny entries count as noise.
        task: A task whose letters name the operators.
    """
    arrays = _linear_arrays(model, dynamics)
    operators, names = _generators(arrays, task, letters)
    if len(operators) * arrays.dimension**3 > MAX_WORK:
        largest = int((MAX_WORK / len(operators)) ** (1 / 3))
        raise TooLargeError(
            f"with {len(operators)} letters the limit is {largest:,} dimensions, "
            f"and the model has {arrays.dimension:,}"
        )
    observe = partial(
        observable_ranks, operators, arrays.readout, centred=centred, tolerance=tolerance
    )
    seen = observe(balance=not keep_units)
    plain = observe(balance=False).ranks[-1] if seen.spread > WIDE_SPREAD else seen.ranks[-1]
    reached = reachable_ranks(
        operators, arrays.initial, tolerance=tolerance, balance=not keep_units
    )
    return Kernel(
        **_fields(seen, names),
        dimension=arrays.dimension,
        dynamics=arrays.dynamics,
        interface="centred_logits" if centred else "logits",
        letters=tuple(names),
        hidden=tuple(map(tuple, seen.complement(len(seen.cuts)).tolist())),
        unbalanced_rank=plain if plain < seen.ranks[-1] else None,
        reachable=Ranks(**_fields(reached, names)),
    )


def _linear_arrays(model: ModelLike, dynamics: str | None) -> OperatorArrays:
    graph = resolve_model(model, dynamics)
    arrays = graph.arrays if isinstance(graph, Graph) else None
    if not isinstance(arrays, OperatorArrays):
        raise InputError("kernel needs an array model with linear or projective dynamics")
    if arrays.dynamics not in ("linear", "projective"):
        raise InputError(
            f"{arrays.dynamics} dynamics are not linear, so they have no observable kernel; "
            "--dynamics linear gives the ranks of the matrices alone"
        )
    return arrays


def _generators(
    arrays: OperatorArrays, task: TaskLike | None, letters: Sequence[str] | None
) -> tuple[Array, list[str]]:
    """Operators whose span holds every letter's, and their names."""
    if task is None and arrays.entries is not None:
        task = f"permutations-{len(arrays.entries)}"
    if task is not None:
        letters = arrays.fit(load_task(task, letters=letters)).alphabet
    elif letters is None:
        letters = [str(letter) for letter in range(arrays.letters)]
    if len(letters) != arrays.letters:
        raise InputError(f"{len(letters)} letter names for a model with {arrays.letters} letters")
    if arrays.entries is None:
        return arrays.matrices(), list(letters)
    # M(π) is linear in the matrix of π, and the permutations that move at most two points other
    # than 0 span all those matrices. So fewer than 2n² letters stand for n!.
    tables = all_permutations(len(arrays.entries))
    moved = tables != np.arange(tables.shape[1])
    spanning = np.flatnonzero(moved[:, 1:].sum(axis=1) <= 2)
    return arrays.matrices(spanning), [letters[letter] for letter in spanning.tolist()]


def _fields(profile: RankProfile, names: Sequence[str]) -> dict[str, Any]:
    directions = [
        Direction(row=row, word=tuple(names[letter] for letter in word))
        for row, word in profile.sources
    ]
    horizons = (
        Horizon(
            rank=rank,
            tolerance=cut.tolerance,
            smallest_kept=cut.smallest_kept if cut.rank else None,
            largest_dropped=cut.largest_dropped if cut.rank < len(cut.values) else None,
            directions=tuple(directions[rank - cut.rank : rank]),
        )
        for rank, cut in zip(profile.ranks, profile.cuts, strict=True)
    )
    return {
        "ranks": tuple(profile.ranks),
        "status": "decided" if profile.decided else "undecided",
        "gap": profile.gap if math.isfinite(profile.gap) else None,
        "precision": profile.precision,
        "horizons": tuple(horizons),
    }


def view(result: Kernel) -> View:
    observer = "centred logits" if result.interface == "centred_logits" else "raw logits"
    scale = ", up to a positive scale" if result.dynamics == "projective" else ""
    yield f"Linear observer of the {observer}{scale}; {result.dimension} dimensions."
    yield next(order_lines(result.letters, ()))
    yield from _section("Observable", "logit", result)
    if result.status == "decided":
        yield f"Hidden from every word: {len(result.hidden)} of {result.dimension} dimensions."
    if result.unbalanced_rank is not None:
        yield (
            f"Rank {result.unbalanced_rank} shows in the units given. The rest comes through "
            "entries that are tiny in those units; if they are noise, pass --keep-units."
        )
    yield ""
    yield from _section("Reachable", "start", result.reachable)


def _section(title: str, origin: str, found: Ranks) -> View:
    header = ("Horizon", "Rank", "Tolerance", "Least kept", "Most dropped", f"New ({origin}: word)")
    yield table(title, header, ((h, *_cells(horizon)) for h, horizon in enumerate(found.horizons)))
    basis = f"{found.precision} weights" + (f"; gap {found.gap:.3g}" if found.gap else "")
    if found.status == "decided":
        yield f"{title} rank {found.ranks[-1]} ({basis})."
    else:
        yield (
            f"{title} rank undecided: no clear gap parts the singular values from the tolerance "
            f"({basis}). At this tolerance it is {found.ranks[-1]}."
        )


def _cells(horizon: Horizon) -> Iterator[object]:
    yield horizon.rank
    for value in (horizon.tolerance, horizon.smallest_kept, horizon.largest_dropped):
        yield "" if value is None else f"{value:.1e}"
    words = [_spelt(direction) for direction in horizon.directions[:SHOWN_WORDS]]
    yield "; ".join(words + ["…"] * (len(horizon.directions) > SHOWN_WORDS))


def _spelt(direction: Direction) -> str:
    rest = " …" if len(direction.word) > SHOWN_LETTERS else ""
    word = " ".join(direction.word[:SHOWN_LETTERS]) + rest
    return f"{direction.row}: {word}" if word else str(direction.row)
