"""Recognising code that does nothing but wrap torch's own recurrent layers.

Every torch call of `step` and `readout` is watched. The model is recognised only if its state is
merely moved about between stock RNN, GRU or LSTM kernels and one linear head, the first kernel's
input depends on the letters alone, and neither ever reaches Python as a value. Such code has no
branch that a trial could miss, so its array form is the same function.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from neuralese.impl.graphs.model import ArrayModel, Layer, array_model
from neuralese.impl.models.arrays import torch_model
from neuralese.impl.models.interface import Model, State
from neuralese.impl.models.selfcheck import agree
from neuralese.impl.models.states import count_rows, leaves, map_state, take
from neuralese.spec.errors import InputError

_KERNELS = {"rnn_tanh": "rnn", "rnn_relu": "rnn-relu", "gru": "gru", "lstm": "lstm"}
_MOVES = {
    *("__getitem__", "cat", "chunk", "clone", "concat", "contiguous", "detach", "flatten"),
    *("movedim", "pad", "permute", "reshape", "select", "split", "squeeze", "stack", "t"),
    *("to", "transpose", "unbind", "unflatten", "unsqueeze", "view"),
}
_QUESTIONS = {"__len__", "dim", "is_complex", "is_contiguous", "is_floating_point", "numel", "size"}
MAX_NUMBERS = 2**24


class _Opaque(Exception):
    """The model does something else."""


@dataclass(frozen=True)
class _Call:
    """One kernel call. States are lists of h and perhaps c, each `[layers, rows, hidden]`."""

    dynamics: str
    layers: list[list[Tensor | None]]
    signal: Tensor
    before: list[Tensor]
    after: list[Tensor]


class _Watch(TorchFunctionMode):
    """Follows which tensors derive from the state and which from the letters."""

    def __init__(self, state: State, actions: Tensor | None = None) -> None:
        super().__init__()
        # The tensors are kept so that their ids stay theirs.
        self.from_state = {id(tensor): tensor for tensor in leaves(state)}
        self.from_letters = {} if actions is None else {id(actions): actions}
        self.calls: list[_Call] = []
        self.heads: list[list[Any]] = []
        self.opaque = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        given, made = _tensors([args, kwargs]), _tensors(result)
        name = getattr(func, "__name__", "")
        stateful = [tensor for tensor in given if id(tensor) in self.from_state]
        lettered = any(id(tensor) in self.from_letters for tensor in given)
        if name in _QUESTIONS or (name == "__get__" and not made) or not (stateful or lettered):
            return result
        if not stateful:
            self.opaque |= not made or name.endswith("_") != name.startswith("__")
            self.from_letters |= {id(tensor): tensor for tensor in made}
            return result
        self.from_state |= {id(tensor): tensor for tensor in made}
        self.opaque |= any(tensor.dtype != stateful[0].dtype for tensor in made)
        if name.removesuffix("_cell") in _KERNELS and not kwargs:
            weights = _tensors(args[2:])
            self.opaque |= any(id(w) in self.from_state | self.from_letters for w in weights)
            self.opaque |= any(id(h) not in self.from_state for h in _tensors(args[1]))
            self.calls.append(_read_call(name, args, made))
        elif name == "linear" and not kwargs and [*map(id, stateful)] == [id(args[0])]:
            self.heads.append([*args, None][:3] + made)
        elif not (name == "dropout" and not kwargs.get("training", True)):
            self.opaque |= lettered or name not in _MOVES
        return result


def traced_arrays(model: Model, letters: int) -> ArrayModel | None:
    """The array form of a recognised model, in evaluation mode; None for any other."""
    try:
        return _recognise(model, letters)
    except (_Opaque, InputError):
        return None


def _recognise(model: Model, letters: int) -> ArrayModel:
    initial = model.initial()
    _require(all(part.is_floating_point() for part in leaves(initial)))
    _require(letters * sum(part[0].numel() for part in leaves(initial)) <= MAX_NUMBERS)
    actions = torch.arange(max(letters, 3)) % letters
    noise = torch.Generator().manual_seed(0)
    state = map_state(
        lambda part: torch.rand(part.shape, generator=noise).to(part) - 0.5,
        take(initial, np.zeros(len(actions), dtype=np.int64)),
    )
    after, calls = _watch_step(model, state, actions)
    last, again = _watch_step(model, after, actions.flip(0))
    # All values differ, so equality shows that each number is moved to its proper place.
    _require(torch.equal(_flat(again, "before"), _flat(calls, "after")))
    _require(torch.equal(again[0].signal, calls[0].signal.flip(0)))
    starts = _watch_step(model, initial, torch.zeros(count_rows(initial), dtype=torch.int64))[1]
    arrays = {"inputs": calls[0].signal[:letters], "initial": _flat(starts, "before")}
    arrays |= _head(model, after, calls[-1].after[0][-1])
    for index, weights in enumerate(layer for call in calls for layer in call.layers):
        assert weights[0] is not None
        for name, weight in zip(Layer._fields, weights, strict=True):
            zeros = weights[0].new_zeros(len(weights[0]))
            arrays[f"{name}_l{index}"] = zeros if weight is None else weight
    _require(all(tensor.dtype != torch.bfloat16 for tensor in arrays.values()))
    found = array_model(calls[0].dynamics, {n: t.detach().cpu().numpy() for n, t in arrays.items()})
    twin = torch_model(found)
    stepped = twin.step(_flat(calls, "after").cpu(), actions.flip(0))
    _require(agree(twin.readout(stepped), model.readout(last)))
    return found


def _watch_step(model: Model, state: State, actions: Tensor) -> tuple[State, list[_Call]]:
    actions = actions.to(leaves(state)[0].device)
    with _Watch(state, actions) as watch:
        after = model.step(state, actions)
    calls = watch.calls
    _require(not watch.opaque and not watch.heads and len({c.dynamics for c in calls}) == 1)
    _require(all(id(part) in watch.from_state for part in leaves(after)))
    _require(all(len(call.signal) == len(actions) for call in calls))
    _require(len({part.shape[1:] for call in calls for part in call.before + call.after}) == 1)
    for lower, upper in pairwise(calls):
        _require(torch.equal(upper.signal, lower.after[0][-1]))
    return after, calls


def _head(model: Model, state: State, top: Tensor) -> dict[str, Tensor]:
    with _Watch(state) as watch:
        logits = model.readout(state)
    _require(not watch.opaque and not watch.calls and len(watch.heads) == 1)
    seen, weight, bias, output = watch.heads[0]
    _require(weight.ndim == 2 and torch.equal(seen.flatten(), top.flatten()))
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    output = output.reshape(len(top), -1)
    if logits.shape[1] == 2 and len(weight) == 1:  # one logit, set against zero
        output = torch.nn.functional.pad(output, (1, 0))
        weight, bias = torch.cat([0 * weight, weight]), torch.cat([0 * bias, bias])
    _require(torch.equal(logits, output))
    return {"readout": weight, "readout_bias": bias}


def _read_call(name: str, args: Any, made: list[Tensor]) -> _Call:
    dynamics, before = _KERNELS[name.removesuffix("_cell")], _tensors(args[1])
    signal = args[0].reshape(-1, args[0].shape[-1]).clone()
    if name.endswith("_cell"):
        layer = [*args[2:], None, None][:4]
        return _Call(dynamics, [layer], signal, [h[None] for h in before], [h[None] for h in made])
    weights, biased, depth, _, training, bidirectional = args[2:8]
    each = 4 if biased else 2
    _require(not training and not bidirectional and len(weights) == each * depth)
    layers = [[*weights[i : i + each], None, None][:4] for i in range(0, len(weights), each)]
    return _Call(dynamics, layers, signal, before, made[1:])


def _flat(calls: list[_Call], side: str) -> Tensor:
    """Every layer's h and then every layer's c, as `[rows, dimension]`."""
    kinds = zip(*(getattr(call, side) for call in calls), strict=True)
    return torch.cat([layer for kind in kinds for stack in kind for layer in stack], dim=1)


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    items = value.values() if isinstance(value, Mapping) else value
    nested = isinstance(value, Mapping | list | tuple)
    return [tensor for item in items for tensor in _tensors(item)] if nested else []


def _require(condition: bool) -> None:
    if not condition:
        raise _Opaque
