"""Hard and soft readouts, and what a margin protects (claim N7)."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.matrices import Array, checked
from neuralese.spec.errors import InputError


def centred(logits: ArrayLike) -> Array:
    """`logits[..., classes]` less their mean."""
    values = np.asarray(logits)
    return np.asarray(values - values.mean(axis=-1, keepdims=True))


def probabilities(logits: ArrayLike) -> Array:
    """The softmax of `logits[..., classes]`."""
    values = np.asarray(logits)
    weights = np.exp(values - values.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def margin(logits: ArrayLike, label: int) -> Any:
    """ℓ_label − max of the other logits, for one vector. Positive only for a unique winner."""
    values = _vector(logits)
    if not 0 <= label < len(values):
        raise InputError(f"label {label} is outside 0..{len(values) - 1}")
    return values[label] - max(value for other, value in enumerate(values) if other != label)


def winner(logits: ArrayLike) -> int | None:
    """The hard decision for one vector. A tie has no winner."""
    values = _vector(logits)
    best = max(range(len(values)), key=values.__getitem__)
    return best if margin(values, best) > 0 else None


def protects(logits: ArrayLike, size: float | Fraction) -> bool:
    """Whether one change of at most `size` in each logit must keep the winner: size < margin/2.

    This is a statement about exact sums. For sums in floating point, use `safe_radius`.
    """
    if size < 0:
        raise InputError(f"the size of a change must be at least 0, not {size}")
    best = winner(logits)
    return best is not None and bool(2 * size < margin(logits, best))


def safe_radius(logits: ArrayLike) -> Array:
    """Half the margin of `logits[..., classes]`, less an allowance for rounding in their dtype.

    A change smaller than this in each logit keeps the unique winner even though the sum is
    rounded. It is 0 for a tie, a near tie, or a non-finite logit.
    """
    values = np.asarray(logits)
    if values.dtype.kind != "f" or values.ndim == 0 or values.shape[-1] < 2:
        raise InputError("a safe radius needs floating-point logits for at least two classes")
    finite = np.isfinite(values).all(axis=-1, keepdims=True)
    leaders = np.sort(np.where(finite, values, 0))[..., -2:]
    limits = np.finfo(values.dtype)
    allowance = 2 * limits.eps * np.abs(leaders).max(axis=-1) + limits.smallest_normal
    return np.asarray(np.maximum(leaders[..., 1] / 2 - leaders[..., 0] / 2 - allowance, 0))


def _vector(logits: ArrayLike) -> Array:
    values = checked("logits", logits, None)
    if len(values) < 2:
        raise InputError("a margin needs at least two classes")
    return values
