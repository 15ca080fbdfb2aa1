"""Working with states: arrays, or tuples, lists, dicts and dataclasses of arrays, batch first."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass

import numpy as np

from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import Array, State
from neuralese.impl.models.libraries import (
    beside,
    is_complex,
    is_continuous,
    is_tensor,
    library,
    like,
    on_host,
)
from neuralese.spec.errors import InputError


def map_state(function: Callable[..., Array], state: State, *others: State) -> State:
    """Apply `function` to each array of `state`, along with its counterparts in `others`."""
    if is_tensor(state) or isinstance(state, np.ndarray):
        return function(state, *others)
    if isinstance(state, Mapping):
        return {key: map_state(function, state[key], *(o[key] for o in others)) for key in state}
    if isinstance(state, tuple | list):
        parts = [map_state(function, *part) for part in zip(state, *others, strict=True)]
        return type(state)(*parts) if hasattr(state, "_fields") else type(state)(parts)
    if is_dataclass(state) and not isinstance(state, type):
        names = [field.name for field in fields(state)]
        if getattr(state, "__dict__", {}).keys() <= set(names):
            mapped = copy.copy(state)
            for name in names:
                each = (getattr(one, name) for one in (state, *others))
                object.__setattr__(mapped, name, map_state(function, *each))
            return mapped
    raise InputError(
        "a state is a tensor, or tuples, lists, dicts and dataclasses of tensors; "
        f"found {type(state).__name__}"
    )


def leaves(state: State) -> list[Array]:
    """The arrays of a state, in order."""
    found: list[Array] = []

    def collect(array: Array) -> Array:
        found.append(array)
        return array

    map_state(collect, state)
    return found


def count_rows(state: State) -> int:
    return len(leaves(state)[0])


def row_numbers(state: State) -> int:
    """How many numbers of any type one row holds."""
    return sum(math.prod(part.shape[1:]) for part in leaves(state))


def dimension(state: State) -> int:
    """The real coordinates per row, two for a complex entry; 0 for a state that is only tokens."""
    return sum(_coordinates(part) for part in leaves(state))


def take(state: State, rows: Array | Indices | slice) -> State:
    """Some rows of a state: a view for a slice, else a copy."""
    if isinstance(rows, slice):
        return map_state(lambda part: part[rows], state)
    index = on_host(rows) if is_tensor(rows) else np.asarray(rows)
    index = np.flatnonzero(index) if index.dtype == bool else index

    def chosen(part: Array) -> Array:
        if not isinstance(part, np.ndarray):
            return part.index_select(0, beside(index, part))
        return part.T.take(index, axis=-1).T if part.flags.f_contiguous else part.take(index, 0)

    return map_state(chosen, state)


def concatenate(states: Sequence[State]) -> State:
    """The rows of several states, one after another."""
    return map_state(lambda *parts: library(parts[0]).concatenate(parts), *states)


def flatten(state: State) -> Array:
    """The floating-point parts of a state, as `[rows, dimension]`.

    A complex entry gives its real part and then its imaginary part.
    """
    parts = [
        (library(part).stack([part.real, part.imag], -1) if is_complex(part) else part).reshape(
            len(part), _coordinates(part)
        )
        for part in leaves(state)
        if is_continuous(part)
    ]
    if not parts:
        raise InputError("the model's state has no floating-point part, so it has no geometry")
    return parts[0] if len(parts) == 1 else library(parts[0]).concatenate(parts, axis=1)


def unflatten(vectors: Array, template: State) -> State:
    """The inverse of `flatten`. Other parts come from `template`, which has the same rows."""
    offset = 0

    def fill(part: Array) -> Array:
        nonlocal offset
        if not is_continuous(part):
            return part
        start, offset = offset, offset + _coordinates(part)
        own = vectors[:, start:offset]
        if is_complex(part):
            own = like(own[:, ::2], part) + 1j * like(own[:, 1::2], part)
        return like(own, part).reshape(part.shape)

    return map_state(fill, template)


def _coordinates(part: Array) -> int:
    return math.prod(part.shape[1:]) * (is_continuous(part) + is_complex(part))
