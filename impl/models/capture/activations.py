"""torch's activations and normalisations, written in the graph's operations.

The enclosure of a formula must cover the rounding of torch's kernel, so none is more exact than it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from neuralese.impl.models.capture.formulas import (
    absolute,
    clamp,
    maximum,
    mean,
    norm,
    power,
    scaled,
    total,
)
from neuralese.impl.models.capture.terms import Term, Uncaptured

LARGEST_THRESHOLD = 80
"""Above this, torch's softplus may overflow in float32."""


def _softmax(x: Term, dim: int) -> Term:
    weights = (x - x.reduced("largest", dim, keepdim=True)).apply("exp")
    return weights / total(weights, dim, keepdim=True)


def _log_softmax(x: Term, dim: int) -> Term:
    shifted = x - x.reduced("largest", dim, keepdim=True)
    return shifted - total(shifted.apply("exp"), dim, keepdim=True).apply("log")


def _affine(x: Term, weight: Term | None, bias: Term | None = None) -> Term:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _rms_norm(
    x: Term, normalized_shape: Sequence[int], weight: Term | None = None, eps: float | None = None
) -> Term:
    if eps is None and x.circuit.dtype.itemsize < 4:
        raise Uncaptured("its default eps in float16 differs between versions of torch")
    eps = torch.finfo(getattr(torch, x.circuit.dtype.name)).eps if eps is None else eps
    squares = mean(x.apply("square"), range(-len(normalized_shape), 0), keepdim=True)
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
    scale = _affine(power(parts["running_var"] + eps, -0.5), parts["weight"])
    return x * scale + _affine(-parts["running_mean"], scale, parts["bias"])


def _gelu(x: Term, approximate: str) -> Term:
    if approximate == "none":
        return x.apply("gelu")
    inner = (x + power(x, 3) * 0.044715) * math.sqrt(2 / math.pi)
    return x * 0.5 * (inner.apply("tanh") + 1.0)


def _softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    value = scaled(x, x, beta).apply("softplus", number=float(threshold))
    return value if beta == 1 else value / beta


def _dropout(x: Term, p: float, train: bool) -> Term:
    if train and p:
        raise Uncaptured("dropout is active")
    return x


def _plain_softplus(x: Term, beta: float, threshold: float) -> Term:
    if threshold > LARGEST_THRESHOLD:
        raise Uncaptured(f"it may overflow with a threshold above {LARGEST_THRESHOLD}")
    return _softplus(x, beta, threshold)


def _expm1(x: Term) -> Term:
    """Unlike exp(x) − 1, this keeps its precision near zero."""
    return (x * 0.5).apply("tanh") * (x.apply("exp") + 1.0)


def _elu(x: Term, alpha: float, scale: float = 1, input_scale: float = 1) -> Term:
    below = scaled(x, -(-x).apply("relu"), input_scale).apply("exp") - 1.0
    return scaled(x, x.apply("relu"), scale) + below * float(alpha * scale)


def _glu(x: Term, dim: int) -> Term:
    value, gate = map(x.like, x.wires.chunk(2, dim))
    return value * gate.apply("sigmoid")


def _logsumexp(x: Term, dim: Any, keepdim: bool) -> Term:
    shifted = (x - x.reduced("largest", dim, keepdim=True)).apply("exp")
    return total(shifted, dim, keepdim).apply("log") + x.reduced("largest", dim, keepdim)


def _group_norm(
    x: Term, num_groups: int, weight: Term | None, bias: Term | None, eps: float
) -> Term:
    """torch adds the bias to a shift first, and the last product pays for that rounding."""
    groups = x.view(x.shape[0], num_groups, -1)
    normed = _layer_norm(groups, groups.shape[-1:], None, None, eps).view(*x.shape)
    weight, bias = (part and part.view(-1, *[1] * (len(x.shape) - 2)) for part in (weight, bias))
    return _affine(normed, weight, bias) * 1.0


def _weight_norm(v: Term, g: Term, dim: int) -> Term:
    """Over every axis but `dim`; -1 means over all."""
    axes = [axis for axis in range(len(v.shape)) if dim == -1 or axis != dim % len(v.shape)]
    return v * (g / (norm(v, 2, axes, keepdim=True) if axes else absolute(v)))


FORMULAS: dict[str, Callable[..., Any]] = {
    "hardtanh": lambda x, min_val, max_val: clamp(x, min_val, max_val),
    "leaky_relu": lambda x, negative_slope: x.apply("relu") - (-x).apply("relu") * negative_slope,
    "silu": lambda x: x * x.apply("sigmoid"),
    "gelu": _gelu,
    "softplus": _plain_softplus,
    "log_sigmoid": lambda x: -_softplus(-x, threshold=1000),
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "rms_norm": _rms_norm,
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "dropout": _dropout,
    "relu6": lambda x: clamp(x, 0, 6),
    "hardsigmoid": lambda x: clamp(x + 3, 0, 6) / 6.0,
    "mish": lambda x: x * _softplus(x).apply("tanh"),
    "elu": _elu,
    "glu": _glu,
    "expm1": _expm1,
    "log1p": lambda x: (x + 1.0).apply("log"),
    "logaddexp": lambda x, other: maximum(x, other) + _softplus(-absolute(x - other)),
    "logsumexp": _logsumexp,
    "group_norm": _group_norm,
    "_weight_norm": _weight_norm,
}
