"""Where the errors come from: the first state, the decision cone, or the path."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from pydantic import PositiveInt

from neuralese.impl.audits.geometry import unit
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Suffixes, every_word
from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.machines.families import STATES
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.studies.frozen import instrument
from neuralese.impl.studies.frozen.damage import Damage, episode_subject
from neuralese.impl.studies.frozen.episodes import (
    ELEMENTS,
    LETTERS,
    as_array,
    begin,
    draw_episodes,
    each_with_own_episodes,
    word_products,
)
from neuralese.impl.studies.frozen.matching import matched_word
from neuralese.impl.studies.study import Bank, Row, Study, Tables, labelled, merged
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.recipe import Settings
from neuralese.impl.training.words import letters

HISTORIES = ("FF", *ELEMENTS[1:])
"""One for each element. None is empty, so that an entry defect is not taken for drift."""

CONTROLS = {"identity": "", "RR": "RR", "FR": "FR", "FRRR": "FRRR"}
"""The element that each matched word acts as."""


class Design(Settings):
    checkpoints: PositiveInt
    episodes: PositiveInt
    history: PositiveInt
    horizon: PositiveInt
    most_repeats: dict[str, PositiveInt]
    matched_tokens: tuple[PositiveInt, ...]


def draw_bank(design: Design, rng: np.random.Generator) -> Bank:
    tables = [draw_episodes(design.episodes, rng) for _ in range(design.checkpoints)]
    return {"tables": np.stack(tables)}


def observe(family: FactoredModel, design: Design, episodes: Indices) -> Tables:
    parts, bases = [], []
    for episode, tables in enumerate(episodes):
        subject, start = episode_subject(family, tables), begin(family, tables)
        base = _bases(start)
        rows = {
            "entry": list(_entry(subject, start, design.horizon)),
            "cone": [_cone(subject, design) | _clearance(family, tables, design)],
            "loops": list(_loops(subject, base, design)),
        }
        parts.append(labelled(rows, episode=episode))
        bases.append((subject, base))
    for relation, tokens in product(design.most_repeats, design.matched_tokens):
        rows = _matched(bases, relation * (tokens // len(relation)), design.horizon)
        parts.append(labelled(rows, relation=relation, tokens=tokens))
    return merged(parts)


def _bases(start: Rollout) -> Rollout:
    """Each start after one history per element, as row `8 * start + element`."""
    ends = [start.after(letters(history)) for history in HISTORIES]
    vectors = torch.stack([end.vectors for end in ends], dim=1).flatten(0, 1)
    return replace(start, state=vectors, truth=np.column_stack([end.truth for end in ends]).ravel())


def _entry(subject: Subject, start: Rollout, horizon: int) -> Iterator[Row]:
    """A repair enters state q from its predecessor. Its decoy is the repair for q + 1."""
    states = {"embedding": start}
    for letter, successors in zip(LETTERS, start.machine.transitions, strict=True):
        repaired = start.take(np.argsort(successors)).after(letters(letter))
        decoy = repaired.take((np.arange(STATES) + 1) % STATES)
        states[f"repaired_{letter}"] = repaired
        states[f"decoy_{letter}_as_next"] = decoy
        states[f"decoy_{letter}_as_own"] = replace(decoy, truth=start.truth)
    for name, rollout in states.items():
        yield {"start": name} | Damage.of(subject, rollout, horizon).row()


def _cone(subject: Subject, design: Design) -> Row:
    surface = audit_surface(subject, design.history, design.horizon, estimands=["margins"])
    assert surface.least_margins is not None
    return {
        "states": int(surface.decisions[1 : design.history + 1].sum()),
        "errors": int(surface.cells(surface.errors)[1:].sum()),
        "margin": float(surface.least_margins[1:].min()),
    }


def _clearance(family: FactoredModel, tables: Indices, design: Design) -> Row:
    """The least angle from an ordinary state to a wall of its cone; negative outside the cone.

    Each suffix w and rival class r give the wall (c_target − c_r)·M_w·z = 0.
    """
    start, operators = begin(family, tables), as_array(family.operators(tables))
    products = [word_products(operators, length) for length in range(design.horizon + 1)]
    observers = as_array(family.decoder) @ np.concatenate(products)
    shells = [start.branch(every_word(2, length)) for length in range(1, design.history + 1)]
    rays = np.concatenate([as_array(unit(shell.vectors)) for shell in shells])
    truth = np.concatenate([shell.truth for shell in shells])
    sines = []
    for state, targets in enumerate(Suffixes.every(2, design.horizon).targets(start)):
        normals = observers[np.arange(len(targets)), targets, None] - observers
        walls = normals[np.arange(STATES) != targets[:, None]]
        walls /= np.linalg.norm(walls, axis=1, keepdims=True)
        sines.append((rays[truth == state] @ walls.T).min())
    return {"clearance": float(np.arcsin(np.min(sines)))}


def _loops(subject: Subject, base: Rollout, design: Design) -> Iterator[Row]:
    for relation, most in design.most_repeats.items():
        lengths = range(0, (most + 1) * len(relation), len(relation))
        for tokens, end in zip(lengths, base.along(letters(relation * most), lengths), strict=True):
            damage = Damage.of(subject, end, design.horizon)
            witness = damage.witness(end, HISTORIES)
            yield {"relation": relation, "tokens": tokens, "witness": witness} | damage.row()


def _matched(bases: list[tuple[Subject, Rollout]], path: str, horizon: int) -> Tables:
    """A path and its matched words, pooled over a checkpoint's episodes."""
    words = {"relation": path} | {name: matched_word(path, to) for name, to in CONTROLS.items()}
    seen = {
        name: Damage.joined([Damage.of(s, base.after(letters(text)), horizon) for s, base in bases])
        for name, text in words.items()
    }
    own, identity = seen["relation"], seen["identity"]
    others = [seen[name] for name, acts_as in CONTROLS.items() if acts_as]
    comparisons = {
        "control_worse": any(is_worse(other, own) for other in others),
        "identities_disagree": bool((own.errors != identity.errors).any()),
        "worse_than_identity": is_worse(own, identity),
        "worse_than_controls": all(is_worse(own, other) for other in others),
    }
    rows = [{"path": name, "word": words[name]} | damage.row() for name, damage in seen.items()]
    return {"matched": rows, "comparisons": [comparisons]}


def is_worse(one: Damage, other: Damage) -> bool:
    """By failing cases, then delayed ones, then margin. A word with no error is never worse."""
    first, second = ((d.failing, d.delayed, -float(d.margins.min())) for d in (one, other))
    return one.failing > 0 and first > second


STUDY = Study(
    settings=Design,
    bank=draw_bank,
    needs={"stable-quotient": ("projective.*",)},
    calibrate=instrument.calibrate,
    evaluate=lambda run: each_with_own_episodes(run, observe),
    smoke={"episodes": 1, "history": 3, "horizon": 2},
    smoke_rows={"entry": 14, "cone": 2, "loops": 168},
)
