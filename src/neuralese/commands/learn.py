"""`learn`."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from neuralese.commands.certify import CUT, labelled, outcome, require_whole
from neuralese.commands.options import Location
from neuralese.commands.text import View, about_lines, order_lines, table
from neuralese.impl.learning.checking import learn_checked
from neuralese.impl.learning.comparing import convention, first_difference
from neuralese.impl.learning.subjects import load_alone
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.machines.machine import UNDEFINED, Machine, listing
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.machines.writing import require_task_file, task_fields, write_task
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.errors import InputError
from neuralese.spec.learning import AgainstTask, Convention, LearnResult
from neuralese.spec.witness import LabelledWitness
from neuralese.spec.words import word_text

SHOWN_STATES = 24
SHOWN_LETTERS = 8


def learn(
    model: ModelLike,
    *,
    task: TaskLike | None = None,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    out: Location | None = None,
    budget: float | None = None,
    depth: int | None = None,
    max_states: int | None = None,
    seed: int = 0,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
    device: str | None = None,
) -> LearnResult:
    """Find the smallest machine that a model follows, and how far it follows it.

    Args:
        task: A task to compare the machine with. Its answers play no part in the learning.
        letters: The names of the letters in the model's order, as a,b,c.
        out: A file for the machine, as DOT if it ends in .dot and else as JSON.
        budget: A cap in seconds, once the model is loaded. Above 8, it also buys a longer search.
        depth: Ask only about words up to this length, rather than all words.
        max_states: Take no departure for drift that a machine of this many states can explain.
        seed: The same seed gives the same result, unless the budget cuts the search.
    """
    Budget.of(budget)
    require_whole("the depth", 1 if depth is None else depth, 1)
    require_whole("the number of states", 1 if max_states is None else max_states, 1)
    require_whole("the seed", seed, 0)
    if task is not None:
        subject = load_subject(
            model,
            task,
            dynamics=dynamics,
            device=device,
            letters=letters,
            classes=classes,
            start=start,
            labels=labels,
        )
    elif classes is None and start is None and labels is None:
        subject = load_alone(model, dynamics, device, letters)
    else:
        raise InputError("--classes, --start and --labels describe a task, and need --task")
    given = subject.machine
    if out is not None:
        require_task_file(Path(out), given.alphabet)
    chosen, found = learn_checked(
        subject, Budget.of(budget), seed=seed, depth=depth, max_states=max_states
    )
    learned, entries = chosen.machine, chosen.hypothesis.table.observations[: len(given.starts)]
    by_index = replace(learned, class_names=tuple(map(str, range(len(given.classes)))))
    if out is not None:
        write_task(by_index, Path(out))
    verdict: Literal["proved", "refuted", "undecided"] = "undecided"
    if found.witness or found.proved >= (depth or math.inf):
        verdict = "refuted" if found.witness else "proved"
    return LearnResult(
        subject=found.subject.about.model_copy(
            update={"missing_transitions": given.missing_transitions}
        ),
        verdict=verdict,
        machine=task_fields(by_index),
        states=learned.states,
        proved_depth="all" if found.proved == math.inf else int(found.proved),
        method=found.method,
        witness=labelled(learned, found.witness) if found.witness else None,
        settled=chosen.settled,
        entry_errors=int(
            ((entries != UNDEFINED) & (entries != learned.observe(learned.starts))).sum()
        ),
        comparison=None if task is None else _comparison(learned, given),
        depth=depth,
        file=None if out is None else os.fspath(out),
        seed=seed,
        cut=found.cut,
        notes=(*dict.fromkeys(found.notes), *[CUT] * found.cut),
        letters=given.alphabet,
        classes=given.classes,
    )


def _comparison(learned: Machine, task: Machine) -> AgainstTask:
    states, names = minimal_quotient(task).machine.states, task.classes
    if (differing := first_difference(learned, task)) is None:
        return AgainstTask(same=True, task_states=states, difference=None, explanation=None)
    word, given, wanted = differing
    start = int(task.starts[word.row])
    difference = LabelledWitness(
        start=start,
        start_name=task.state_name(start),
        word=task.spell(word.letters),
        expected=names[wanted],
        decided=(*names, None)[given],
    )
    explanation = None
    if reading := convention(learned, task):
        letters = zip(task.alphabet, task.spell(reading.letters), strict=True)
        explanation = Convention(
            reversed=reading.reverse,
            letters={own: meant for own, meant in letters if own != meant},
            classes={names[a]: names[b] for a, b in sorted(reading.classes.items()) if a != b},
        )
    return AgainstTask(
        same=False, task_states=states, difference=difference, explanation=explanation
    )


def view(result: LearnResult) -> View:
    yield from about_lines(result.subject)
    yield from order_lines(result.letters, result.classes)
    yield f"states: {result.states:,}"
    if result.states <= SHOWN_STATES and len(result.letters) <= SHOWN_LETTERS:
        yield from _transitions(result)
    parts = [_extent(result.proved_depth) + (f" ({result.method})" if result.method else "")]
    if result.witness:
        parts.append(f"it departs on a word of length {len(result.witness.word):,}")
    elif result.verdict == "undecided":
        parts.append("no departure found")
    yield f"{result.verdict}: {'; '.join(parts)}"
    if witness := result.witness:
        yield f"witness: from state {witness.start}, {word_text(witness.word)}: {outcome(witness)}"
    if not result.settled:
        yield "No machine held for long, so this one is only the best of those that were tried."
    if result.entry_errors:
        yield f"starts decided otherwise before any letter: {result.entry_errors:,}"
    if result.comparison:
        yield from _compared(result.comparison)
    if result.file:
        yield f"machine: {result.file}"
    yield from result.notes


def _extent(depth: int | str) -> str:
    if depth == "all":
        return "the model is this machine at every depth"
    if not depth:
        return "no depth proved"
    return f"the model is this machine on every word of length 1 to {depth:,}"


def _transitions(result: LearnResult) -> View:
    machine, shown = result.machine, (*result.classes, "")
    rows = (
        [
            f"{state} (start)" if state in machine["starts"] else state,
            shown[observed],
            *("" if row[state] == UNDEFINED else row[state] for row in machine["transitions"]),
        ]
        for state, observed in enumerate(machine["observations"])
    )
    yield table("", ["state", "class", *(f"on {letter}" for letter in result.letters)], rows)


def _compared(comparison: AgainstTask) -> View:
    if (difference := comparison.difference) is None:
        yield "task: this is the task's machine"
        return
    yield (
        f"task: its machine, of {comparison.task_states:,} states, differs from state "
        f"{difference.shown_start} on {word_text(difference.word)}: {outcome(difference)}"
    )
    if (explanation := comparison.explanation) is None:
        return
    ways = ["the other order of composition (the last letter acts first)"] * explanation.reversed
    if explanation.letters:
        pairs = [f"{own} acts as {meant}" for own, meant in explanation.letters.items()]
        ways.append(f"swapped letters ({listing(pairs)})")
    if explanation.classes:
        pairs = [f"{own} stands for {meant}" for own, meant in explanation.classes.items()]
        ways.append(f"swapped classes ({listing(pairs)})")
    yield f"explanation: this is the task's machine with {' and '.join(ways)}"
