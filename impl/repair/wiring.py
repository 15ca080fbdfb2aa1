"""The last resort for wide stock cells: one unit for each task state and last letter.

Such a unit is an AND of its letter with an OR of other units, so each half of its sum is linear in
what it reads, and least squares gives the weights. Nothing of the model's own computation is kept.
"""

import torch
from torch import Tensor

from neuralese.impl.graphs.folding import origins
from neuralese.impl.repair.gates import gates_of
from neuralese.impl.repair.lesson import Lesson, Repaired

STRENGTH = 4.0
"""The size of a saturated sum inside a tanh. Inside a sigmoid it is twice that."""

LAYOUTS: dict[str, tuple[tuple[int, ...], int]] = {
    "rnn": ((1,), 0),
    "gru": ((2, -2, 1), 2),
    "lstm": ((2, -2, 1, 2), 3),
}
"""Each block's sum in units of `STRENGTH`, and the one block that varies."""

RIDGE = 1e-6
STEPS, REVIEW = 600, 100
READOUT_MARGIN, PULL = 2.0, 0.01


def wire(lesson: Lesson) -> Repaired | None:
    """Set the cells' weights outright and train the readout. None if they do not allow it."""
    step, transitions = lesson.graph.programs.step, lesson.transitions
    cells = list(gates_of(step))
    pairs = torch.tensor(transitions.states * lesson.graph.letters + transitions.letters.clip(0))
    marks = pairs[transitions.starts :].unique()  # type: ignore[no-untyped-call]
    if not all(_wirable(lesson, place, len(marks)) for place in cells):
        return None
    lesson.restart()
    with torch.no_grad():
        # Later rounds see each layer's true input, and the start that a start token now makes.
        for _ in range(len(cells) + 1):
            states = _states(lesson, cells, marks[:, None] == pairs)
            for place in cells:
                _wire_cell(lesson, place, states, marks)
    return _fit_readout(lesson)


def _wirable(lesson: Lesson, place: int, needed: int) -> bool:
    """One unit must be spare: always on, it tells a start from the other states."""
    step = lesson.graph.programs.step
    if step[place].operation not in LAYOUTS:
        return False
    halves = [step[index] for index in step[place].inputs[:2]]
    return halves[0].size > needed * len(LAYOUTS[step[place].operation][0]) and all(
        half.operation == "linear"
        and all(step[index].weight in lesson.values for index in (half.inputs[0], *half.inputs[2:]))
        for half in halves
    )


def _states(lesson: Lesson, cells: list[int], on: Tensor) -> Tensor:
    """The starts, and the state that the wired cells give at each transition."""
    step = lesson.graph.programs.step
    places, positions = map(torch.tensor, origins(lesson.graph, step, len(step) - 1))
    states = torch.zeros(len(places), on.shape[1])
    for place in cells:
        shown = torch.ones(step[place].size, on.shape[1])
        shown[: len(on)] = on
        if step[place].operation == "lstm":
            shown[: len(shown) // 2] *= torch.tensor(1.0).tanh()
        else:
            shown = 2 * shown - 1
        states[places == place] = shown[positions[places == place]]
    starts = lesson.transitions.starts
    states[:, :starts] = lesson.early_states(lesson.program(step))[:, :starts]
    return states


def _wire_cell(lesson: Lesson, place: int, states: Tensor, marks: Tensor) -> None:
    step, letters = lesson.graph.programs.step, lesson.graph.letters
    (levels, varying), (fed, held) = LAYOUTS[step[place].operation], step[place].inputs[:2]
    scale = STRENGTH * torch.tensor(levels)[:, None, None, None]
    shape = (len(levels), step[fed].size // len(levels), *lesson.live.shape)
    reached = lesson.at_targets(torch.tensor(lesson.transitions.states)[None])[0]
    by_state, by_letter = torch.ones(shape), torch.zeros(shape)
    by_state[varying, : len(marks)] = -1
    arrives = reached[marks % letters] == (marks // letters)[:, None]
    by_state[varying, : len(marks)] += 2 * (arrives & lesson.live[marks % letters])[:, None]
    other = (marks % letters)[:, None] != torch.arange(letters)
    by_letter[varying, : len(marks)] = -2 * other[:, :, None]
    for half, sums in ((fed, by_letter), (held, by_state)):
        weight, signal, *bias = step[half].inputs
        arrays = [lesson.values[str(step[index].weight)] for index in (weight, *bias)]
        given = lesson.program(step[: signal + 1])(states[:, None], slice(None))
        given = given.expand(-1, *lesson.live.shape)[:, lesson.live].double()
        given = torch.cat([given, torch.ones(len(bias), given.shape[1])])
        wanted = (scale * sums).flatten(0, 1)[:, lesson.live].double()
        normal = given @ given.T + RIDGE * torch.eye(len(given))
        solved = torch.linalg.solve(normal, given @ wanted.T).T
        for array, part in zip(arrays, solved.split(step[signal].size, dim=1), strict=True):
            array.copy_(part.reshape(array.shape))


def _fit_readout(lesson: Lesson) -> Repaired | None:
    """A weight without a gradient stays as it is."""
    states, optimiser = lesson.centres()[:, None], lesson.optimiser([], 0, 1)
    for step in range(1, STEPS + 1):
        logits = lesson.program(lesson.graph.programs.readout)(states)[:, 0]
        if not lesson.descend(optimiser, lesson.misread(logits, logits, READOUT_MARGIN), PULL):
            return None
        if step % REVIEW == 0 and (proved := lesson.proved()):
            return proved
    return None
