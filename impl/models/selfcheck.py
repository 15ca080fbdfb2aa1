"""What every audit assumes about a model, tried on a few short words before any result."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.machines.mealy import without_empty_word
from neuralese.impl.models.guard import Guarded
from neuralese.impl.models.interface import State
from neuralese.impl.models.purity import watching
from neuralese.impl.models.states import count_rows, leaves, map_state, take
from neuralese.spec.errors import InputError

ROWS = 7
STEPS = 3
LONG = 260
DRAWS = 5
"""A generator must move in this many runs in a row, since another thread may be using it."""


def check_model(model: Guarded, machine: Machine) -> Machine:
    """Require a fit to the task, repeatable steps and independent rows. Returns the fitted task."""
    initial = model.initial()
    letters = getattr(model.inner, "letter_count", None)
    machine = machine.fitted(
        starts=count_rows(initial), letters=letters, logits=model.readout(initial).shape[1]
    )
    if not getattr(model.inner, "decides_empty_word", True):
        machine = without_empty_word(machine)
    rows = np.arange(ROWS) % len(machine.starts)
    words = _trial_words(machine, machine.starts[rows], STEPS)
    check_behaviour(model, rows, words)
    if not getattr(model.inner, "black_box", None):
        _check_memory(model, machine, rows, words)
    model.copies = _shares_memory(model, take(initial, rows), words)
    return machine


def check_behaviour(model: Guarded, starts: Indices, words: Indices) -> None:
    """Run `words[ROWS, length]` from these starts: together, again, and in other company."""
    initial = model.initial()
    if any(part.isnan().any() for part in leaves(initial)):
        raise InputError("the model's initial() state holds NaN")
    together = stepped_logits(model, take(initial, starts), words)
    for _ in range(DRAWS):
        # Another batch goes first, in case the model remembers its last call.
        stepped_logits(model, take(initial, starts[:2]), words[:2, :1])
        with watching(model.inner) as watch:
            again = stepped_logits(model, take(model.initial(), starts), words)
        if not watch.draws:
            break
    else:
        raise InputError(
            "the model draws random numbers, so no word has one answer; turn off dropout, noise "
            "and sampling"
        )
    model.impurity = watch.impurity
    if not agree(together, again):
        raise InputError(
            "the model gives different logits for the same word twice; turn off dropout and any "
            "other randomness, and keep all memory in the state"
        )
    for rows in (np.arange(2), np.arange(ROWS - 1, 1, -1)):
        alone = stepped_logits(model, take(initial, starts[rows]), words[rows])
        if not agree(together[:, rows.tolist()], alone):
            raise InputError(
                "the model's rows are not independent: a word's logits change with the rest of "
                "the batch. Check that states are batch first and that nothing pools over rows"
            )


def _check_memory(model: Guarded, machine: Machine, starts: Indices, words: Indices) -> None:
    """One step alone shows a flag or a cycle that a longer run leaves as it was found.

    Memory outside the state may be a mere log. It is refused if calls in between change an answer.
    """
    state = take(model.initial(), starts)
    with watching(model.inner) as watch:
        model.step(state, torch.tensor(words[:, 0]))
    if watch.memory is None:
        return
    model.impurity = watch.impurity
    words = _trial_words(machine, machine.starts[starts], LONG)
    runs: list[list[Tensor]] = [[], []]
    for repeats, trace in enumerate(runs, 1):
        state = take(model.initial(), starts)
        with suppress(InputError):  # it may take only short words
            for letters in words.T:
                state = [model.step(state, torch.tensor(letters)) for _ in range(repeats)][-1]
                trace.append(model.readout(state).clone())
    if not all(map(agree, *runs)):
        raise InputError(
            f"the model's `{watch.memory}` changes when it runs, and a word's logits change with "
            "the calls that came before; keep all memory in the state"
        )


def agree(first: Tensor, second: Tensor) -> bool:
    """Equal up to the rounding that another batch size or kernel can cause."""
    if first.shape != second.shape:
        return False
    size = first.nan_to_num(0, 0, 0).abs().max().item()
    tolerance = max(torch.finfo(first.dtype).eps, 2**-46) ** 0.5 * size
    return torch.allclose(first, second.to(first), rtol=0, atol=tolerance, equal_nan=True)


def _trial_words(machine: Machine, states: Indices, length: int) -> Indices:
    """Varied words that use the last letter and stay inside a partial machine where they can."""
    rng = np.random.default_rng(0)
    words = np.empty((ROWS, length), dtype=np.int64)
    for position in range(length):
        preference = rng.random((machine.letters, ROWS))
        preference[-1, 0] = preference[0, 1] = 1
        defined = machine.transitions[:, states] != UNDEFINED
        words[:, position] = (preference + 2 * defined).argmax(axis=0)
        states = machine.step(states, words[:, position])
    return words


def stepped_logits(model: Guarded, state: State, words: Indices) -> Tensor:
    """The logits after each letter, as `[length, rows, classes]`."""
    trace = []
    for letters in words.T:
        state = model.step(state, torch.tensor(letters))
        trace.append(model.readout(state).clone())
    return torch.stack(trace)


def _shares_memory(model: Guarded, state: State, words: Indices) -> bool:
    """Whether the model writes into its arguments, or into what it returned earlier."""
    expected = stepped_logits(model, state, words)[-1]
    model.copies = False
    state, chained = (
        map_state(lambda part: part.clone(memory_format=torch.contiguous_format), state)
        for _ in range(2)
    )
    for letters in words.T:
        chained = model.step(chained, torch.tensor(letters))
    if not agree(expected, model.readout(chained)):
        raise InputError(
            "the model's logits change when its state is copied between steps: it writes in "
            "place to tensors that share memory. Clone one of them in step()"
        )
    seen: list[tuple[Tensor, Tensor]] = []
    for letters in words.T:
        actions = torch.tensor(letters)
        seen.extend((part, part.clone()) for part in [*leaves(state), actions])
        model.readout(state)
        state = map_state(Tensor.contiguous, model.step(state, actions))
    return not all(torch.equal(now, before) for now, before in seen)
