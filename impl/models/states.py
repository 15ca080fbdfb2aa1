"""Working with states: tensors, or tuples, lists and dicts of tensors, batch first."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import State
from neuralese.spec.errors import InputError


def map_state(function: Callable[..., Tensor], state: State, *others: State) -> State:
    """Apply `function` to each tensor of `state`, along with its counterparts in `others`."""
    if isinstance(state, Tensor):
        return function(state, *others)
    if isinstance(state, Mapping):
        return {key: map_state(function, state[key], *(o[key] for o in others)) for key in state}
    if isinstance(state, tuple | list):
        parts = [map_state(function, *part) for part in zip(state, *others, strict=True)]
        return type(state)(*parts) if hasattr(state, "_fields") else type(state)(parts)
    raise InputError(
        f"a state is a tensor, or tuples, lists and dicts of tensors; found {type(state).__name__}"
    )


def leaves(state: State) -> list[Tensor]:
    """The tensors of a state, in order."""
    found: list[Tensor] = []

    def collect(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_state(collect, state)
    return found


def count_rows(state: State) -> int:
    return len(leaves(state)[0])


def take(state: State, rows: Tensor | Indices | slice) -> State:
    """Some rows of a state: a view for a slice, else a copy."""
    if isinstance(rows, slice):
        return map_state(lambda tensor: tensor[rows], state)
    index = rows if isinstance(rows, Tensor) else torch.tensor(rows)
    if index.dtype == torch.bool:
        index = index.nonzero()[:, 0]
    return map_state(lambda tensor: tensor.index_select(0, index.to(tensor.device)), state)


def concatenate(states: Sequence[State]) -> State:
    """The rows of several states, one after another."""
    return map_state(lambda *tensors: torch.cat(tensors), *states)


def flatten(state: State) -> Tensor:
    """The floating-point parts of a state, as `[rows, dimension]`."""
    parts = [t.unsqueeze(-1).flatten(1) for t in leaves(state) if t.is_floating_point()]
    if not parts:
        raise InputError("the model's state has no floating-point part, so it has no geometry")
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def unflatten(vectors: Tensor, like: State) -> State:
    """The inverse of `flatten`. Other parts come from `like`, which has the same rows."""
    offset = 0

    def fill(tensor: Tensor) -> Tensor:
        nonlocal offset
        if not tensor.is_floating_point():
            return tensor
        start, offset = offset, offset + tensor.shape[1:].numel()
        return vectors[:, start:offset].reshape(tensor.shape).to(tensor.dtype)

    return map_state(fill, like)
