"""What a study is: a few functions that the runner calls in the order of the protocol."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.cluster import ordered_map
from neuralese.impl.progress import progress
from neuralese.impl.studies.work import Work
from neuralese.impl.training.recipe import Settings

if TYPE_CHECKING:
    from neuralese.impl.training.factored import FactoredModel
    from neuralese.impl.training.trainer import Arm

S = TypeVar("S", bound=Settings)
T = TypeVar("T")
R = TypeVar("R")

Bank = Mapping[str, NDArray[Any]]
Row = dict[str, Any]
Tables = dict[str, list[Row]]


@dataclass(frozen=True)
class Trained:
    """One checkpoint of the shared family."""

    arm: str
    seed: int
    family: "FactoredModel"


@dataclass(frozen=True)
class Run(Generic[S]):
    """All that a study may read. Its observations must depend on nothing else."""

    settings: S
    seeds: tuple[int, ...]
    name: str = ""
    """The contract's, from which a calibration draws inputs that no other study has."""
    inputs: Mapping[str, bytes] = field(default_factory=dict)
    """What `Study.needs` asked for, as `study.name`."""
    weights: Mapping[str, bytes] = field(default_factory=dict)
    """This study's own. A cell is named `arm.seed`."""
    bank: Bank = field(default_factory=dict)
    """Empty until the receipt is written."""
    device: str = "cpu"
    scheduler: str | None = None
    work: Work = field(default_factory=Work)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    """What `evaluate` puts here is stored with the result."""

    def cells(self, *arms: str) -> list[Trained]:
        """The checkpoints of those arms, or of all, by arm and seed; earlier studies' included."""
        from neuralese.impl.training.factored import FactoredModel

        found = []
        for name, data in {**self.inputs, **self.weights}.items():
            *path, seed = name.split(".")
            if seed.isdecimal() and (not arms or path[-1] in arms):
                found.append(
                    Trained(path[-1], int(seed), FactoredModel.from_bytes(data).to(self.device))
                )
        return sorted(found, key=lambda cell: (cell.arm, cell.seed))

    def map(self, job: Callable[[T], R], items: Sequence[T], label: str = "evaluating") -> list[R]:
        """`job` of each item in order, with progress, on the cluster if there is one."""
        values = []
        with progress(label, len(items), "jobs") as advance:
            for value in ordered_map(job, items, scheduler=self.scheduler):
                values.append(value)
                advance(1)
        return values

    def each_cell(
        self, observe: Callable[["FactoredModel", S, Bank], Tables], *arms: str
    ) -> Tables:
        """`observe(family, settings, bank)` of each cell, with `arm` and `seed` on its rows."""
        job = partial(_observe_cell, observe, self.settings, self.bank)
        return merged(self.map(job, self.cells(*arms)))


@dataclass(frozen=True, kw_only=True)
class Study(Generic[S]):
    """The code of a study. Its sizes and thresholds are in `ledger/contracts/`."""

    settings: type[S]
    """Parses the contract's `[settings]`."""
    evaluate: Callable[[Run[S]], Mapping[str, Any]]
    """The evaluation tables, in any form that `record` takes."""
    bank: Callable[[S, np.random.Generator], Bank] | None = None
    """Draws every evaluation input, random controls included."""
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Per earlier study, glob patterns over its weights, its artifacts and `bank`."""
    arms: "Callable[[S], Mapping[str, Arm]] | None" = None
    """What the shared trainer fits, once for each of the contract's seeds."""
    train: Callable[[Run[S]], Mapping[str, bytes]] | None = None
    """Weights outside the shared family. `run.work.keep` lets them survive a kill."""
    calibrate: Callable[[Run[S]], Mapping[str, Any]] | None = None
    """The calibration tables, made before the bank opens."""
    retired: str | None = None
    """Why its weights can no longer be trained. Its stored ones can still be evaluated."""
    smoke: Mapping[str, Any] = field(default_factory=dict)
    """The settings that differ at the smoke size. Tables of settings are merged key by key."""
    smoke_rows: Mapping[str, int] = field(default_factory=dict)
    """The row counts that differ at the smoke size."""


def labelled(tables: Tables, **labels: Any) -> Tables:
    """The same tables, with these columns added to every row."""
    return {name: [labels | row for row in rows] for name, rows in tables.items()}


def merged(parts: Iterable[Tables]) -> Tables:
    tables: Tables = {}
    for part in parts:
        for name, rows in part.items():
            tables.setdefault(name, []).extend(rows)
    return tables


def _observe_cell(
    observe: Callable[["FactoredModel", S, Bank], Tables], settings: S, bank: Bank, cell: Trained
) -> Tables:
    return labelled(observe(cell.family, settings, bank), arm=cell.arm, seed=cell.seed)
