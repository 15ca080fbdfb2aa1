"""Any torch model, through its own `step` and `readout`."""

import math
import time
from functools import cached_property

import numpy as np
import torch

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import Model, State
from neuralese.impl.models.states import count_rows, leaves, map_state, take
from neuralese.impl.runtime.threads import own_threads

PILOT_ROWS = 16
TRIAL_ROWS = (16, 256, 4096)
TRIAL_DEPTH = 10
CPU_BLOCK_BYTES = 2**22
DEVICE_BLOCK_BYTES = 2**24
BLOCK_SECONDS = 0.008
"""A call this short cannot touch much memory, however large the model's activations are."""

CALL_SECONDS = 0.004
"""The most that is put down to a call's overhead, which larger blocks must then repay."""


class TorchStepper:
    """Learns the model's cost and the usual size of its logits from a few fixed words."""

    def __init__(self, model: Model, letters: int, longest: int) -> None:
        self.model = model
        self.letters = letters
        self._trial_depth = min(longest - 1, TRIAL_DEPTH)
        initial = model.initial()
        self._rng = np.random.default_rng(0)
        self._pilot = take(initial, np.arange(PILOT_ROWS) % count_rows(initial))
        self._sizes: list[float] = []
        tensors = [*leaves(initial), model.readout(initial)]
        self.epsilon = max(torch.finfo(t.dtype).eps for t in tensors if t.is_floating_point())

    @property
    def rows(self) -> int:
        return self._calibration[0]

    @property
    def seconds(self) -> float:
        return self._calibration[1]

    def initial(self) -> State:
        return self.model.initial()

    def adopt(self, state: State) -> State:
        return map_state(torch.Tensor.detach, state)

    def take(self, states: State, rows: Indices | slice) -> State:
        return take(states, rows)

    def children(self, states: State, letters: slice) -> State:
        chosen = np.arange(*letters.indices(self.letters))
        copies = map_state(lambda part: _repeated(part, len(chosen)), states)
        return self.step(copies, chosen.repeat(count_rows(states)))

    def step(self, states: State, letters: Indices) -> State:
        return self.model.step(states, torch.from_numpy(letters))

    def logits(self, states: State, depth: int) -> tuple[Floats, float]:
        while len(self._sizes) <= depth:
            if self._sizes:
                self._pilot = self._random_step(self._pilot)
            leaders = np.sort(self._planes(self._pilot), axis=0)[-2:]
            sizes = np.nan_to_num(np.abs(leaders).max(axis=0), posinf=0)
            self._sizes.append(float(np.sort(sizes)[PILOT_ROWS // 4]))
        return self._planes(states), self._sizes[depth]

    def _planes(self, states: State) -> Floats:
        logits = self.model.readout(states).detach()
        wide = logits if logits.dtype == torch.float64 else logits.float()
        return np.ascontiguousarray(wide.cpu().numpy().T)

    def _random_step(self, states: State) -> State:
        return self.step(states, self._rng.integers(self.letters, size=count_rows(states)))

    @cached_property
    def _calibration(self) -> tuple[int, float]:
        """The largest block that is small and quick, and its seconds per row."""
        states = take(self.initial(), slice(0, 1))
        for _ in range(self._trial_depth):  # a whole-sequence model slows down as words grow
            states = self.step(states, np.zeros(1, dtype=np.int64))
        row_bytes = sum(part.nbytes for part in leaves(states)) + self.model.readout(states).nbytes
        most = (CPU_BLOCK_BYTES if leaves(states)[0].is_cpu else DEVICE_BLOCK_BYTES) // row_bytes
        overhead = min(CALL_SECONDS, *(self._time(states, 1) for _ in range(2)))
        for rows in TRIAL_ROWS:
            block = take(states, np.zeros(rows, dtype=np.int64))
            seconds = max(min(self._time(block, rows) for _ in range(2)), 1e-5)
            if seconds > max(BLOCK_SECONDS / 4, 2 * overhead) or rows > most / 4:
                break
        quick = min(most, rows * max(BLOCK_SECONDS, 8 * overhead) / seconds)
        return 2 ** int(math.log2(max(TRIAL_ROWS[0], quick))), seconds / rows + 1e-8

    def _time(self, block: State, rows: int) -> float:
        """In CPU time on one thread, since several spin for each other on a busy machine."""
        letters = np.arange(rows) % self.letters
        with own_threads(0):
            start = time.thread_time()
            self._planes(self.step(block, letters))
            return time.thread_time() - start


def _repeated(part: torch.Tensor, times: int) -> torch.Tensor:
    if times <= len(part):  # a few plain copies are faster than a broadcast
        return torch.cat([part] * times)
    return part.expand(times, *part.shape).flatten(0, 1)
