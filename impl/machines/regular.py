"""The regular tasks on which state-tracking models are usually compared."""

import numpy as np

from neuralese.impl.machines.exploring import task_from_step
from neuralese.impl.machines.machine import Machine


def counter(modulus: int) -> Machine:
    """The number of ones, modulo `modulus`."""
    counts = np.arange(modulus)
    table = np.stack([counts, (counts + 1) % modulus])
    return Machine(("0", "1"), table, counts, counts[:1], tuple(map(str, counts)))


def cycle_navigation(length: int) -> Machine:
    """The position on a cycle after steps to either side."""
    places = np.arange(length)
    table = (places + np.array([[-1], [0], [1]])) % length
    return Machine(("left", "stay", "right"), table, places, places[:1], tuple(map(str, places)))


def even_pairs() -> Machine:
    """Whether 01 and 10 occur an even number of times in all: the ends of the word agree."""
    return task_from_step(
        lambda ends, letter: (letter if ends == "empty" else ends[0]) + letter,
        alphabet="01",
        start="empty",
        observe=lambda ends: "odd" if ends in ("01", "10") else "even",
        classes=("even", "odd"),
    )


def modular_arithmetic(modulus: int, *, precedence: bool) -> Machine:
    """Numbers and operators alternate, and the value so far is asked after each number.

    A state is a finished sum and an open term, which after an operator awaits a factor.
    """

    def step(state: tuple[int, int, str], letter: int | str) -> tuple[int, int, str] | None:
        total, term, awaited = state
        if isinstance(letter, int):
            return (total, term * letter % modulus, "operator") if awaited == "number" else None
        value = (total + term) % modulus
        if awaited == "number":
            return None
        if letter == "*":
            return (total, term, "number") if precedence else (0, value, "number")
        return value, 1 if letter == "+" else modulus - 1, "number"

    return task_from_step(
        step,
        alphabet=[*range(modulus), "+", "-", "*"],
        start=(0, 1, "number"),
        observe=lambda state: None if state[2] == "number" else sum(state[:2]) % modulus,
        classes=range(modulus),
    )


def flip_flop(values: int) -> Machine:
    """The last value that was set, and 0 before any."""
    held = np.arange(values)
    table = np.vstack([held, np.broadcast_to(held[:, None], (values, values))])
    alphabet = ("keep", *(f"set{value}" for value in held))
    return Machine(alphabet, table, held, held[:1], tuple(map(str, held)))


def flip_flop_language() -> Machine:
    """Instructions to write, read or ignore, each followed by a bit. The first is a write.

    After a read the last bit written is asked, and only that bit may follow.
    """

    def step(state: str, letter: str) -> str | None:
        if state == "empty":
            return "w" if letter == "w" else None
        if state in ("0", "1"):
            return {"w": "w", "r": f"r{state}", "i": f"i{state}"}.get(letter)
        if letter not in "01" or (state[0] == "r" and letter != state[1]):
            return None
        return state[1:] or letter

    observe = {"r0": "0", "r1": "1"}.get
    return task_from_step(step, alphabet="wri01", start="empty", observe=observe, classes="01")
