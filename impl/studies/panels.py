"""Panels of examples in a bank: each row has its own episode, start and word."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from neuralese.impl.audits.rollouts import Rollout, episode_alphabets
from neuralese.impl.machines import families
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.studies.study import Bank
from neuralese.impl.training.factored import FactoredModel


@dataclass(frozen=True)
class Panel:
    tables: Indices
    """`[rows, 2, 8]`, by slot."""
    swapped: Indices
    starts: Indices
    words: Indices
    """`[rows, length]`, by generator: in D4, 0 is R and 1 is F whichever slots they are in."""

    @classmethod
    def draw(cls, kind: families.Family, rows: int, length: int, rng: np.random.Generator) -> Self:
        if kind == "arbitrary":
            tables, swapped = families.sample_tables(kind, rows, rng), np.zeros(rows, np.int64)
        else:
            tables, swapped = families.disguise(families.GENERATORS[kind], rows, rng)
        starts = rng.integers(families.STATES, size=rows)
        return cls(tables, swapped, starts, rng.integers(2, size=(rows, length)))

    @classmethod
    def of(cls, bank: Bank, name: str) -> Self:
        return cls(*(bank[f"{name}.{field.name}"] for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Indices | slice) -> Self:
        return type(self)(
            self.tables[rows], self.swapped[rows], self.starts[rows], self.words[rows]
        )

    @property
    def generators(self) -> Indices:
        """`[rows, 2, 8]`, by generator."""
        return np.where(self.swapped[:, None, None], self.tables[:, ::-1], self.tables)

    @cached_property
    def machine(self) -> Machine:
        return families.episode_machine(self.tables)

    def begin(self, family: FactoredModel) -> Rollout:
        """Every row at its start."""
        alphabets = episode_alphabets(np.arange(len(self)), self.swapped)
        return Rollout.begin(family.bind(self.tables), self.machine, self.starts, alphabets)


def bank_of(panels: dict[str, Panel], rng: np.random.Generator) -> Bank:
    """The panels under their names, and the seed of the random controls."""
    arrays = {
        f"{name}.{part}": array
        for name, panel in panels.items()
        for part, array in asdict(panel).items()
    }
    return arrays | {"controls": rng.integers(2**32, size=4)}


def control_rng(bank: Bank) -> np.random.Generator:
    """The stream of a bank's random controls. Every cell gets the same."""
    return np.random.default_rng(bank["controls"])
