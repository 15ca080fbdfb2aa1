"""The exhaustive audit: plan it, refuse it or run it."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from neuralese.impl.audits.surface import soft
from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.bounded import Bounded
from neuralese.impl.audits.surface.capacity import (
    DEFAULT_BUDGET,
    count_words,
    is_countable,
    require_capacity,
    splits,
)
from neuralese.impl.audits.surface.extremes import watched
from neuralese.impl.audits.surface.sequences import tabulated
from neuralese.impl.audits.surface.shortcut import choose_cut, shortcut
from neuralese.impl.audits.surface.spread import count_threads, over_cluster, over_threads
from neuralese.impl.audits.surface.surface import Failure, Surface
from neuralese.impl.audits.surface.walk import Extent, Walk
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices, Machine, listing
from neuralese.impl.memory import keep_freed_memory
from neuralese.impl.models.subject import Subject
from neuralese.impl.progress import progress
from neuralese.impl.runtime.sequences import Sequences
from neuralese.impl.runtime.stepper import Stepper, own_stepper
from neuralese.impl.runtime.stepping import GraphStepper
from neuralese.impl.runtime.threads import own_threads
from neuralese.spec.errors import InputError

Estimand = Literal["margins", "probabilities", "logits"]

THREADED_SECONDS = 0.2
OBSERVED_SHARE = 0.02
"""What suffix observers usually leave of an estimate, which assumes that no word is skipped."""

LAYER_SECONDS = 8e-9
RECORD_SECONDS = 2e-8
"""For each layer of a word's signature, and for each layer of a history's on top of that."""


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
    instead: Callable[[float], Surface | None] = lambda seconds: None,
) -> Surface:
    """Decide every history up to `history` followed by every suffix up to `horizon`.

    `watch` is told of words as they are decided, in place of a progress bar. It may raise to stop.
    `instead` is told the estimated seconds, or inf if they are too many, and may give the answer.
    """
    _require_request(history, horizon, estimands, budget)
    machine, history, horizon = subject.machine, int(history), int(horizon)
    if sequences := Sequences.of(subject):
        sequences.require_room(history + horizon)
    stepper = own_stepper(subject, history + horizon)
    task_states = machine.starts if origin is None else np.asarray(origin.task_states)
    scope = Extent(history, horizon, "margins" in estimands, len(task_states) if by_start else 1)
    softs = [name for name in get_args(soft.Soft) if name in estimands]
    words = count_words(machine, task_states, scope.longest)
    threads = 1 if scheduler is None else count_threads(scheduler)

    def seconds(history: int, horizon: int) -> float:
        smaller = replace(scope, history=history, horizon=horizon)
        return _estimate(stepper, machine, smaller, words, len(softs), threads)

    with np.errstate(all="ignore"):
        countable = is_countable(history, horizon, words)
        estimate = seconds(history, horizon) if countable else math.inf
        cut = choose_cut(stepper, machine, scope, words) if countable else None
        likely = estimate if cut is None else estimate * OBSERVED_SHARE
        if answer := instead(likely if estimate <= budget else math.inf):
            return answer
        require_capacity(history, horizon, words, seconds, budget)
        walk = Walk(watched(stepper, scope.longest), machine, scope)
        states = walk.stepper.initial() if origin is None else walk.stepper.adopt(origin.states)
        roots = Block(0, states, task_states, np.arange(len(task_states))[:, None])
        keep_freed_memory()
        shown = nullcontext(watch) if watch else progress("audit", sum(words), "words")
        with own_threads(stepper.seconds) as cores, shown as walk.advance, ExitStack() as stack:
            method = None
            if cut is not None:
                method = shortcut(stepper, cut, scope.longest)
            elif origin is None and sequences and scope.longest > 0:
                method = tabulated(sequences, len(machine.classes), scope.longest, words)
            elif origin is None:
                method = Bounded.plan(subject, stepper, scope, words)
            shared = cores > 1 and likely > THREADED_SECONDS and watch is None
            if scheduler is not None and scope.longest > 0:
                walk.handover = over_cluster(walk, words, method, scheduler, threads)
            elif shared and scope.longest > 0 and subject.graph is not None:
                stack.enter_context(_side_by_side(subject, walk, roots))
                walk.handover = over_threads(walk, words, method, cores)
            elif method:
                walk.handover = method.handover(walk)
            walk.run(roots)
        ranges = {}
        if softs:
            with progress("soft ranges", _decisions(scope, words), "decisions") as advance:
                extremes = soft.SoftRanges(walk.stepper, machine, horizon, softs)
                ranges = extremes.measure(states, task_states, history, advance)
    return _surface(
        walk, ranges, method=method.name if method else "enumeration", by_start=by_start
    )


def _side_by_side(subject: Subject, walk: Walk, roots: Block) -> AbstractContextManager[object]:
    """Code that was captured changes nothing, so threads may share it once its modes are set."""
    if not isinstance(walk.stepper, GraphStepper):
        walk.stepper.logits(roots.states, walk.scope.longest)  # it learns their size at each length
    calling = getattr(subject.code, "calling", None)
    return calling("step() or readout()", gradients=False) if calling else nullcontext()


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
    for length, count in enumerate(words[: stepped + 1]):
        total += count * LAYER_SECONDS * min(scope.horizon, scope.longest - length)
        total += count * RECORD_SECONDS * scope.horizon * (length <= scope.history)
    total += LAYER_SECONDS * scope.horizon * machine.transitions.size
    per_decision = stepper.seconds + 5e-9 * softs * len(machine.classes)
    return total / threads + (per_decision * _decisions(scope, words) if softs else 0)


def _surface(walk: Walk, ranges: dict[str, Floats], *, method: str, by_start: bool) -> Surface:
    tally, scope = walk.tally, walk.scope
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
