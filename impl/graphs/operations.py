"""What each operation computes, in NumPy or in torch. The checker has the table that encloses them.

A value is `[size, letters, rows]`. Either batch axis may have length 1, so whatever does not depend
on the letter is computed once for all letters.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neuralese.spec.graph import Node, Operation

Value = Any


class Library(NamedTuple):
    """`xp` is `numpy` or `torch`. The rest is what the two spell differently."""

    xp: Any
    array: Callable[[Any], Value]
    """From a NumPy array."""
    cast: Callable[[Value, Any], Value]
    sigmoid: Callable[[Value], Value]
    normal_cdf: Callable[[Value], Value]


def _sigmoid(x: Value) -> Value:
    """From exp, which keeps the precision of a nearly closed gate."""
    value = np.negative(x)
    np.exp(value, out=value)
    value += 1
    return np.reciprocal(value, out=value)


def _normal_cdf(x: Value) -> Value:
    from scipy.special import ndtr  # slow to load

    return ndtr(x).astype(x.dtype, copy=False)


NUMPY = Library(np, np.asarray, np.ndarray.astype, _sigmoid, _normal_cdf)


def _take(lib: Library, node: Node, positions: Value, *parts: Value) -> Value:
    """Some coordinates of the inputs, laid end to end."""
    if len(parts) == 1:
        return parts[0][positions]
    batch = np.broadcast_shapes(*(part.shape[1:] for part in parts))
    spread = [
        p if p.shape[1:] == batch else lib.xp.broadcast_to(p, (len(p), *batch)) for p in parts
    ]
    return lib.xp.concatenate(spread)[positions]


def _lookup(lib: Library, node: Node, table: Value, positions: Value) -> Value:
    """For each position, that row of a table of `shape`."""
    rows, width = node.shape
    index = lib.cast(positions, lib.xp.int64)
    if table.shape[1:] == (1, 1):
        found = lib.xp.moveaxis(table.reshape(rows, width)[index], -1, 1)
    else:
        letters, words = (lib.array(np.arange(size)) for size in table.shape[1:])
        stacked = table.reshape(rows, width, *table.shape[1:])
        found = lib.xp.moveaxis(stacked[index, :, letters[:, None], words], -1, 1)
    return found.reshape(node.size, *found.shape[2:])


def _linear(lib: Library, node: Node, weight: Value, x: Value, *bias: Value) -> Value:
    """`weight[g, m, k] @ x[g, k, n] + bias`, within a sum of `terms` terms in any order."""
    g, m, k, n, _terms = node.shape
    (letters, rows), batch = weight.shape[1:], x.shape[1:]
    if g == n == letters == rows == 1:
        value = (weight.reshape(m, k) @ x.reshape(k, -1)).reshape(m, *batch)
    elif letters == rows == 1:
        left, right = weight.reshape(g, m, k), x.reshape(g, k, -1)
        value = (left @ right).reshape(node.size, *batch)
    elif (g, n, rows, batch[0]) == (1, 1, 1, 1):
        stacked = lib.xp.swapaxes(weight.reshape(m, k, letters), 1, 2).reshape(-1, k)
        value = (stacked @ x[:, 0]).reshape(m, letters, -1)
    else:
        left, right = weight.reshape(g, m, k, letters, rows), x.reshape(g, k, n, *batch)
        value = lib.xp.einsum("gmk...,gkn...->gmn...", left, right)
        value = value.reshape(node.size, *value.shape[3:])
    for shift in bias:
        if shift.shape[1:] == (1, 1):
            value += shift
        else:
            value = value + shift
    return value


def _sum(lib: Library, node: Node, x: Value) -> Value:
    return x.sum(0, keepdims=True) if node.size == 1 else _grouped(node, x).sum(axis=1)


def _grouped(node: Node, x: Value) -> Value:
    """`shape` is the number of groups and their size."""
    return x.reshape(*node.shape, *x.shape[1:])


def _centre(lib: Library, node: Node, x: Value) -> Value:
    groups = _grouped(node, x)
    return (groups - groups.mean(axis=1, keepdims=True)).reshape(x.shape)


def _softplus(lib: Library, node: Node, x: Value) -> Value:
    """x itself above the threshold `number`."""
    return lib.xp.where(x > node.number, x, lib.xp.logaddexp(x, lib.xp.zeros_like(x[:1])))


def _gru(lib: Library, node: Node, fed: Value, held: Value, old: Value) -> Value:
    """`fed` and `held` are the sums over the input and over the state, in the order r, z, n."""
    size = node.size
    gates = lib.sigmoid(fed[:-size] + held[:-size])
    candidate = gates[:size] * held[-size:]
    candidate += fed[-size:]
    candidate = lib.xp.tanh(candidate)
    new = gates[size:] * (old - candidate)
    new += candidate
    return new


def _lstm(lib: Library, node: Node, fed: Value, held: Value, old: Value) -> Value:
    """h and then c. The sums are in the order i, f, g, o."""
    sums = fed + held
    enter, forget, candidate, show = sums.reshape(4, -1, *sums.shape[1:])
    memory = lib.sigmoid(forget) * old + lib.sigmoid(enter) * lib.xp.tanh(candidate)
    return _take(lib, node, slice(None), lib.sigmoid(show) * lib.xp.tanh(memory), memory)


RUN: dict[Operation, Callable[..., Value]] = {
    "number": lambda lib, node, like: lib.xp.full_like(like[:1, :1, :1], node.number),
    "take": _take,
    "lookup": _lookup,
    "linear": _linear,
    "sum": _sum,
    "centre": _centre,
    "largest": lambda lib, node, x: lib.xp.amax(_grouped(node, x), axis=1),
    "argmax": lambda lib, node, x: lib.cast(_grouped(node, x).argmax(axis=1), x.dtype),
    "add": lambda lib, node, x, y: x + y,
    "multiply": lambda lib, node, x, y: x * y,
    "divide": lambda lib, node, x, y: x / y,
    "negate": lambda lib, node, x: -x,
    "maximum": lambda lib, node, x, y: lib.xp.maximum(x, y),
    "less": lambda lib, node, x, y: lib.cast(x < y, x.dtype),
    "equal": lambda lib, node, x, y: lib.cast(x == y, x.dtype),
    "where": lambda lib, node, test, x, y: lib.xp.where(test != 0, x, y),
    "floor": lambda lib, node, x: lib.xp.floor(x),
    "remainder": lambda lib, node, x, y: lib.xp.remainder(x, y),
    "relu": lambda lib, node, x: lib.xp.clip(x, 0, math.inf),
    "tanh": lambda lib, node, x: lib.xp.tanh(x),
    "sigmoid": lambda lib, node, x: lib.sigmoid(x),
    "gelu": lambda lib, node, x: x * lib.normal_cdf(x),
    "softplus": _softplus,
    "exp": lambda lib, node, x: lib.xp.exp(x),
    "log": lambda lib, node, x: lib.xp.log(x),
    "sqrt": lambda lib, node, x: lib.xp.sqrt(x),
    "square": lambda lib, node, x: x * x,
    "sin": lambda lib, node, x: lib.xp.sin(x),
    "cos": lambda lib, node, x: lib.xp.cos(x),
    "rnn": lambda lib, node, fed, held: lib.xp.tanh(fed + held),
    "rnn-relu": lambda lib, node, fed, held: lib.xp.clip(fed + held, 0, math.inf),
    "gru": _gru,
    "lstm": _lstm,
}
"""Each takes the library, the node and its inputs. `take` gets its positions first, and `number`
an array of the model's dtype."""
