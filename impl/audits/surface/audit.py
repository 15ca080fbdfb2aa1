"""The exhaustive audit: plan it, refuse it or run it."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from neuralese.impl.audits.surface import soft
from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.capacity import (
    DEFAULT_BUDGET,
    count_words,
    require_capacity,
    splits,
)
from neuralese.impl.audits.surface.extremes import watched
from neuralese.impl.audits.surface.sequences import tabulated
from neuralese.impl.audits.surface.shortcut import choose_cut, shortcut
from neuralese.impl.audits.surface.spread import count_threads, spread
from neuralese.impl.audits.surface.surface import Failure, Surface
from neuralese.impl.audits.surface.walk import Extent, Walk
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices, Machine, listing
from neuralese.impl.memory import keep_freed_memory
from neuralese.impl.models.subject import Subject
from neuralese.impl.progress import progress
from neuralese.impl.runtime.sequences import Sequences
from neuralese.impl.runtime.stepper import Stepper, fastest_stepper, own_stepper
from neuralese.spec.errors import InputError

Estimand = Literal["margins", "probabilities", "logits"]


@dataclass(frozen=True)
class Origin:
    """States to start from in place of the model's own, and the task state of each row."""

    states: Any
    task_states: Indices


def audit_surface(
    subject: Subject,
    history: int,
    horizon: int,
    *,
    origin: Origin | None = None,
    estimands: Collection[str] = (),
    by_start: bool = False,
    budget: float = DEFAULT_BUDGET,
    scheduler: str | None = None,
    watch: Callable[[float], object] | None = None,
) -> Surface:
    """Decide every history up to `history` followed by every suffix up to `horizon`.

    `watch` is told of words as they are decided, in place of a progress bar. It may raise to stop.
    """
    _require_request(history, horizon, estimands, budget)
    machine, history, horizon = subject.machine, int(history), int(horizon)
    if sequences := Sequences.of(subject):
        sequences.require_room(history + horizon)
    stepper = (fastest_stepper if origin is None else own_stepper)(subject, history + horizon)
    task_states = machine.starts if origin is None else np.asarray(origin.task_states)
    scope = Extent(history, horizon, "margins" in estimands, len(task_states) if by_start else 1)
    softs = [name for name in get_args(soft.Soft) if name in estimands]
    words = count_words(machine, task_states, scope.longest)
    threads = 1 if scheduler is None else count_threads(scheduler)

    def seconds(history: int, horizon: int) -> float:
        smaller = replace(scope, history=history, horizon=horizon)
        return _estimate(stepper, machine, smaller, words, len(softs), threads)

    with np.errstate(all="ignore"):
        require_capacity(history, horizon, words, seconds, budget)
        stepper = watched(stepper, scope.longest)
        states = stepper.initial() if origin is None else stepper.adopt(origin.states)
        roots = Block(0, states, task_states, np.arange(len(task_states))[:, None])
        walk = Walk(stepper, machine, scope)
        cut = choose_cut(stepper, machine, scope, words)
        if scheduler is not None and scope.longest > 0:
            walk.handover = spread(walk, words, cut, scheduler, threads)
        elif sequences and origin is None and scope.longest > 0:
            walk.handover = tabulated(walk, sequences, words)
        elif cut is not None:
            walk.handover = shortcut(walk, cut)
        keep_freed_memory()
        shown = nullcontext(watch) if watch else progress("audit", sum(words), "words")
        with shown as walk.advance:
            walk.run(roots)
        ranges = {}
        if softs:
            with progress("soft ranges", _decisions(scope, words), "decisions") as advance:
                extremes = soft.SoftRanges(stepper, machine, horizon, softs)
                ranges = extremes.measure(states, task_states, history, advance)
    return _surface(walk, ranges, observed=bool(cut and walk.handover), by_start=by_start)


def _require_request(history: int, horizon: int, estimands: Collection[str], budget: float) -> None:
    for name, length in (("history", history), ("horizon", horizon)):
        if not isinstance(length, int | np.integer) or isinstance(length, bool) or length < 0:
            raise InputError(f"{name} must be a whole number of letters, 0 or more, not {length!r}")
    if unknown := sorted(set(estimands) - set(get_args(Estimand))):
        raise InputError(
            f"unknown estimand {listing(unknown)}; choose from {listing(get_args(Estimand))}"
        )
    if not budget > 0:
        raise InputError(f"the budget must be a positive number of seconds, not {budget}")


def _decisions(scope: Extent, words: Sequence[float]) -> float:
    ways = splits(scope.history, scope.horizon)
    return sum(count * way for count, way in zip(words, ways, strict=False))


def _estimate(
    stepper: Stepper,
    machine: Machine,
    scope: Extent,
    words: Sequence[float],
    softs: int,
    threads: int,
) -> float:
    """Seconds, if no suffix can be skipped. Soft estimands are not shared among threads."""
    if softs and softs * soft.table_size(machine, scope.horizon) > soft.TABLE_NUMBERS:
        return math.inf
    cut = choose_cut(stepper, machine, scope, words)
    stepped = scope.longest if cut is None else cut
    total = stepper.seconds * sum(words[: stepped + 1])
    total += stepper.seconds / 8 * sum(words[stepped + 1 : scope.longest + 1])
    per_decision = stepper.seconds + 5e-9 * softs * len(machine.classes)
    return total / threads + (per_decision * _decisions(scope, words) if softs else 0)


def _surface(walk: Walk, ranges: dict[str, Floats], *, observed: bool, by_start: bool) -> Surface:
    tally, scope = walk.tally, walk.scope
    method = "suffix observers" if observed else "enumeration"
    return Surface(
        history=scope.history,
        horizon=scope.horizon,
        method=method,
        decisions=tally.decisions,
        errors=tally.errors.sum(axis=1),
        near_ties=tally.near_ties,
        non_finite=tally.non_finite,
        counts=walk.census.counts(walk.machine, walk.folder),
        failure=Failure(tally.witness[0], tally.witness[1:]) if tally.witness else None,
        least_margins=tally.least_margins.min(axis=1) if scope.margins else None,
        ranges=ranges,
        errors_by_start=tally.errors.T if by_start else None,
        least_margins_by_start=tally.least_margins.T if by_start and scope.margins else None,
    )
