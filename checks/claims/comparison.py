"""A function held to its definition on any input: it must say yes and no in the right places."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from hypothesis.strategies import SearchStrategy
from numpy.typing import ArrayLike

from neuralese.spec.errors import InputError

Case = TypeVar("Case")


class Disagreement(Exception):
    """Its message names what differed from its definition."""


@dataclass(frozen=True, kw_only=True)
class Comparison(Generic[Case]):
    about: str
    case: type[Case]
    """A dataclass of plain data, so that a counterexample can be stored."""
    cases: SearchStrategy[Case]
    compare: Callable[[Case], str]
    """Raises `Disagreement`, or says which kind of answer the case called for."""
    sides: tuple[str, ...]
    """The kinds of answer that a search must have met, or it is vacuous."""

    @property
    def name(self) -> str:
        return self.compare.__name__


def comparing(
    about: str, case: type[Case], cases: SearchStrategy[Case], *sides: str
) -> Callable[[Callable[[Case], str]], Comparison[Case]]:
    """Make a comparison of the decorated function."""
    return lambda compare: Comparison(
        about=about, case=case, cases=cases, compare=compare, sides=sides
    )


def expect(what: str, holds: object) -> None:
    if not holds:
        raise Disagreement(f"{what} is wrong")


def expect_equal(what: str, found: ArrayLike, wanted: ArrayLike) -> None:
    expect(what, np.array_equal(found, wanted))


def expect_close(what: str, found: ArrayLike, wanted: ArrayLike, within: float = 1e-9) -> None:
    ours, theirs = np.asarray(found, float), np.asarray(wanted, float)
    expect(what, ours.shape == theirs.shape and np.allclose(ours, theirs, within, within))


def expect_refusal(what: str, *calls: Callable[[], object], naming: str = "") -> None:
    """Each call breaks an assumption, so it must raise an `InputError` that names the cause."""
    for call in calls:
        try:
            call()
        except InputError as error:
            expect(f"the cause given for {what}, “{error}”,", naming in str(error))
        else:
            raise Disagreement(f"{what} was not refused")
