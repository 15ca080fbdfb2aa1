"""torch's arithmetic, written in the graph's operations.

Each formula has the parameter names of torch's schema. An argument that it does not name makes
the model a black box, so nothing is ever ignored.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from neuralese.impl.models.capture import layers
from neuralese.impl.models.capture.terms import Operand, Term, Uncaptured
from neuralese.spec.graph import Operation


def _each(operation: Operation) -> Callable[..., Term]:
    return lambda x: x.apply(operation)


def _scaled(x: Term, other: Operand, alpha: float) -> Term:
    return x.term(other) if alpha == 1 else x.term(other) * alpha


def _less(x: Term, first: Operand, second: Operand) -> Term:
    return x.term(first).apply("less", second, whole=True)


def _equal(x: Term, other: Operand) -> Term:
    return x.apply("equal", other, whole=True)


def _not(x: Term) -> Term:
    return _equal(x, 0)


def _where(condition: Term, self: Operand, other: Operand) -> Term:
    first, second = condition.term(self), condition.term(other)
    if first.is_complex or second.is_complex:
        real = _where(condition, first.real, second.real)
        return real.with_imaginary(_where(condition, first.imag, second.imag))
    return condition.apply("where", first, second, whole=first.whole and second.whole)


def _maximum(x: Term, other: Operand) -> Term:
    return x.arithmetic("maximum", other)


def _minimum(x: Term, other: Operand) -> Term:
    return -_maximum(-x, -x.term(other))


def _clamp(x: Term, min: "Operand | None" = None, max: "Operand | None" = None) -> Term:
    x = x if min is None else _maximum(x, min)
    return x if max is None else _minimum(x, max)


def _abs(x: Term) -> Term:
    return _squares(x).apply("sqrt") if x.is_complex else _maximum(x, -x)


def _squares(x: Term) -> Term:
    return x.real.apply("square") + x.imag.apply("square") if x.is_complex else x.apply("square")


def _polar(x: Term, angle: Term) -> Term:
    return (x * angle.apply("cos")).with_imaginary(x * angle.apply("sin"))


def _exp(x: Term) -> Term:
    return _polar(x.real.apply("exp"), x.imag) if x.is_complex else x.apply("exp")


def _power(x: Term, exponent: Any) -> Term:
    powers: dict[float, Callable[[], Term]] = {
        1: lambda: x * 1,
        2: lambda: x * x if x.is_complex else x.arithmetic("square"),
        3: lambda: _power(x, 2) * x,
        0.5: lambda: x.apply("sqrt"),
        -0.5: lambda: x.term(1.0) / x.apply("sqrt"),
        -1: lambda: x.term(1.0) / x,
    }
    if not isinstance(x, Term) or exponent not in powers:
        raise Uncaptured("only the powers 1, 2, 3, -1 and ±0.5 are known")
    return powers[exponent]()


def _divide(x: Term, other: Operand, rounding_mode: str | None = None) -> Term:
    if rounding_mode is None:
        return x / other
    if rounding_mode != "floor" or not (x.whole and x.term(other).whole):
        raise Uncaptured("only integers are divided with rounding, and only downwards")
    return (x - _remainder(x, other)).apply("divide", other, whole=True)


def _remainder(x: Term, other: Operand) -> Term:
    if not (x.whole and x.term(other).whole):
        raise Uncaptured("a remainder is known only for integers")
    return x.arithmetic("remainder", other)


def truncated(x: Term) -> Term:
    down, up = x.apply("floor", whole=True), -(-x).apply("floor", whole=True)
    return _where(_less(x, x, 0), up, down)


def nonzero(x: Term) -> Term:
    return _not(_not(x))


def _round(x: Term) -> Term:
    """Halves go to the even neighbour."""
    down = x.apply("floor", whole=True)
    rest = x - down
    return down + _where(_equal(rest, 0.5), _remainder(down, 2), _less(x, 0.5, rest))


def _sum(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
    return x.reduced("sum", dim, keepdim)


def _mean(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
    total = _sum(x, dim, keepdim)
    return total / float(x.shape.numel() // total.shape.numel())


def _variance(
    x: Term, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None
) -> Term:
    total = _sum(x.reduced("centre", dim).apply("square"), dim, keepdim)
    lost = unbiased if correction is None else correction
    return total / float(x.shape.numel() // total.shape.numel() - lost)


def _norm(x: Term, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Term:
    if ord == 1:
        return _sum(_abs(x), dim, keepdim)
    if ord != 2:
        raise Uncaptured("only the norms of order 1 and 2 are known")
    return _sum(_squares(x), dim, keepdim).apply("sqrt")


def _largest(x: Term, dim: Any = None, keepdim: bool = False, other: Any = None) -> Any:
    if other is not None:
        return _maximum(x, other)
    value = x.reduced("largest", dim, keepdim)
    return (value, x.reduced("argmax", dim, keepdim)) if isinstance(dim, int) else value


def _softmax(x: Term, dim: int) -> Term:
    weights = (x - x.reduced("largest", dim, keepdim=True)).apply("exp")
    return weights / _sum(weights, dim, keepdim=True)


def _log_softmax(x: Term, dim: int) -> Term:
    shifted = x - x.reduced("largest", dim, keepdim=True)
    return shifted - _sum(shifted.apply("exp"), dim, keepdim=True).apply("log")


def _affine(x: Term, weight: Term | None, bias: Term | None = None) -> Term:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _rms_norm(
    x: Term, normalized_shape: Sequence[int], weight: Term | None = None, eps: float | None = None
) -> Term:
    if eps is None and x.circuit.dtype.itemsize < 4:
        raise Uncaptured("its default eps in float16 differs between versions of torch")
    eps = torch.finfo(getattr(torch, x.circuit.dtype.name)).eps if eps is None else eps
    squares = _mean(x.apply("square"), range(-len(normalized_shape), 0), keepdim=True)
    return _affine(x / (squares + eps).apply("sqrt"), weight)


def _layer_norm(
    x: Term, normalized_shape: Sequence[int], weight: Term | None, bias: Term | None, eps: float
) -> Term:
    centred = x.reduced("centre", range(-len(normalized_shape), 0))
    return _affine(_rms_norm(centred, normalized_shape, None, eps), weight, bias)


def _batch_norm(x: Term, training: bool, momentum: float, eps: float, **parts: Any) -> Term:
    """As a scale and a shift, which rounds no better than centring first."""
    if training:
        raise Uncaptured("it uses the statistics of the batch")
    shape = [-1, *[1] * (len(x.shape) - 2)]
    parts = {name: part and part.view(*shape) for name, part in parts.items()}
    scale = _affine(_power(parts["running_var"] + eps, -0.5), parts["weight"])
    return x * scale + _affine(-parts["running_mean"], scale, parts["bias"])


def _gelu(x: Term, approximate: str) -> Term:
    if approximate == "none":
        return x.apply("gelu")
    inner = (x + _power(x, 3) * 0.044715) * math.sqrt(2 / math.pi)
    return x * 0.5 * (inner.apply("tanh") + 1.0)


def _softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    value = _scaled(x, x, beta).apply("softplus", number=float(threshold))
    return value if beta == 1 else value / beta


def _dropout(x: Term, p: float, train: bool) -> Term:
    if train and p:
        raise Uncaptured("dropout is active")
    return x


FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: _each(name) for name in ("tanh", "sigmoid", "log", "sqrt", "sin", "cos", "floor")},
    "add": lambda x, other, alpha=1: x + _scaled(x, other, alpha),
    "sub": lambda x, other, alpha=1: x - _scaled(x, other, alpha),
    "rsub": lambda x, other, alpha=1: -_scaled(x, x, alpha) + other,
    "mul": lambda x, other: x * other,
    "addcmul": lambda x, tensor1, tensor2, value: x + _scaled(x, tensor1 * tensor2, value),
    "div": _divide,
    "floor_divide": partial(_divide, rounding_mode="floor"),
    "remainder": _remainder,
    "neg": lambda x: -x,
    "abs": _abs,
    "sign": lambda x: _less(x, 0, x) - _less(x, x, 0),
    "round": _round,
    "pow": _power,
    **{
        name: partial(_power, exponent=p)
        for name, p in (("square", 2), ("rsqrt", -0.5), ("reciprocal", -1))
    },
    "exp": _exp,
    "polar": _polar,
    "complex": lambda x, imag: x.with_imaginary(imag),
    "maximum": _maximum,
    "minimum": _minimum,
    **dict.fromkeys(("clamp", "clip", "clamp_min", "clamp_max"), _clamp),
    "hardtanh": lambda x, min_val, max_val: _clamp(x, min_val, max_val),
    "relu": lambda x: x.arithmetic("relu"),
    "leaky_relu": lambda x, negative_slope: x.apply("relu") - (-x).apply("relu") * negative_slope,
    "silu": lambda x: x * x.apply("sigmoid"),
    "gelu": _gelu,
    "softplus": _softplus,
    "log_sigmoid": lambda x: -_softplus(-x, threshold=1000),
    "lt": lambda x, other: _less(x, x, other),
    "gt": lambda x, other: _less(x, other, x),
    "le": lambda x, other: _not(_less(x, other, x)),
    "ge": lambda x, other: _not(_less(x, x, other)),
    "eq": _equal,
    "ne": lambda x, other: _not(_equal(x, other)),
    "logical_not": _not,
    "logical_and": lambda x, other: nonzero(x) * nonzero(x.term(other)),
    "logical_or": lambda x, other: _maximum(nonzero(x), nonzero(x.term(other))),
    "logical_xor": lambda x, other: _not(_equal(nonzero(x), nonzero(x.term(other)))),
    "where": _where,
    "masked_fill": lambda x, mask, value: _where(mask, value, x),
    "sum": _sum,
    "mean": _mean,
    "var": _variance,
    "std": lambda x, **rest: _variance(x, **rest).apply("sqrt"),
    "linalg_vector_norm": _norm,
    "max": _largest,
    "amax": lambda x, dim, keepdim: x.reduced("largest", dim, keepdim),
    "argmax": lambda x, dim, keepdim: x.reduced("argmax", dim, keepdim),
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "rms_norm": _rms_norm,
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "dropout": _dropout,
    **layers.FORMULAS,
}
