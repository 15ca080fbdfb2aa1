"""`minimize`."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import SkipValidation

from neuralese.commands.text import View, missing_lines, order_lines
from neuralese.impl.machines.listed import FileOptions, Labels
from neuralese.impl.machines.load import TaskLike, read_task
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.machines.mealy import Mealy
from neuralese.impl.machines.quotient import minimal_mealy, minimal_quotient, separating_word
from neuralese.impl.machines.writing import task_fields, write_task
from neuralese.spec.base import Result, Schema


class Separation(Schema):
    """A shortest word after which two states differ; None if they are equivalent."""

    states: tuple[str, str]
    word: tuple[str, ...] | None
    outcomes: tuple[str | None, str | None] | None
    """The class that each state shows after the word; None where it shows none."""


class MinimizeResult(Result):
    kind: Literal["minimize"] = "minimize"
    states: int
    given_states: int
    reachable_states: int
    complete: bool
    missing_transitions: int = 0
    """Of the given machine."""
    mealy: bool
    letters: tuple[str, ...]
    classes: tuple[str, ...]
    block_of: SkipValidation[list[int]]
    """The quotient state of each given state, or -1 if it is unreachable."""
    state_names: SkipValidation[tuple[str, ...] | None] = None
    """What the task calls each given state, if it names them."""
    quotient: SkipValidation[dict[str, Any]]
    """The quotient as a JSON task. That of a Mealy machine also remembers its last output."""
    separation: Separation | None


def minimize(
    task: TaskLike,
    *,
    separate: tuple[str | int, str | int] | None = None,
    out: str | PathLike[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> MinimizeResult:
    """Find the minimal quotient of a task's reachable states. A partial machine gains no sink.

    Args:
        separate: Two states, by name or number, for which to find a shortest separating word.
        out: A new file for the quotient, as DOT if it ends in .dot and else as JSON.
    """
    written = read_task(task, FileOptions(start, labels))
    if isinstance(written, Mealy):
        graph, (quotient, mealy) = written.graph, minimal_mealy(written)
        minimal = mealy.as_task()
    else:
        graph, quotient = written, minimal_quotient(written)
        minimal = quotient.machine
    separation = None
    if separate is not None:
        shown = written.as_task() if isinstance(written, Mealy) else written
        separation = _separation(shown, *map(graph.state_number, separate))
    if out is not None:
        write_task(minimal, Path(out))
    return MinimizeResult(
        states=quotient.machine.states,
        given_states=graph.states,
        reachable_states=int(np.count_nonzero(quotient.block_of != UNDEFINED)),
        complete=quotient.machine.complete,
        missing_transitions=graph.missing_transitions,
        state_names=graph.state_names,
        mealy=isinstance(written, Mealy),
        letters=graph.alphabet,
        classes=graph.classes,
        block_of=quotient.block_of.tolist(),
        quotient=task_fields(minimal),
        separation=separation,
    )


def _separation(machine: Machine, first: int, second: int) -> Separation:
    states = (machine.state_name(first), machine.state_name(second))
    word = separating_word(machine, first, second)
    if word is None:
        return Separation(states=states, word=None, outcomes=None)
    ends = machine.run(np.array([first, second]), np.array([word, word], dtype=np.int64))
    one, other = ((*machine.classes, None)[shown] for shown in machine.observe(ends))
    return Separation(states=states, word=machine.spell(word), outcomes=(one, other))


def view(result: MinimizeResult) -> View:
    outputs = "on transitions" if result.mealy else "on states"
    missing = "" if result.complete else "; a missing transition stays missing, with no sink"
    yield f"scope: all words from the starts, with outputs {outputs}{missing}"
    yield from missing_lines(result.missing_transitions)
    yield from order_lines(result.letters, result.classes)
    yield (
        f"states: {result.states:,} (of {result.given_states:,} given, "
        f"{result.reachable_states:,} reachable)"
    )
    if (separation := result.separation) is not None:
        pair = " and ".join(separation.states)
        if separation.word is None or separation.outcomes is None:
            yield f"no word separates {pair}"
        else:
            outcomes = " against ".join(shown or "undefined" for shown in separation.outcomes)
            word = " ".join(separation.word) or "the empty word"
            yield f"{pair} are separated by {word}: {outcomes}"
