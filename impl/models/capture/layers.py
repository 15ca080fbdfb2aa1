"""torch's products, tables and recurrent layers, written in the graph's operations."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from neuralese.impl.graphs.model import CellDynamics
from neuralese.impl.models.capture.formulas import where
from neuralese.impl.models.capture.terms import Operand, Term, Uncaptured


def _linear(x: Term, weight: Term, bias: Term | None = None) -> Term:
    columns = x.view(1, -1, x.shape[-1]).transposed()
    value = weight.view(1, -1, x.shape[-1]).product(columns, bias and bias.view(-1, 1))
    return value.transposed().view(*x.shape[:-1], *weight.shape[:-1])


def _matmul(x: Term, other: Term, bias: Term | None = None) -> Term:
    left = x.view(1, -1) if len(x.shape) == 1 else x
    right = other.view(-1, 1) if len(other.shape) == 1 else other
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left, right = (
        part.like(part.wires.expand(*batch, -1, -1)).view(-1, *part.shape[-2:])
        for part in (left, right)
    )
    shape = (*batch, *x.shape[-2:-1], *other.shape[1:][-1:])
    return left.product(right, bias).view(*shape)


def _add_product(x: Term, beta: float, alpha: float, **factors: Term) -> Term:
    if (beta, alpha) != (1, 1):
        raise Uncaptured("it is not known with beta or alpha")
    first, second = factors.values()
    return _matmul(first, second, x)


def _einsum(equation: str, tensors: Sequence[Term], path: Any = None) -> Term:
    """Of two tensors, each of whose axes is kept or summed with the other's."""
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    names = given.split(",")
    if len(tensors) != 2 or not arrow:
        raise Uncaptured("it is known only for two tensors and with ->")
    rest = [
        len(t.shape) - len(name.replace("...", "")) for t, name in zip(tensors, names, strict=True)
    ]
    left, right, wanted = (
        name.replace("...", "0123456789"[10 - count :] if count else "")
        for name, count in zip((*names, wanted), (*rest, max(rest)), strict=True)
    )
    sizes = dict(zip(left + right, tensors[0].shape + tensors[1].shape, strict=True))
    if [sizes[axis] for axis in left] != list(tensors[0].shape):
        raise Uncaptured("it is not known with an axis that is broadcast")
    shared, summed = (
        [a for a in left if a in right and (a in wanted) == kept] for kept in (True, False)
    )
    rows, columns = [a for a in left if a not in right], [a for a in right if a not in left]

    def arranged(term: Term, name: str, *groups: list[str]) -> Term:
        moved = term.wires.permute([name.index(axis) for group in groups for axis in group])
        return term.like(moved.reshape([math.prod(sizes[a] for a in group) for group in groups]))

    value = arranged(tensors[0], left, shared, rows, summed).product(
        arranged(tensors[1], right, shared, summed, columns)
    )
    axes = shared + rows + columns
    value = value.view(*(sizes[axis] for axis in axes))
    return value.like(value.wires.permute([axes.index(axis) for axis in wanted]))


def _cumsum(x: Term, dim: int) -> Term:
    ones = x.circuit.tensor(torch.ones(x.shape[dim], x.shape[dim], dtype=torch.int64).tril())
    sums = _linear(x.like(x.wires.movedim(dim, -1)), ones)
    return sums.like(sums.wires.movedim(-1, dim))


def _convolution(
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Term:
    channels, _, width = weight.shape
    padded = torch.nn.functional.pad(x.wires.reshape(x.shape[-2:]), [padding[0]] * 2)
    windows = padded.unfold(1, (width - 1) * dilation[0] + 1, stride[0])[..., :: dilation[0]]
    columns = x.like(windows.mT).view(groups, -1, windows.shape[1])
    value = weight.view(groups, channels // groups, -1).product(
        columns, bias and bias.view(groups, -1, 1)
    )
    return value.view(*x.shape[:-2], channels, -1)


def _index(x: Term, indices: Sequence[Term | None]) -> Term:
    """Indices on neighbouring axes, whose shape takes the place of those axes."""
    first = next(axis for axis, index in enumerate(indices) if index is not None)
    chosen = [index for index in indices[first:] if index is not None]
    if len(chosen) != len(indices) - first:
        raise Uncaptured("its indices are not on neighbouring axes")
    sizes = x.shape[first : len(indices)]
    position = chosen[0] if len(chosen) == 1 else chosen[0].below(sizes[0])
    for index, size in zip(chosen[1:], sizes[1:], strict=True):
        position = position * size + index.below(size)
    table = x.view(*x.shape[:first], math.prod(sizes), *x.shape[len(indices) :])
    if not first:
        return table.rows(position)
    found, axes = (
        table.like(table.wires.movedim(first, 0)).rows(position),
        range(len(position.shape)),
    )
    return found.like(found.wires.movedim(list(axes), [first + axis for axis in axes]))


def _gather(x: Term, dim: int, index: Term, sparse_grad: bool) -> Term:
    grids = torch.meshgrid([torch.arange(size) for size in index.shape], indexing="ij")
    indices = [x.circuit.tensor(grid) for grid in grids]
    indices[dim] = index
    return _index(x, indices)


def _one_hot(x: Term, num_classes: int) -> Term:
    if num_classes < 1:
        raise Uncaptured("its size depends on the values; give num_classes")
    return (
        x.below(num_classes).view(*x.shape, 1).apply("equal", x.counting(num_classes), whole=True)
    )


def _scatter(x: Term, dim: int, index: Term, **source: Operand) -> Term:
    """One element of each line, as when a one-hot row is written."""
    (value,) = map(x.term, source.values())
    lines = x.wires.narrow(dim, 0, 1).shape
    if index.shape != lines or value.shape not in (lines, ()):
        raise Uncaptured("it is known only for one index in each line")
    marks = _one_hot(index.like(index.wires.squeeze(dim)), x.shape[dim])
    return marks.like(marks.wires.movedim(-1, dim)).apply("where", value, x, whole=x.whole)


def _index_put(
    x: Term, indices: Sequence[Term | None], values: Term, accumulate: bool, mask: bool = False
) -> Term:
    """`x[mask] = number`, or `x[i, j] = values` with one position on each leading axis."""
    chosen = [index for index in indices if index is not None]
    sizes = [values.shape.numel()] if mask else [index.shape.numel() for index in chosen]
    if accumulate or len(chosen) != len(indices) or set(sizes) != {1}:
        raise Uncaptured("it is known only for one position, or for a mask and one number")
    marks = chosen[0]
    if not mask:
        lead = x.shape[: len(chosen)]
        places = x.counting(math.prod(lead)).view(*lead)
        marks = places.apply("equal", _index(places, chosen).view(), whole=True)
    rest = x.shape[len(marks.shape) :]
    values = values.view(*values.shape[max(0, len(values.shape) - len(rest)) :])
    return where(marks.view(*marks.shape, *[1] * len(rest)), values, x)


def _cell(kind: CellDynamics, x: Term, hx: Any, **weights: Term | None) -> Any:
    state = hx if kind == "lstm" else [hx]
    if x.shape.numel() != x.shape[-1]:
        raise Uncaptured("a recurrent layer reads more than one vector in a step")
    places = [weight.place for weight in weights.values() if weight is not None]
    if len(places) == 3:
        raise Uncaptured("a recurrent layer has one bias of two")
    after = x.circuit.cell(kind, x.place, [part.place for part in state], places)
    parts = [x.made(place, part.shape) for place, part in zip(after, state, strict=True)]
    return parts if kind == "lstm" else parts[0]


def _layers(
    kind: CellDynamics,
    x: Term,
    hx: Any,
    params: Sequence[Term],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Term]:
    if bidirectional or (train and dropout):
        raise Uncaptured("a recurrent layer is bidirectional, or has active dropout")
    each, lasts = len(params) // num_layers, []
    for layer in range(num_layers):
        own = params[layer * each : (layer + 1) * each]
        state = [part.like(part.wires[layer][None]) for part in (hx if kind == "lstm" else [hx])]
        weights = {str(place): weight for place, weight in enumerate(own[: 4 if has_biases else 2])}
        after = _cell(kind, x, state if kind == "lstm" else state[0], **weights)
        after = after if kind == "lstm" else [after]
        if len(own) > len(weights):  # proj_size
            projection = x.circuit.linear(own[-1].place, after[0].place)
            after[0] = x.made(projection, state[0].shape)
        x = after[0]
        lasts.append([part.wires for part in after])
    return [x, *(x.like(torch.cat(parts)) for parts in zip(*lasts, strict=True))]


_KINDS: dict[str, CellDynamics] = {
    "rnn_tanh": "rnn",
    "rnn_relu": "rnn-relu",
    "gru": "gru",
    "lstm": "lstm",
}

FORMULAS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "matmul": _matmul,
    **dict.fromkeys(("mm", "bmm"), lambda x, mat2: _matmul(x, mat2)),
    **dict.fromkeys(("addmm", "baddbmm"), _add_product),
    "mv": lambda x, vec: _matmul(x, vec),
    "dot": lambda x, tensor: _matmul(x, tensor),
    "outer": lambda x, vec2: x.view(-1, 1) * vec2,
    "cumsum": _cumsum,
    "einsum": _einsum,
    "conv1d": _convolution,
    "embedding": lambda weight, indices, padding_idx, scale_grad_by_freq, sparse: weight.rows(
        indices
    ),
    "index": _index,
    "index_select": lambda x, dim, index: _index(
        x, [None] * (dim % len(x.shape)) + [index.view(-1)]
    ),
    "gather": _gather,
    "one_hot": _one_hot,
    "scatter": _scatter,
    "index_put": _index_put,
    **{name: partial(_layers, kind) for name, kind in _KINDS.items()},
    **{f"{name}_cell": partial(_cell, kind) for name, kind in _KINDS.items()},
}
