"""The decisions along a batch of words: where each first goes wrong, and some of its margins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from neuralese.impl.audits.rollouts import Rollout, actions, margins, task_path
from neuralese.impl.audits.words import Mask, Sample
from neuralese.impl.graphs.model import Floats
from neuralese.impl.graphs.running import GraphModel
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.models.interface import State
from neuralese.impl.models.libraries import on_host, quietly
from neuralese.impl.models.states import concatenate, leaves, row_numbers, take
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.sequences import Sequences

NEVER = np.iinfo(np.int64).max

STRETCH_LETTERS = 2**15
POOLED_NUMBERS = 2**16
"""The states of several steps are read out in one call, up to this size."""


@dataclass(frozen=True)
class Probes:
    """The decisions to report: that after `depths[i]` letters of word `rows[i]`. Depths ascend."""

    depths: Indices
    rows: Indices

    def within(self, first: int, end: int) -> slice:
        return slice(*np.searchsorted(self.depths, [first, end]))


@dataclass(frozen=True)
class Reading:
    margins: Floats
    targets: Indices
    """With `margins`, one for each probe."""
    first_wrong: Indices
    """For each word, the length of its first non-empty prefix seen to be wrong, or `NEVER`."""


def read_words(
    subject: Subject,
    sample: Sample,
    probes: Probes,
    followed: Indices,
    advance: Callable[[float], object],
) -> Reading:
    """Judge the probes, and every prefix of each word up to the length that `followed` gives."""
    count, length = sample.words.shape
    found = Reading(np.empty(len(probes.rows)), np.empty_like(probes.rows), np.full(count, NEVER))
    machine, sequences = subject.machine, Sequences.of(subject)
    stepped = None if sequences else _Stepped(Rollout.begin(subject.model, machine, sample.starts))
    truth = machine.starts[sample.starts]
    stride = max(1, length if sequences else STRETCH_LETTERS // count)
    for done in range(0, max(1, length), stride):
        words = sample.words[:, done : done + stride]
        path = np.vstack([truth, task_path(machine, truth, words)])
        depths = done + np.arange(len(path))[:, None]
        own = probes.within(done + (done > 0), done + len(path))
        places = probes.depths[own] - done, probes.rows[own]
        wanted = (done < depths) & (depths <= followed) & (found.first_wrong == NEVER)
        wanted[places] = True
        truth, targets = path[-1], machine.observe(path)
        wanted &= targets != UNDEFINED
        gaps = np.full(path.shape, np.inf)
        if stepped:
            gaps[wanted] = np.concatenate([[], *stepped.margins(words, path, wanted, advance)])
        elif sequences and wanted.any():
            logits = sequences.along(sample.starts, words, wanted.T, advance)
            gaps.T[wanted.T] = margins(logits, targets.T[wanted.T])
        found.margins[own], found.targets[own] = gaps[places], targets[places]
        wrong = np.where((gaps <= 0) & (depths > 0), depths, NEVER).min(axis=0)
        np.minimum(found.first_wrong, wrong, out=found.first_wrong)
    return found


class _Stepped:
    def __init__(self, start: Rollout) -> None:
        self.start, self.state = start, start.state

    def margins(
        self, words: Indices, path: Indices, wanted: Mask, advance: Callable[[float], object]
    ) -> Iterator[Floats]:
        """Go on by `words`, giving the margins where `wanted[letters read, rows]` holds."""
        yield from self._judged([self.state], path[:1], wanted[:1])
        done = 0
        while done < words.shape[1]:
            pooled = max(1, POOLED_NUMBERS // (len(words) * max(1, row_numbers(self.state))))
            with quietly(leaves(self.state)[0]):
                states = self._states(words[:, done : done + pooled])
            part = slice(done + 1, done + 1 + len(states))
            yield from self._judged(states, path[part], wanted[part])
            self.state, done = states[-1], done + len(states)
            advance(len(words) * len(states))

    def _states(self, words: Indices) -> list[State]:
        model, state = self.start.model, self.state
        if isinstance(model, GraphModel) and isinstance(state, np.ndarray) and len(state) == 1:
            return [
                one.reshape(1, -1)
                for one in model.stepping.orbit(state.reshape(-1, 1, 1), words[0].tolist())
            ]
        return [state := model.step(state, letters) for letters in actions(words, state)]

    def _judged(self, states: list[State], path: Indices, wanted: Mask) -> Iterator[Floats]:
        if len(states) > 1 and not _of_one_shape(states):
            for position, state in enumerate(states):
                yield from self._judged([state], path[position, None], wanted[position, None])
        elif wanted.any():
            pool = states[0] if len(states) == 1 else concatenate(states)
            pool = pool if wanted.all() else take(pool, wanted.ravel())
            yield on_host(replace(self.start, state=pool, truth=path[wanted]).margins())


def _of_one_shape(states: list[State]) -> bool:
    if hasattr(states[0], "shape"):
        return len({state.shape for state in states}) == 1
    return len({tuple(part.shape for part in leaves(state)) for state in states}) == 1
