"""The check that an adapter makes of itself, and the reading of a forward pass."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import handle_torch_function, has_torch_function

from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.adapters.outputs import WAY_ON, SingleOutput
from neuralese.impl.models.guard import Guarded
from neuralese.impl.models.selfcheck import ROWS, agree, check_behaviour, stepped_logits
from neuralese.impl.models.states import take
from neuralese.spec.errors import InputError

TRIAL_LENGTH = 4


class Adapter(Protocol):
    @property
    def letter_count(self) -> int | None: ...

    def whole(self, words: Tensor) -> Tensor:
        """Logits from the first start without stepping, as `[rows, length or 1, classes]`."""


def check_adapter(adapter: Adapter) -> None:
    """Require repeatable, independent rows, and stepping that equals the full forward pass."""
    model = Guarded(adapter)
    words = np.random.default_rng(0).integers(adapter.letter_count or 2, size=(ROWS, TRIAL_LENGTH))
    if adapter.letter_count is None and not _takes(model, adapter, words):
        words[:] = 0  # a model of a single letter
    state = take(model.initial(), np.zeros(ROWS, dtype=np.int64))
    check_behaviour(model, np.zeros(ROWS, dtype=np.int64), words)
    with model.calling("forward pass", gradients=False), SingleOutput() as single:
        adapter.whole(torch.tensor(words))
    if threshold := single.threshold():
        if not hasattr(adapter, "threshold"):
            raise InputError(f"the model's one output is a probability. {WAY_ON}")
        adapter.threshold = threshold
    with model.calling("forward pass", gradients=False):
        whole = adapter.whole(torch.tensor(words)).transpose(0, 1)
    if not agree(stepped_logits(model, state, words)[-len(whole) :], whole):
        raise InputError(
            "stepping letter by letter does not give the logits of the full forward pass. The "
            "model looks ahead, or does more than the parts that the adapter was given"
        )


def _takes(model: Guarded, adapter: Adapter, words: Indices) -> bool:
    try:
        with model.calling("forward pass", gradients=False):
            adapter.whole(torch.tensor(words))
    except InputError:
        return False
    return True


def with_prefix(prefix: list[int], ids: Tensor) -> Tensor:
    return torch.cat([ids.new_tensor(prefix).expand(len(ids), -1), ids], dim=1)


def by_position(output: Any, ids: Tensor) -> Tensor:
    """A forward pass's logits as `[rows, length or 1, classes]`."""
    logits = output[0] if isinstance(output, tuple | list) else output
    logits = logits["logits"] if isinstance(logits, dict) else getattr(logits, "logits", logits)
    if not isinstance(logits, Tensor):
        raise InputError(f"forward() must return logits, not {type(logits).__name__}")
    if logits.shape[:-1] not in (ids.shape, ids.shape[:1]):
        raise InputError(
            f"forward() returned shape {list(logits.shape)} for tokens {list(ids.shape)}; "
            "expected [rows, length, classes] or [rows, classes]"
        )
    return two_sided(logits if logits.ndim == 3 else logits[:, None])


def two_sided(logits: Tensor) -> Tensor:
    if logits.shape[-1] != 1:
        return logits
    if has_torch_function((logits,)):  # shows this very call to `SingleOutput`
        padded: Tensor = handle_torch_function(two_sided, (logits,), logits)
        return padded
    return nn.functional.pad(logits, (1, 0))
