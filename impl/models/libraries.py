"""What NumPy and torch spell differently. Torch is touched only for an array that is a tensor."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.models.interface import Array


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def library(array: Array) -> Any:
    """`numpy` or `torch`, for the functions that they share."""
    return sys.modules["torch"] if is_tensor(array) else np


def on_host(array: Array) -> NDArray[Any]:
    """In NumPy. Floats narrower than 32 bits are widened, since NumPy lacks most of them."""
    if isinstance(array, np.ndarray):
        return array
    plain = array.detach().cpu()
    return (plain.float() if plain.is_floating_point() and plain.itemsize < 4 else plain).numpy()


def beside(values: Any, other: Array, dtype: Any = None) -> Array:
    """`values` in the library and on the device of `other`, and in `dtype` if one is given."""
    if isinstance(other, np.ndarray):
        return np.asarray(on_host(values), dtype)
    if isinstance(values, np.ndarray):
        values = library(other).from_numpy(np.require(values, requirements=["C", "W"]))
    return values.to(other.device, dtype)


def like(values: Any, other: Array) -> Array:
    """`values` in the library, on the device and in the dtype of `other`."""
    return beside(values, other, other.dtype)


def doubled(array: Array) -> Array:
    return beside(array, array, library(array).float64)


def is_complex(array: Array) -> bool:
    return array.dtype.kind == "c" if isinstance(array, np.ndarray) else array.is_complex()


def is_continuous(array: Array) -> bool:
    """Whether it holds floating-point numbers, real or complex."""
    real = array.dtype.kind == "f" if isinstance(array, np.ndarray) else array.is_floating_point()
    return real or is_complex(array)


def quietly(array: Array) -> AbstractContextManager[Any]:
    """No gradients in torch, and in NumPy no warning of an overflow, which is judged later."""
    if is_tensor(array):
        return library(array).no_grad() if library(array).is_grad_enabled() else nullcontext()
    return np.errstate(all="ignore")
