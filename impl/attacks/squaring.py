"""Powers of short words in a linear model, followed to great depths by repeated squaring."""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.attacks.rolling import short_loops
from neuralese.impl.attacks.target import Target
from neuralese.impl.certificates.rounding import Reals
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.replay import linear_arrays

LOOPS = 512
SAMPLES = 64
"""Powers looked at in each doubling. A class can be lost and return, so its ends would not do."""

SEARCH_WORK = 0.1
REPLAYS = 3
MAX_DIMENSION = 512


class Squaring:
    """Predict in float64 where each power first fails, then replay the earliest in the model."""

    def applies(self, target: Target) -> bool:
        model = linear_arrays(target.subject)
        return model is not None and model.dimension <= MAX_DIMENSION

    def steps(self, target: Target) -> Iterator[None]:
        model = linear_arrays(target.subject)
        assert model is not None
        rows, words = short_loops(
            target, min(LOOPS, 8 * target.width(LOOPS * SAMPLES) // SAMPLES + 1)
        )
        suspects: list[tuple[int, int, int]] = []
        work = 0.0
        for index, word in enumerate(words):
            longest = min([target.longest, *(2 * length for length, _, _ in suspects)])
            if found := _first_failure(target, model, rows, word, longest // len(word)):
                suspects.append((found[0] * len(word), found[1], index))
            logits = len(rows) * SAMPLES * len(model.readout)
            each = 8e-5 + 6e-11 * model.dimension**3 + 5e-9 * (logits + target.machine.states)
            target.budget.spend(cost := each * (len(word) + longest.bit_length()))
            yield
            if (work := work + cost) > SEARCH_WORK and suspects:
                break
        for length, row, index in sorted(suspects)[:REPLAYS]:
            # Rounding can delay the failure a little.
            word = np.tile(words[index], (length + length // 4) // len(words[index]) + 1)
            if target.confirm(row, word, "repeated squaring"):
                return
            yield


def _first_failure(
    target: Target, model: OperatorArrays, rows: Indices, word: Indices, most: int
) -> tuple[int, int] | None:
    """A power of the word that fails, and its start. Each state has its scale apart, as a log."""
    machine, limits = target.machine, np.finfo(model.dtype)
    matrix, gain = np.eye(model.dimension), np.zeros(1)
    for operator in model.matrices(word):
        matrix, gain = _scaled(operator @ matrix, gain, axis=None)
    states = np.arange(machine.states)
    table = np.append(
        machine.run(states, np.broadcast_to(word, (len(states), len(word)))), UNDEFINED
    )
    latents, scales = _scaled(model.initial[None, rows].astype(float), np.zeros(1), axis=-1)
    task_states, repeats, power = machine.starts[None, rows], np.zeros(1, dtype=np.int64), 1
    while power <= most:
        later, logs = _scaled(latents @ matrix.T, scales + gain, axis=-1)
        logits = (later @ model.readout.T).reshape(-1, len(model.readout)).T
        margins = target.margins(logits, table[task_states].ravel()).reshape(task_states.shape)
        wrong = margins <= 0
        if model.dynamics == "linear":
            lost = (logs > np.log(limits.max)) | (logs < np.log(limits.smallest_subnormal) - 1)
            wrong |= lost[..., 0] & (margins < np.inf)
        if wrong.any():
            sample, row = np.argwhere(wrong)[0]
            return power + int(repeats[sample]), int(rows[row])
        thin = slice(None, None, 1 if len(repeats) < SAMPLES else 2)
        latents, scales = np.vstack([latents, later])[thin], np.vstack([scales, logs])[thin]
        task_states = np.vstack([task_states, table[task_states]])[thin]
        repeats = np.append(repeats, repeats + power)[thin]
        matrix, gain = _scaled(matrix @ matrix, 2 * gain, axis=None)
        table, power = table[table], 2 * power
    return None


def _scaled(values: Reals, logs: Reals, axis: int | None) -> tuple[Reals, Reals]:
    size = np.abs(values).max(axis=axis, keepdims=True)
    return values / size, logs + np.log(size)
