"""`kernel`."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from neuralese.commands.text import View, order_lines, table
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.linearising import Switched, require_affine, switched, with_constant
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.learning.subjects import load_alone
from neuralese.impl.linear.ranks import RankProfile, observable_ranks, reachable_ranks
from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject, resolve_model
from neuralese.spec.errors import InputError, TooLargeError
from neuralese.spec.ranks import Direction, Horizon, Kernel, Ranks

MAX_WORK = 2**36
"""Letters × dimension³: a few minutes at worst."""
WIDE_SPREAD = 8
"""Past a factor of 2 to this power between units, the rank in the given ones is found too."""
SHOWN_WORDS = 12
SHOWN_LETTERS = 16
_OBSERVERS = {
    "logits": ("raw logits", "logit"),
    "centred_logits": ("centred logits", "logit"),
    "head_inputs": ("head's inputs", "input"),
}


def kernel(
    model: ModelLike,
    *,
    dynamics: str | None = None,
    centred: bool = False,
    tolerance: float | None = None,
    keep_units: bool = False,
    task: TaskLike | None = None,
    letters: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> Kernel:
    """Observable and reachable rank of a model that is affine in its state. Exits 3 if undecided.

    Args:
        centred: Observe the logits less their mean, as a softmax does, in place of the raw logits.
        tolerance: A fixed relative threshold for singular values. By default it follows the
            weights' dtype.
        keep_units: Do not balance the coordinates, so that tiny entries count as noise.
        task: A task whose letters name the operators.
    """
    found = cast("ModelLike", resolve_model(model, dynamics))
    arrays = found.arrays if isinstance(found, Graph) else None
    if task is None and isinstance(arrays, OperatorArrays) and arrays.entries is not None:
        task = f"permutations-{len(arrays.entries)}"
    if task is not None:
        subject = load_subject(found, task, letters=letters, start=start, labels=labels)
    elif start is None and labels is None:
        subject = load_alone(found, None, None, letters)
    else:
        raise InputError("--start and --labels describe a task, so they need --task")
    if (graph := subject.graph) is None:
        raise InputError(f"a black box has no matrices to take the rank of: {subject.captured}")
    system, names = _system(graph, subject.machine.alphabet)
    if centred and system.before_head:
        raise InputError("--centred needs logits that are affine in the state; this head is not")
    observe = partial(
        observable_ranks, system.operators, system.readout, centred=centred, tolerance=tolerance
    )
    seen = observe(balance=not keep_units)
    plain = observe(balance=False).ranks[-1] if seen.spread > WIDE_SPREAD else seen.ranks[-1]
    reach = partial(reachable_ranks, tolerance=tolerance, balance=not keep_units)
    if system.offsets is None:
        reached = _fields(reach(system.operators, graph.initial), names)
    else:
        reached = _fields(
            reach(*with_constant(system.operators, system.offsets, graph.initial)), names, skipped=1
        )
    return Kernel(
        **_fields(seen, names),
        dimension=graph.dimension,
        dynamics=graph.dynamics,
        interface="head_inputs"
        if system.before_head
        else "centred_logits"
        if centred
        else "logits",
        affine=system.offsets is not None,
        letters=tuple(names),
        hidden=tuple(map(tuple, seen.complement(len(seen.cuts)).tolist())),
        unbalanced_rank=plain if plain < seen.ranks[-1] else None,
        reachable=Ranks(**reached),
    )


def _system(graph: Graph, names: Sequence[str]) -> tuple[Switched, Sequence[str]]:
    """Operators whose span holds every letter's, and their names."""
    arrays = graph.arrays
    if not isinstance(arrays, OperatorArrays) or arrays.dynamics not in ("linear", "projective"):
        require_affine(graph)
        _require_small(graph.letters, graph.dimension)
        return switched(graph), names
    if arrays.entries is None:
        _require_small(graph.letters, graph.dimension)
        return Switched(arrays.matrices(), arrays.readout), names
    # M(π) is linear in the matrix of π, and the permutations that move at most two points other
    # than 0 span all those matrices. So fewer than 2n² letters stand for n!.
    tables = all_permutations(len(arrays.entries))
    moved = tables != np.arange(tables.shape[1])
    spanning = np.flatnonzero(moved[:, 1:].sum(axis=1) <= 2)
    _require_small(len(spanning), graph.dimension)
    return Switched(arrays.matrices(spanning), arrays.readout), [names[int(a)] for a in spanning]


def _require_small(letters: int, dimension: int) -> None:
    if letters * dimension**3 > MAX_WORK:
        largest = int((MAX_WORK / letters) ** (1 / 3))
        raise TooLargeError(
            f"with {letters} letters the limit is {largest:,} dimensions, "
            f"and the model has {dimension:,}"
        )


def _fields(profile: RankProfile, names: Sequence[str], skipped: int = 0) -> dict[str, Any]:
    """An affine hull has one dimension less than its cone, so its first direction is skipped."""
    directions = [
        Direction(row=row, word=tuple(names[letter] for letter in word))
        for row, word in profile.sources
    ]
    horizons = (
        Horizon(
            rank=rank - skipped,
            tolerance=cut.tolerance,
            smallest_kept=cut.smallest_kept if cut.rank else None,
            largest_dropped=cut.largest_dropped if cut.rank < len(cut.values) else None,
            directions=tuple(directions[max(rank - cut.rank, skipped) : rank]),
        )
        for rank, cut in zip(profile.ranks, profile.cuts, strict=True)
    )
    return {
        "ranks": tuple(rank - skipped for rank in profile.ranks),
        "status": "decided" if profile.decided else "undecided",
        "gap": profile.gap if math.isfinite(profile.gap) else None,
        "precision": profile.precision,
        "horizons": tuple(horizons),
    }


def view(result: Kernel) -> View:
    observer, origin = _OBSERVERS[result.interface]
    scale = ", up to a positive scale" if result.dynamics == "projective" else ""
    yield f"Linear observer of the {observer}{scale}; {result.dimension} dimensions."
    if result.interface == "head_inputs":
        yield "The head is not linear: it sees no more than this rank, and may see less."
    yield next(order_lines(result.letters, ()))
    yield from _section("Observable", origin, result)
    if result.status == "decided":
        yield f"Hidden from every word: {len(result.hidden)} of {result.dimension} dimensions."
    if result.unbalanced_rank is not None:
        yield (
            f"Rank {result.unbalanced_rank} shows in the units given. The rest comes through "
            "entries that are tiny in those units; if they are noise, pass --keep-units."
        )
    yield ""
    yield from _section("Reachable", "start", result.reachable)
    if result.affine:
        yield "The step adds offsets, so this is the dimension of the states' affine hull."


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
