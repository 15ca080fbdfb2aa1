"""What a step of torch code costs, counted from the operations that it calls."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from neuralese.impl.runtime.stepper import States, Stepper

ROWS = 4
GUARD = 6e-5
OPERATION = 4e-6
ELEMENT = 7e-10
PRODUCT = 3e-11

_PRODUCTS = {"linear", "matmul", "mm", "bmm", "addmm", "baddbmm", "einsum"}
_CELLS = {"gru", "lstm", "rnn_tanh", "rnn_relu"}


def count_step(stepper: Stepper, states: States) -> tuple[float, float]:
    """Nominal seconds for a call, and for each of its rows."""
    zeros = np.zeros(ROWS, dtype=np.int64)
    block = stepper.take(states, zeros)
    stepper.logits(block, 0)  # whatever is built on first use is not part of a step
    with _Counter() as counter:
        stepper.logits(stepper.step(block, zeros), 0)
    return GUARD + OPERATION * counter.calls, counter.seconds / ROWS + 1e-8


class _Counter(TorchFunctionMode):
    calls = 0
    seconds = 0.0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if made := sum(part.numel() for part in _tensors(result) if not part._is_view()):
            name, given = getattr(func, "__name__", "").strip("_"), list(_tensors(args))
            self.calls += 1
            self.seconds += ELEMENT * made
            if name in _PRODUCTS:
                self.seconds += PRODUCT * made * given[name.startswith(("add", "badd"))].shape[-1]
            elif name.removesuffix("_cell") in _CELLS:
                weights = sum(part.numel() for part in given[1:] if part.ndim == 2)
                self.calls += 10
                self.seconds += PRODUCT * weights * given[0].shape[:-1].numel() + 8 * ELEMENT * made
        return result


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor) and value.ndim:
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)
