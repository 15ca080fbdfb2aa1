"""Powers of short words in an affine recurrence, followed to great depths by repeated squaring."""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.attacks.rolling import short_loops
from neuralese.impl.attacks.target import Target
from neuralese.impl.certificates.rounding import Reals
from neuralese.impl.graphs.folding import affine_form, is_affine
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.replay import linear_arrays
from neuralese.impl.runtime.stepping import GraphStepper

LOOPS = 512
SAMPLES = 64
"""Powers looked at in each doubling. A class can be lost and return, so its ends would not do."""

SEARCH_WORK = 0.1
REPLAYS = 3
REPLAY_WORK = 8.0
"""A predicted failure is worth this much work, or the whole budget if that is more."""

MAX_DIMENSION = 512
MAX_NUMBERS = 2**22


class Squaring:
    """Predict in float64 where each power first fails, then replay the earliest in the model."""

    def applies(self, target: Target) -> bool:
        graph = target.subject.graph
        if graph is None or graph.dimension > MAX_DIMENSION:
            return False
        if linear_arrays(target.subject):
            return True
        small = graph.letters * graph.dimension**2 <= MAX_NUMBERS
        folds = isinstance(target.stepper, GraphStepper) and is_affine(graph, graph.programs.step)
        return small and folds

    def steps(self, target: Target) -> Iterator[None]:
        model, width = _Model(target), target.width(8 * SAMPLES)
        rows, words = short_loops(target, LOOPS)
        samples, rows = min(SAMPLES, width), rows[: max(1, width // SAMPLES)]
        suspects: list[tuple[int, int, int]] = []
        work, cost = 0.0, target.costs.at(target.initial).of(len(rows) * samples)
        each = 1e-4 + cost + 6e-11 * model.initial.shape[1] ** 3 + 1e-8 * target.machine.states
        for index, word in enumerate(words):
            longest = min([target.longest, *(2 * length for length, _, _ in suspects)])
            if found := _first_failure(model, rows, word, longest // len(word), samples):
                suspects.append((found[0] * len(word), found[1], index))
            target.budget.spend(spent := each * (len(word) + longest.bit_length()))
            yield
            if (work := work + spent) > SEARCH_WORK and suspects:
                break
        replayer = target.replayer
        affordable = max(REPLAY_WORK, target.budget.left) / replayer.letter_work(
            replayer.stepper.initial()
        )
        for length, row, index in sorted(suspects)[:REPLAYS]:
            if length > affordable:
                target.notes["prediction"] = (
                    f"A failure is predicted near length {length:,}. "
                    "Confirming it needs a larger budget."
                )
                return
            # Rounding can delay the failure a little.
            word = np.tile(words[index], (length + length // 4) // len(words[index]) + 1)
            if target.confirm(row, word, "repeated squaring"):
                return
            yield


class _Model:
    """A matrix for each letter. Unless the model is linear, its states get a last coordinate 1."""

    def __init__(self, target: Target) -> None:
        self.target, self.arrays = target, linear_arrays(target.subject)
        graph = target.subject.graph
        assert graph is not None
        self.dtype, self.initial = graph.dtype, graph.initial.astype(float)
        if self.arrays is None:
            affine = affine_form(graph, graph.programs.step)
            assert affine is not None
            self.initial = np.pad(self.initial, ((0, 0), (0, 1)), constant_values=1)
            self._matrices = np.zeros((graph.letters, graph.dimension + 1, graph.dimension + 1))
            self._matrices[:, :-1, :-1], self._matrices[:, :-1, -1] = affine
            self._matrices[:, -1, -1] = 1

    def matrices(self, word: Indices) -> Floats:
        return self.arrays.matrices(word) if self.arrays else self._matrices[word]

    def margins(self, states: Reals, logs: Reals, task_states: Indices) -> Floats:
        """Of `states[rows, dimension]` scaled by exp(`logs`). Over- or underflow is wrong."""
        if self.arrays is None:
            columns = np.ascontiguousarray((states[:, :-1] / states[:, -1:]).T, self.dtype)
            return self.target.margins(self.target.stepper.logits(columns, 0)[0], task_states)
        margins = self.target.margins(self.arrays.readout @ states.T, task_states)
        if self.arrays.dynamics == "linear":
            limits = np.finfo(self.dtype)
            lost = (logs > np.log(limits.max)) | (logs < np.log(limits.smallest_subnormal) - 1)
            margins[lost & (margins < np.inf)] = -np.inf
        return margins


def _first_failure(
    model: _Model, rows: Indices, word: Indices, most: int, samples: int
) -> tuple[int, int] | None:
    """A power of the word that fails, and its start. Each state has its scale apart, as a log."""
    machine, dimension = model.target.machine, model.initial.shape[1]
    matrix, gain = np.eye(dimension), np.zeros(1)
    for operator in model.matrices(word):
        matrix, gain = _scaled(operator @ matrix, gain, axis=None)
    states = np.arange(machine.states)
    table = np.append(
        machine.run(states, np.broadcast_to(word, (len(states), len(word)))), UNDEFINED
    )
    latents, scales = _scaled(model.initial[None, rows], np.zeros(1), axis=-1)
    task_states, repeats, power = machine.starts[None, rows], np.zeros(1, dtype=np.int64), 1
    while power <= most:
        later, logs = _scaled(latents @ matrix.T, scales + gain, axis=-1)
        ends = table[task_states]
        wrong = model.margins(later.reshape(-1, dimension), logs.ravel(), ends.ravel()) <= 0
        if wrong.any():
            sample, row = np.argwhere(wrong.reshape(ends.shape))[0]
            return power + int(repeats[sample]), int(rows[row])
        thin = slice(None, None, 1 if len(repeats) < samples else 2)
        latents, scales = np.vstack([latents, later])[thin], np.vstack([scales, logs])[thin]
        task_states = np.vstack([task_states, ends])[thin]
        repeats = np.append(repeats, repeats + power)[thin]
        matrix, gain = _scaled(matrix @ matrix, 2 * gain, axis=None)
        table, power = table[table], 2 * power
    return None


def _scaled(values: Reals, logs: Reals, axis: int | None) -> tuple[Reals, Reals]:
    size = np.abs(values).max(axis=axis, keepdims=True)
    return values / size, logs + np.log(size)
