"""Resetting a drifted state: a selector picks its label, and a section that label's vector."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from neuralese.impl.audits.geometry import norms, unit
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Suffixes, explore
from neuralese.impl.machines.families import STATES
from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.frozen import instrument
from neuralese.impl.studies.frozen.episodes import (
    LETTERS,
    as_array,
    audited,
    begin,
    draw_episodes,
    elements,
)
from neuralese.impl.studies.study import Bank, Row, Study, Tables
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.words import letters


class Design(Settings):
    contexts: PositiveInt
    paths: PositiveInt
    length: PositiveInt
    horizon: PositiveInt


def draw_bank(design: Design, rng: np.random.Generator) -> Bank:
    """The first half, on axis 0, gives the prototypes; the second is evaluated."""
    paths = np.ones((2 * design.contexts * design.paths, design.length), dtype=np.int64)
    redraw = np.ones(len(paths), dtype=bool)
    while redraw.any():
        paths[redraw] = rng.integers(2, size=(redraw.sum(), design.length))
        redraw = elements(paths) != 0
    tables = draw_episodes(2 * design.contexts, rng)
    return {
        "tables": tables.reshape(2, design.contexts, 2, STATES),
        "paths": paths.reshape(2, design.contexts, design.paths, design.length),
    }


def observe(checkpoint: FactoredModel, design: Design, bank: Bank) -> Tables:
    family, tables = audited(checkpoint), bank["tables"][1]
    fitting, drifted = (_drifted(family, bank["tables"][i], bank["paths"][i]) for i in range(2))
    sums = [fitting.vectors[fitting.truth == label].sum(0) for label in range(STATES)]
    sections = {"embedding": family.anchors, "prototype": unit(torch.stack(sums))}
    selections = {"decoder": _decoded(drifted)} | {
        f"nearest_{name}": as_array((drifted.vectors @ unit(vectors).T).argmax(1))
        for name, vectors in sections.items()
    }
    panel = _Panel(begin(family, tables), drifted, Suffixes.every(2, design.horizon))
    decisions = {name: panel.from_section(vectors) for name, vectors in sections.items()}
    span = torch.linalg.pinv(family.anchors) @ family.anchors
    conditions = {
        "none": (selections["decoder"], panel.from_states(drifted.vectors)),
        "span": (selections["decoder"], panel.from_states(unit(drifted.vectors @ span))),
    }
    resets = {"wrong_prototype": (drifted.after(letters("R")).truth, "prototype")}
    for section in sections:
        resets[f"oracle_{section}"] = drifted.truth, section
        resets[f"decoder_{section}"] = selections["decoder"], section
        resets[f"nearest_{section}"] = selections[f"nearest_{section}"], section
    for name, (labels, section) in resets.items():
        conditions[name] = labels, decisions[section][panel.rows_of(labels)]
    return {
        "suffixes": list(panel.score(conditions)),
        "selectors": [
            {"selector": name} | panel.shares("accuracy", labels == drifted.truth)
            for name, labels in selections.items()
        ],
        "sections": [{"section": name} | panel.section(z) for name, z in sections.items()],
    }


def _drifted(family: FactoredModel, tables: Indices, paths: Indices) -> Rollout:
    """Every start after each of its context's paths, as rows by context, start and path."""
    contexts, starts, chosen = np.indices((len(tables), STATES, paths.shape[1])).reshape(3, -1)
    return begin(family, tables).take(STATES * contexts + starts).after(paths[contexts, chosen])


def _decoded(rollout: Rollout) -> Indices:
    return as_array(rollout.logits().argmax(1))


@dataclass(frozen=True)
class _Panel:
    """A reset state depends only on its context and label, so each is run once, from `labels`."""

    labels: Rollout
    drifted: Rollout
    suffixes: Suffixes

    @property
    def contexts(self) -> int:
        return len(self.labels) // STATES

    def rows_of(self, labels: Indices) -> Indices:
        return STATES * np.arange(self.contexts).repeat(len(labels) // self.contexts) + labels

    def from_section(self, vectors: Tensor) -> Indices:
        reset = self.labels.holding(vectors.repeat(self.contexts, 1))
        return as_array(explore(reset, self.suffixes).decisions)

    def from_states(self, vectors: Tensor) -> Indices:
        return as_array(explore(self.drifted.holding(vectors), self.suffixes).decisions)

    def shares(self, name: str, holds: np.ndarray) -> Row:
        by_context = holds.reshape(self.contexts, -1).mean(axis=1)
        return {name: float(holds.mean()), f"worst_{name}": float(by_context.min())}

    def score(self, conditions: dict[str, tuple[Indices, Indices]]) -> Iterator[Row]:
        """A condition is the label that it selected for each case, and its decisions."""
        truth, by_label = self.drifted.truth, self.suffixes.targets(self.labels)
        targets = by_label[self.rows_of(truth)]
        native = conditions["none"][1] == targets
        for name, (labels, decisions) in conditions.items():
            right, follows = decisions == targets, decisions == by_label[self.rows_of(labels)]
            for length in np.unique(self.suffixes.lengths).tolist():
                own = self.suffixes.lengths == length
                yield {
                    "condition": name,
                    "length": length,
                    **self.shares("accuracy", right[:, own]),
                    "error": float((~right[:, own]).mean()),
                    "every_suffix": float(right[:, own].all(axis=1).mean()),
                    "damage": float((native & ~right)[:, own].mean()),
                    "follows_label": float(follows[:, own].mean()),
                    "selected": int((labels == truth).sum() * own.sum()),
                    "right_when_selected": int(right[labels == truth][:, own].sum()),
                }

    def section(self, vectors: Tensor) -> Row:
        """The laws of the retraction r = section ∘ decoder, on the drifted states."""

        def reset(rollout: Rollout) -> Rollout:
            return rollout.holding(vectors[_decoded(rollout)])

        once, own = reset(self.drifted), self.labels.take(np.arange(STATES)).holding(vectors)
        commutes = np.column_stack(
            [
                _decoded(once.after(letters(letter)))
                == _decoded(self.drifted.after(letters(letter)))
                for letter in LETTERS
            ]
        )
        return self.shares("commutation", commutes) | {
            "decoded": own.correct(),
            "idempotence": float(norms(reset(once).vectors - once.vectors).max()),
        }


STUDY = Study(
    settings=Design,
    bank=draw_bank,
    needs={"packet-closure-2": ("euclidean_*", "polar_*")},
    calibrate=instrument.calibrate,
    evaluate=lambda run: run.each_cell(observe),
    smoke={"contexts": 1, "paths": 2},
)

FIRST_ATTEMPT = replace(STUDY, needs={"packet-closure": ("euclidean_*", "polar_*")})
