"""Every suffix after a set of states, by the exhaustive engine, and what went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Suffixes, explore
from neuralese.impl.audits.surface.audit import Origin, audit_surface
from neuralese.impl.graphs.model import array_model
from neuralese.impl.linear.matrices import Array
from neuralese.impl.machines.families import episode_machine
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.studies.frozen.episodes import as_array, spell
from neuralese.impl.studies.study import Row
from neuralese.impl.training.factored import FactoredModel


def episode_subject(family: FactoredModel, tables: Indices) -> Subject:
    """The array model and task of one episode `tables[2, 8]`."""
    tensors = {
        "operators": family.operators(tables),
        "readout": family.decoder,
        "initial": family.anchors,
    }
    arrays = {name: as_array(tensor) for name, tensor in tensors.items()}
    return Subject(episode_machine(tables), array_model(family.architecture.dynamics, arrays))


@dataclass(frozen=True)
class Damage:
    decisions: int
    errors: Indices
    """`[cases, suffix length]`."""
    margins: Array
    """Each case's least margin."""

    @classmethod
    def of(cls, subject: Subject, rollout: Rollout, horizon: int) -> "Damage":
        origin = Origin(as_array(rollout.vectors), rollout.truth)
        found = audit_surface(
            subject, 0, horizon, origin=origin, estimands=["margins"], by_start=True
        )
        assert found.errors_by_start is not None and found.least_margins_by_start is not None
        margins = found.least_margins_by_start.min(axis=1)
        return cls(found.total(found.decisions), found.errors_by_start, margins)

    @classmethod
    def joined(cls, parts: Sequence["Damage"]) -> "Damage":
        return cls(
            sum(part.decisions for part in parts),
            np.concatenate([part.errors for part in parts]),
            np.concatenate([part.margins for part in parts]),
        )

    @property
    def failing(self) -> int:
        return int(self.errors.any(axis=1).sum())

    @property
    def delayed(self) -> int:
        """The failing cases that are right at first, and need a suffix to show it."""
        return self.failing - int((self.errors[:, 0] > 0).sum())

    def row(self) -> Row:
        return {
            "decisions": self.decisions,
            "errors": int(self.errors.sum()),
            "failing": self.failing,
            "delayed": self.delayed,
            "margin": float(self.margins.min()),
        }

    def witness(self, rollout: Rollout, histories: Sequence[str]) -> str:
        """The first case with a shortest wrong suffix. Row `start * len(histories) + history`."""
        if not self.failing:
            return "none"
        length, case = np.argwhere(self.errors.T)[0].tolist()
        suffixes = Suffixes.every(2, length)
        seen = explore(rollout.take(np.array([case])), suffixes)
        first = int(seen.first_wrong[0])
        start, history = divmod(case, len(histories))
        return (
            f"start {start}, history {histories[history]}, "
            f"suffix {spell(suffixes.words[first]) or 'empty'}, margin {seen.margins[0, first]:.3g}"
        )
