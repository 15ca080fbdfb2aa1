"""A deterministic finite machine with one observation per state."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralese.spec.errors import InputError

Indices = NDArray[np.int64]

UNDEFINED = -1
"""A transition that a partial machine lacks, or a state at which nothing is observed."""

MAX_CLASSES = 10_000_000
_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")


@dataclass(frozen=True, eq=False)
class Machine:
    """A task. `transitions[a, s]` is the state after letter `a` in state `s`.

    A word that leaves a partial machine, or ends where nothing is observed, asks for no decision.
    Without `class_names` the classes are bare indices, and a model may have more of them.
    """

    alphabet: tuple[str, ...]
    transitions: Indices
    observations: Indices
    starts: Indices
    class_names: tuple[str, ...] | None = None
    state_names: tuple[str, ...] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "alphabet", tuple(self.alphabet))
        for name, axes in (("transitions", 2), ("observations", 1), ("starts", 1)):
            object.__setattr__(self, name, _indices(name, getattr(self, name), axes))
        _require_distinct("letter", self.alphabet)
        _require_distinct("class", self.class_names or ())
        expected = (len(self.alphabet), self.states)
        if self.transitions.shape != expected:
            raise InputError(
                f"transitions has shape {list(self.transitions.shape)}, but {expected[0]} letters "
                f"and {expected[1]} observations need one row per letter: {list(expected)}"
            )
        classes = MAX_CLASSES if self.class_names is None else len(self.class_names)
        _require_range("transitions", self.transitions, UNDEFINED, self.states)
        _require_range("observations", self.observations, UNDEFINED, classes)
        _require_range("starts", self.starts, 0, self.states)
        if self.state_names is not None and len(self.state_names) != self.states:
            raise InputError(f"{len(self.state_names)} state names for {self.states} states")

    @property
    def states(self) -> int:
        return len(self.observations)

    @property
    def letters(self) -> int:
        return len(self.alphabet)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The name of each class, in the order of a model's logits."""
        return self.class_names or tuple(map(str, range(int(self.observations.max()) + 1)))

    @cached_property
    def complete(self) -> bool:
        """Whether every letter is defined in every state."""
        return bool((self.transitions != UNDEFINED).all())

    @cached_property
    def missing_transitions(self) -> int:
        """How many are undefined. States that share a name are copies of one, and count once."""
        missing = (self.transitions == UNDEFINED).sum(axis=0)
        if self.state_names is None or self.complete:
            return int(missing.sum())
        return sum(dict(sorted(zip(self.state_names, missing.tolist(), strict=True))).values())

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the letters in order and the three tables; not of state or class names."""
        content = hashlib.sha256(json.dumps([self.alphabet, self.states]).encode())
        for table in (self.transitions, self.observations, self.starts):
            content.update(table.astype("<i8").tobytes())
        return content.hexdigest()

    def step(self, states: Indices, letters: Indices | int) -> Indices:
        """The state after one letter. `UNDEFINED` stays so."""
        return np.where(states == UNDEFINED, UNDEFINED, self.transitions[letters, states])

    def run(self, states: Indices, words: Indices) -> Indices:
        """The state after each row of `words[rows, length]`. The first letter acts first."""
        for letters in words.T:
            states = self.step(states, letters)
        return states

    def observe(self, states: Indices) -> Indices:
        """The class of each state, or `UNDEFINED` where no decision is asked for."""
        return np.where(states == UNDEFINED, UNDEFINED, self.observations[states])

    def state_name(self, state: int) -> str:
        """What the task's file calls a state, or else its number."""
        if state == UNDEFINED:
            return "undefined"
        return self.state_names[state] if self.state_names else str(state)

    def state_number(self, name: str | int) -> int:
        """Text is first looked up as a state's name; an integer is always its number."""
        if isinstance(name, str) and self.state_names and name in self.state_names:
            return self.state_names.index(name)
        # Where names are themselves numbers, a mistyped one must not pass for a position.
        numbered = isinstance(name, str) and all(map(_NUMBER.fullmatch, self.state_names or [""]))
        if _NUMBER.fullmatch(str(name)) and int(name) < self.states and not numbered:
            return int(name)
        known = listing(list(dict.fromkeys(self.state_names or [f"0..{self.states - 1}"])))
        raise InputError(f"the task has no state {name}; it has {known}")

    def spell(self, word: Iterable[int]) -> tuple[str, ...]:
        """The names of a word's letters."""
        return tuple(self.alphabet[letter] for letter in word)

    def encode(self, word: Iterable[str]) -> Indices:
        """The indices of a word's letters."""
        index = {name: letter for letter, name in enumerate(self.alphabet)}
        try:
            return np.array([index[name] for name in word], dtype=np.int64)
        except KeyError as error:
            raise InputError(f"{error} is not a letter of {listing(self.alphabet)}") from None

    def reordered(
        self, *, letters: Sequence[str] | None = None, classes: Sequence[str] | None = None
    ) -> "Machine":
        """The same task in a model's order. `classes` may add names that no state shows."""
        machine = self
        if letters is not None:
            order = self.encode(map(str, letters))
            _require_listed("letter", self.alphabet, self.spell(order))
            machine = replace(self, alphabet=self.spell(order), transitions=self.transitions[order])
        if classes is not None:
            names = tuple(map(str, classes))
            _require_listed("class", self.classes, names)
            position = {name: index for index, name in enumerate(names)}
            moved = np.array([*(position[name] for name in self.classes), UNDEFINED])
            machine = replace(machine, observations=moved[self.observations], class_names=names)
        return machine

    def fitted(self, *, starts: int, letters: int | None, logits: int) -> "Machine":
        """This task with one class name per logit, or an error if a model of that size misfits."""
        if letters is not None and letters != self.letters:
            raise InputError(
                f"the model has {letters} letters, but the task has {self.letters}: "
                f"{listing(self.alphabet)}"
            )
        if starts != len(self.starts):
            raise InputError(
                f"the model has {starts} initial states, but the task has {len(self.starts)} "
                "starts; it needs one row per start"
            )
        if logits == len(self.classes):
            return self
        if logits < len(self.classes) or self.class_names is not None:
            raise InputError(
                f"the model's readout gives {logits} logits, but the task has "
                f"{len(self.classes)} classes: {listing(self.classes)}"
            )
        return replace(self, class_names=tuple(map(str, range(logits))))


def listing(names: Sequence[str], most: int = 16) -> str:
    """Names for a message, cut short when there are many."""
    rest = f", … ({len(names):,} in all)" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _indices(name: str, values: ArrayLike, axes: int) -> Indices:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length, or are nested too deeply") from None
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if array.dtype.kind not in "iub" or array.ndim != axes:
        raise InputError(f"{name} must be a {'list' if axes == 1 else 'table'} of integers")
    array = array.astype(np.int64, order="C")
    array.flags.writeable = False
    return array


def _require_range(name: str, values: Indices, low: int, end: int) -> None:
    if values.min() < low or values.max() >= end:
        place = np.argwhere((values < low) | (values >= end))[0]
        where = "".join(f"[{index}]" for index in place)
        raise InputError(f"{name}{where} is {values[tuple(place)]}, outside 0..{end - 1}")


def _require_distinct(kind: str, names: Sequence[str]) -> None:
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"every {kind} name must be a string")
    if len(set(names)) != len(names):
        raise InputError(f"the {kind} {Counter(names).most_common(1)[0][0]!r} is listed twice")


def _require_listed(kind: str, names: Sequence[str], order: Sequence[str]) -> None:
    if missing := sorted(set(names) - set(order)):
        raise InputError(f"the {kind} order leaves out {listing(missing)}")
