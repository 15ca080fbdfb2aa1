"""`neuralese minimize`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import neuralese
from neuralese.cli.options import TaskOption, order_lines
from neuralese.cli.output import Json, emit

if TYPE_CHECKING:
    from neuralese.api.minimize import MinimizeResult


def minimize(
    task: TaskOption,
    *,
    separate: tuple[str, str] | None = None,
    out: Path | None = None,
    json: Json = False,
) -> int:
    """Find the minimal quotient of a task's reachable states.

    Args:
        separate: Two states, by name or number: print a shortest word that tells them apart.
        out: Write the quotient to this new file, as a JSON task.
    """
    return emit(neuralese.minimize(task, separate=separate, out=out), _render, json=json)


def _render(result: "MinimizeResult") -> Iterator[str]:
    outputs = "on transitions" if result.mealy else "on states"
    missing = "" if result.complete else "; a missing transition stays missing, with no sink"
    yield f"scope: all words from the starts, with outputs {outputs}{missing}"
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
