"""Every problem of a file in one error, so that one round of mending is enough."""

from collections.abc import Iterable

from neuralese.spec.errors import InputError

MOST_PROBLEMS = 40


def refuse(problems: Iterable[object]) -> None:
    """Raise `InputError` with each distinct problem on its own line, if there are any."""
    lines = list(dict.fromkeys(line for p in problems for line in str(p).split("\n")))
    if len(lines) > MOST_PROBLEMS:
        lines[MOST_PROBLEMS:] = [f"and {len(lines) - MOST_PROBLEMS:,} more problems"]
    if lines:
        raise InputError("\n".join(lines))
