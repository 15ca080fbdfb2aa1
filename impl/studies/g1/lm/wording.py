"""How the task is put into prompts: as the paper did, or with the depth as a tally."""

from dataclasses import dataclass

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.task import LETTERS, PERMUTATIONS, STATES, WORDS, Problems


@dataclass(frozen=True)
class Wording:
    problem: str
    """A template with `rule`, `start`, and `numeral` or `tally`."""
    direct: str
    parity: str
    codebook: str
    """A template with `code`."""
    answers: tuple[str, ...]
    """How each of `WORDS` is written. Answers to different queries may be written alike."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The distinct tokens among which a query is answered."""
        return tuple(dict.fromkeys(f" {answer}" for answer in self.answers))

    def problems(self, problems: Problems) -> list[str]:
        """For words that repeat one rule."""
        return [
            self.problem.format(
                rule=rule_text(rule), start=start_text(start), numeral=depth, tally=" move" * depth
            )
            for rule, depth, start in zip(
                problems.word[:, 0], problems.depth, problems.start, strict=True
            )
        ]

    def queries(self, codes: Indices) -> list[str]:
        """The direct query, the parity query, then a codebook query for each code."""
        books = (
            ",".join(f" {state} {LETTERS[letter]}" for state, letter in enumerate(PERMUTATIONS[at]))
            for at in codes
        )
        return [self.direct, self.parity, *(self.codebook.format(code=book) for book in books)]


NUMERALS = Wording(
    problem="{rule}. {start}. Steps: {numeral}.",
    direct="Give the final state as a digit. Answer:",
    parity="Write E if the final state is even, or O if it is odd. Answer:",
    codebook="Give the final state's letter in this code:{code}. Answer:",
    answers=(*"012345", *"EO", *LETTERS),
)
"""The paper's form. E answers both a parity and a codebook query, so there are 13 labels."""

TALLY = Wording(
    problem="{rule}. Steps:{tally}. {start}",
    direct="The number of the state is",
    parity="The parity of the state is",
    codebook="Code:{code}. The letter of the state is",
    answers=WORDS,
)
"""An easier form, in which an unseen depth needs no unseen token."""


def rule_text(rule: int, entries: int = STATES) -> str:
    return "Rule:" + "".join(f" {a}>{b}" for a, b in enumerate(PERMUTATIONS[rule, :entries]))


def start_text(start: int) -> str:
    return f"Start: {start}"
