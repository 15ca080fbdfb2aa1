"""What an array file holds, validated and immutable. `builders` makes its graph."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, assert_never, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.machine import Indices, Machine, listing
from neuralese.spec.errors import InputError

Floats = NDArray[np.floating[Any]]

OperatorDynamics = Literal["linear", "projective", "tanh", "retract"]
CellDynamics = Literal["rnn", "rnn-relu", "gru", "lstm"]
Dynamics = Literal[OperatorDynamics, CellDynamics]
DYNAMICS: tuple[Dynamics, ...] = get_args(Dynamics)

GATES = {"rnn": 1, "rnn-relu": 1, "gru": 3, "lstm": 4}
"""Blocks of rows in a cell's weights, in torch's order: r, z, n for GRU; i, f, g, o for LSTM."""

MAX_POINTS = 9


@dataclass(frozen=True, eq=False)
class _Arrays(ABC):
    dynamics: Dynamics
    readout: Floats
    initial: Floats

    @property
    @abstractmethod
    def letters(self) -> int: ...

    @abstractmethod
    def named(self) -> dict[str, Floats]:
        """The arrays under the names that they have in a file."""

    @property
    def dimension(self) -> int:
        return int(self.initial.shape[1])

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        return self.initial.dtype

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the dynamics, dtype, shapes and values; the same for any file format."""
        arrays = sorted(self.named().items())
        header = [self.dynamics, self.dtype.name, [[name, array.shape] for name, array in arrays]]
        content = hashlib.sha256(json.dumps(header).encode())
        for _, array in arrays:
            content.update(array.astype(self.dtype.newbyteorder("<")).tobytes())
        return content.hexdigest()

    def fit(self, machine: Machine) -> Machine:
        """The task with one class per logit, or an error that names the mismatch."""
        return machine.fitted(
            starts=len(self.initial), letters=self.letters, logits=len(self.readout)
        )


@dataclass(frozen=True, eq=False)
class OperatorArrays(_Arrays):
    """z ← f(M z) with logits `readout @ z`. Build one with `array_model`.

    Exactly one of `operators[A, d, d]` and `entries[n, n, d, d]` is set. With entries, letter `a`
    is row `a` of `all_permutations(n)`. The initial state is never normalised.
    """

    dynamics: OperatorDynamics
    operators: Floats | None
    entries: Floats | None
    anchors: Floats | None

    @property
    def letters(self) -> int:
        if self.entries is not None:
            return math.factorial(len(self.entries))
        assert self.operators is not None
        return len(self.operators)

    def matrices(self, letters: Indices | slice = slice(None)) -> Floats:
        """The operators of those letters. Entries are added in the model's dtype, point 0 first."""
        if self.entries is None:
            assert self.operators is not None
            return self.operators[letters]
        images = all_permutations(len(self.entries))[letters]
        total: Floats = self.entries[0, images[..., 0]]
        for point in range(1, len(self.entries)):
            total = total + self.entries[point, images[..., point]]
        return total

    def named(self) -> dict[str, Floats]:
        names = ("operators", "entries", "readout", "initial", "anchors")
        return {name: array for name in names if (array := getattr(self, name)) is not None}

    def fit(self, machine: Machine) -> Machine:
        if self.entries is not None:
            points = len(self.entries)
            if not np.array_equal(machine.transitions, all_permutations(points)):
                raise InputError(
                    f"a model with entries[{points},{points},d,d] needs the task "
                    f"permutations-{points}, with its letters in their own order"
                )
        return super().fit(machine)


class Layer(NamedTuple):
    """One layer's weights, as torch's recurrent modules hold them."""

    weight_ih: Floats
    weight_hh: Floats
    bias_ih: Floats
    bias_hh: Floats


@dataclass(frozen=True, eq=False)
class CellArrays(_Arrays):
    """Stacked RNN, GRU or LSTM cells with torch's equations. Build one with `array_model`.

    Letter `a` feeds `inputs[a]` to layer 0. The state is every layer's h, lowest first, followed
    for an LSTM by every layer's c. The logits are `readout @ state[top] + readout_bias`.
    """

    dynamics: CellDynamics
    inputs: Floats
    layers: tuple[Layer, ...]
    readout_bias: Floats

    @property
    def letters(self) -> int:
        return len(self.inputs)

    @property
    def hidden(self) -> int:
        return int(self.readout.shape[1])

    @property
    def top(self) -> slice:
        """Where the top layer's h lies in the state."""
        return slice((len(self.layers) - 1) * self.hidden, len(self.layers) * self.hidden)

    def named(self) -> dict[str, Floats]:
        arrays = {n: getattr(self, n) for n in ("inputs", "readout", "readout_bias", "initial")}
        for index, layer in enumerate(self.layers):
            arrays |= {f"{name}_l{index}": array for name, array in layer._asdict().items()}
        return arrays


ArrayModel = OperatorArrays | CellArrays


def array_model(dynamics: str, arrays: Mapping[str, ArrayLike]) -> ArrayModel:
    """Check and copy named arrays. Mixed dtypes widen to the widest; integers follow the floats."""
    known = next((name for name in DYNAMICS if name == dynamics), None)
    if known is None:
        raise InputError(f"unknown dynamics {dynamics!r}; choose from {listing(DYNAMICS)}")
    shelf = _Shelf(known, _as_floats(arrays))
    model: ArrayModel
    match known:
        case "rnn" | "rnn-relu" | "gru" | "lstm":
            model = _cells(known, shelf)
        case "linear" | "projective" | "tanh" | "retract":
            model = _operators(known, shelf)
        case _:
            assert_never(known)
    # One file may serve several dynamics, so anchors may lie unused. Anything else, such as a
    # bias, would mean that the model audited is not the model saved.
    if unused := sorted(set(arrays) - set(model.named()) - {"anchors"}):
        raise InputError(f"{known} dynamics do not use the arrays {listing(unused)}")
    return model


class _Shelf:
    """Hands out arrays while holding each named axis to one size."""

    def __init__(self, dynamics: Dynamics, arrays: dict[str, Floats]) -> None:
        self.dynamics = dynamics
        self.arrays = arrays
        self.sizes: dict[str, int] = {}

    def take(self, name: str, *axes: str | int) -> Floats:
        wanted = f"{name}[{','.join(str(self.sizes.get(str(axis), axis)) for axis in axes)}]"
        if name not in self.arrays:
            found = listing(sorted(self.arrays)) or "none"
            raise InputError(f"{self.dynamics} dynamics need the array {wanted}; found {found}")
        array = self.arrays[name]
        sizes = tuple(
            self.sizes.setdefault(axis, size) if isinstance(axis, str) else axis
            for axis, size in zip(axes, array.shape, strict=False)
        )
        if array.ndim != len(axes) or array.shape != sizes or array.size == 0:
            raise InputError(f"{name} has shape {list(array.shape)}; expected {wanted}")
        return array


def _operators(dynamics: OperatorDynamics, shelf: _Shelf) -> OperatorArrays:
    operators = entries = None
    if "entries" in shelf.arrays and "operators" not in shelf.arrays:
        entries = shelf.take("entries", "n", "n", "d", "d")
        if len(entries) > MAX_POINTS:
            raise InputError(f"entries covers {len(entries)} points; the limit is {MAX_POINTS}")
    else:
        operators = shelf.take("operators", "A", "d", "d")
    readout, initial = shelf.take("readout", "Y", "d"), shelf.take("initial", "S", "d")
    anchors = shelf.take("anchors", "Y", "d") if shelf.dynamics == "retract" else None
    return OperatorArrays(dynamics, readout, initial, operators, entries, anchors)


def _cells(dynamics: CellDynamics, shelf: _Shelf) -> CellArrays:
    inputs, readout = shelf.take("inputs", "A", "E"), shelf.take("readout", "Y", "h")
    rows = GATES[shelf.dynamics] * shelf.sizes["h"]
    depth = max(1, sum(name.startswith("weight_hh_l") for name in shelf.arrays))
    layers = tuple(
        Layer(
            shelf.take(f"weight_ih_l{index}", rows, "h" if index else "E"),
            shelf.take(f"weight_hh_l{index}", rows, "h"),
            shelf.take(f"bias_ih_l{index}", rows),
            shelf.take(f"bias_hh_l{index}", rows),
        )
        for index in range(depth)
    )
    width = depth * shelf.sizes["h"] * (2 if shelf.dynamics == "lstm" else 1)
    initial, bias = shelf.take("initial", "S", width), shelf.take("readout_bias", "Y")
    return CellArrays(dynamics, readout, initial, inputs, layers, bias)


def _as_floats(arrays: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    given = {}
    for name, values in arrays.items():
        try:
            given[name] = array = np.asarray(values)
        except ValueError:
            raise InputError(f"{name} is not an array: its rows differ in length") from None
        if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
            raise InputError(f"{name} holds {array.dtype}; use float16, float32 or float64")
        if not np.isfinite(array).all():
            place = np.argwhere(~np.isfinite(array))[0]
            kind = "NaN" if np.isnan(array[tuple(place)]) else "infinite"
            raise InputError(f"{name}{place.tolist()} is {kind}; weights must be finite")
    width = max((a.dtype.itemsize for a in given.values() if a.dtype.kind == "f"), default=8)
    floats = {name: array.astype(f"f{width}", order="C") for name, array in given.items()}
    for array in floats.values():
        array.flags.writeable = False
    return floats
