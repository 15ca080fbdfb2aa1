"""A study's evaluation inputs as bytes: safetensors with the smallest integer types, deflated."""

import hashlib
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from neuralese.impl.studies.study import Bank
from neuralese.spec.errors import EvidenceError

LARGEST_BANK = 2**28


def bank_rng(study: str) -> np.random.Generator:
    """A stream that the name fixes, so that no two studies, and no rehearsal, share a bank."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(study.encode()).digest()))


def to_bytes(bank: Bank) -> bytes:
    return zlib.compress(save({name: _narrowed(array) for name, array in bank.items()}))


def from_bytes(data: bytes) -> Bank:
    try:
        arrays = load(zlib.decompressobj().decompress(data, LARGEST_BANK))
    except (zlib.error, SafetensorError) as error:
        raise EvidenceError(f"the stored bank cannot be read: {error}") from error
    return {
        name: array.astype(np.int64) if array.dtype.kind in "iu" else array
        for name, array in sorted(arrays.items())
    }


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    dtype = array.dtype
    if dtype.kind in "iu" and array.size and array.min() >= 0:
        dtype = np.min_scalar_type(array.max())
    return np.asarray(array, dtype=dtype, order="C")
