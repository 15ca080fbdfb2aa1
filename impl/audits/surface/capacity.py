"""The size of a request, and the refusal of one that cannot finish."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.errors import TooLargeError

DEFAULT_BUDGET = 3600.0
MAX_LENGTH = 10_000
MAX_CELLS = 100_000
MAX_WORDS = 2.0**62


def count_words(machine: Machine, task_states: Indices, longest: int) -> list[float]:
    """How many words of each length stay inside the machine. Stops once they are past counting."""
    words = [float(len(task_states))]
    letters, sources = np.nonzero(machine.transitions != UNDEFINED)
    targets = machine.transitions[letters, sources]
    reaching = np.bincount(task_states, np.ones(len(task_states)), minlength=machine.states)
    while len(words) <= min(longest, MAX_LENGTH) and words[-1] < MAX_WORDS:
        if machine.complete:
            words.append(words[-1] * machine.letters)
        else:
            reaching = np.bincount(targets, reaching[sources], minlength=machine.states)
            words.append(float(reaching.sum()))
    return words


def splits(history: int, horizon: int) -> list[int]:
    """For each length, in how many ways a word is a history followed by a suffix."""
    longest = history + horizon
    return [min(n, history, horizon, longest - n) + 1 for n in range(longest + 1)]


def is_countable(history: int, horizon: int, words: Sequence[float]) -> bool:
    longest = history + horizon
    within = longest <= MAX_LENGTH and (history + 1) * (horizon + 1) <= MAX_CELLS
    return within and longest < len(words) and words[longest] < MAX_WORDS


def require_capacity(
    history: int,
    horizon: int,
    words: Sequence[float],
    seconds: Callable[[int, int], float],
    budget: float,
) -> None:
    """Refuse a rectangle that is past a limit or whose estimate in `seconds` is over budget."""

    def obstacle(history: int, horizon: int, allowed: float) -> str | None:
        if history + horizon > MAX_LENGTH or (history + 1) * (horizon + 1) > MAX_CELLS:
            return f"is past the limit of {MAX_LENGTH:,} letters or {MAX_CELLS:,} cells"
        if not is_countable(history, horizon, words):
            return "would take centuries"
        estimate = seconds(history, horizon)
        if estimate == math.inf:
            return "needs more memory for its probabilities or logits than an audit may use"
        if estimate > allowed:
            return f"may take {_duration(estimate)}, over the --budget of {_duration(budget)}"
        return None

    def shrunk(total: int) -> tuple[int, int]:
        """The rectangle inside the request with this L + H that is nearest to a square."""
        kept = min(history, max(total - horizon, (total + 1) // 2))
        return kept, total - kept

    if (reason := obstacle(history, horizon, budget)) is None:
        return
    totals = range(min(history + horizon, MAX_LENGTH + 1))
    # A little room, so that a second measurement of the same model accepts the suggestion.
    fitting = bisect_right(totals, False, key=lambda n: bool(obstacle(*shrunk(n), 0.8 * budget)))
    largest = "--history {} --horizon {}".format(*shrunk(max(0, fitting - 1)))
    raise TooLargeError(
        f"history {history} and horizon {horizon} make {_size(history, horizon, words)} decisions, "
        f"which is too large: it {reason}. The largest rectangle that fits is {largest}"
    )


def _size(history: int, horizon: int, words: Sequence[float]) -> str:
    if history + horizon < len(words):
        total = sum(int(n) * ways for n, ways in zip(words, splits(history, horizon), strict=False))
        return f"{total:,}" if total < 2**53 else f"about {total:.2e}"
    if words[-1] < MAX_WORDS:
        return f"more than {sum(words):,.0f}"
    growth = words[-1] / words[-2]
    repeats = (growth / (growth - 1)) ** (bool(history) + bool(horizon)) if growth > 1 else 1
    remaining = min(history + horizon - len(words) + 1, 10**18)
    digits = math.log10(words[-1] * repeats) + remaining * math.log10(growth)
    return f"about {10 ** (digits % 1):.2f}e+{int(digits)}"


def _duration(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3_600)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
