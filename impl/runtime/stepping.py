"""Array models run in NumPy, in their own dtype.

A batch of states is `[dimension, rows]`, so that every operation runs along long contiguous lines.
"""

from typing import Any

import numpy as np

from neuralese.impl.graphs.model import ArrayModel, CellArrays, Floats, Layer, OperatorArrays
from neuralese.impl.machines.machine import Indices
from neuralese.spec.errors import InputError

BLOCK_BYTES = 2**20
STORED_NUMBERS = 2**24
FEW_LETTERS = 8


class _Stepper:
    def __init__(self, arrays: ArrayModel, multiplications: int) -> None:
        self.dimension = arrays.dimension
        self.dtype = arrays.dtype
        self.epsilon = float(np.finfo(self.dtype).eps)
        self.seconds = 1e-9 * (10 + arrays.dimension + len(arrays.readout) + multiplications / 30)
        # Narrow models get blocks that fit the cache, wide ones enough rows for a fast product.
        fitting = BLOCK_BYTES / (max(arrays.dimension, len(arrays.readout)) * self.dtype.itemsize)
        self.rows = int(max(fitting, min(512, 8 * fitting), 16))
        self._initial = arrays.initial
        self._reach: Floats = np.abs(arrays.readout).max(axis=0)
        self._least: float = float(np.finfo(self.dtype).tiny * (1 + self._reach.sum()))
        # BLAS may sum two equal rows in different orders, which would break their exact tie.
        distinct, copies = np.unique(arrays.readout, axis=0, return_inverse=True)
        repeats = len(distinct) < len(arrays.readout)
        self._decoder = distinct if repeats else arrays.readout
        self._copies = copies.ravel() if repeats else slice(None)

    def initial(self) -> Floats:
        return self.adopt(self._initial)

    def adopt(self, state: Any) -> Floats:
        vectors = np.asarray(state.detach().cpu() if hasattr(state, "detach") else state)
        if vectors.shape[1:] != (self.dimension,):
            raise InputError(f"states of shape {list(vectors.shape)} are not of this model")
        return np.array(vectors.T, dtype=self.dtype, order="C")

    def take(self, states: Floats, rows: Indices | slice) -> Floats:
        return states[:, rows] if isinstance(rows, slice) else states.take(rows, axis=1)

    def _decode(self, visible: Floats) -> Floats:
        return (self._decoder @ visible)[self._copies]

    def _magnitude(self, visible: Floats) -> Floats:
        size: Floats = self._reach @ np.abs(visible) + self._least
        return np.fmin(size, np.finfo(self.dtype).max, out=size)


class OperatorStepper(_Stepper):
    """z ← f(M z)."""

    def __init__(self, arrays: OperatorArrays) -> None:
        super().__init__(arrays, arrays.dimension * (arrays.dimension + len(arrays.readout)))
        self.arrays = arrays
        fits = arrays.letters * arrays.dimension**2 <= STORED_NUMBERS
        self._stacked = self._stack(slice(None)) if fits else None
        if arrays.letters > self.rows or not fits:
            self.rows = min(self.rows, max(1, STORED_NUMBERS // 4 // arrays.dimension**2))

    def children(self, states: Floats, letters: slice) -> Floats:
        return self._settle(self._images(states, letters))

    def step(self, states: Floats, letters: Indices) -> Floats:
        if self.arrays.letters <= FEW_LETTERS:
            chosen = letters * len(letters) + np.arange(len(letters))
            return self._settle(self._images(states, slice(None)).take(chosen, axis=1))
        images = np.empty(states.shape, self.dtype)
        rows = max(1, BLOCK_BYTES // self.dimension**2)
        for first in range(0, len(letters), rows):
            part = slice(first, first + rows)
            images[:, part] = np.einsum(
                "rij,jr->ir", self.arrays.matrices(letters[part]), states[:, part]
            )
        return self._settle(images)

    def logits(self, states: Floats, depth: int) -> tuple[Floats, Floats]:
        return self._decode(states), self._magnitude(states)

    def _stack(self, letters: slice) -> Floats:
        return np.ascontiguousarray(self.arrays.matrices(letters).transpose(1, 0, 2))

    def _images(self, states: Floats, letters: slice) -> Floats:
        stacked = self._stack(letters) if self._stacked is None else self._stacked[:, letters]
        return (stacked.reshape(-1, self.dimension) @ states).reshape(self.dimension, -1)

    def _settle(self, images: Floats) -> Floats:
        if self.arrays.dynamics == "projective":
            images /= np.sqrt(np.einsum("ir,ir->r", images, images))
        elif self.arrays.dynamics == "tanh":
            np.tanh(images, out=images)
        elif self.arrays.anchors is not None:
            images = self.arrays.anchors.T.take(self._decode(images).argmax(axis=0), axis=1)
        return images


class CellStepper(_Stepper):
    """Stacked RNN, GRU or LSTM cells. A state's hidden projection is shared by all its letters.

    A sigmoid is computed as (1 + tanh(x / 2)) / 2, with the exact halving moved into the weights.
    """

    def __init__(self, arrays: CellArrays) -> None:
        weights = sum(layer.weight_hh.size + layer.weight_ih.size for layer in arrays.layers)
        super().__init__(arrays, weights + 30 * arrays.dimension + arrays.readout.size)
        if self.rows > 512:  # measured: a cell's many short passes gain from longer blocks
            self.rows *= 4
        self.arrays = arrays
        self.hidden = arrays.hidden
        self._layers = [self._prepared(layer) for layer in arrays.layers]
        self._drives = self._layers[0].weight_ih @ arrays.inputs.T + self._layers[0].bias_ih
        self._least += float(np.abs(arrays.readout_bias).max())

    def children(self, states: Floats, letters: slice) -> Floats:
        drives = self._drives[:, letters, None]
        after = np.empty((self.dimension, drives.shape[1], states.shape[1]), self.dtype)
        self._advance(states, drives, after)
        return after.reshape(self.dimension, -1)

    def step(self, states: Floats, letters: Indices) -> Floats:
        after = np.empty((self.dimension, 1, len(letters)), self.dtype)
        self._advance(states, self._drives.take(letters, axis=1)[:, None], after)
        return after[:, 0]

    def logits(self, states: Floats, depth: int) -> tuple[Floats, Floats]:
        top = states[self.arrays.top]
        logits = self._decode(top)
        logits += self.arrays.readout_bias[:, None]
        return logits, self._magnitude(top)

    def _prepared(self, layer: Layer) -> Layer:
        """Gates halved, biases as columns, and every bias that can be moved into `bias_ih`."""
        halves = {"gru": [0.5, 0.5, 1], "lstm": [0.5, 0.5, 1, 0.5]}.get(self.arrays.dynamics, [1])
        scale = np.repeat(np.array(halves, self.dtype), self.hidden)[:, None]
        gated = np.zeros_like(layer.bias_hh)
        if self.arrays.dynamics == "gru":
            gated[-self.hidden :] = layer.bias_hh[-self.hidden :]
        bias = (layer.bias_ih + (layer.bias_hh - gated))[:, None]
        return Layer(scale * layer.weight_ih, scale * layer.weight_hh, scale * bias, gated[:, None])

    def _advance(self, states: Floats, drives: Floats, after: Floats) -> None:
        """Fill `after[dimension, letters, rows]`; `drives` broadcasts to that many columns."""
        before = states.reshape(-1, self.hidden, 1, states.shape[1])
        parts = after.reshape(-1, self.hidden, *after.shape[1:])
        for index, layer in enumerate(self._layers):
            if index:
                drives = layer.weight_ih @ parts[index - 1].reshape(self.hidden, -1)
                drives += layer.bias_ih
                drives = drives.reshape(-1, *after.shape[1:])
            echo = (layer.weight_hh @ before[index, :, 0])[:, None]
            if self.arrays.dynamics == "gru":
                self._gru(drives, echo, layer.bias_hh[:, None], before[index], parts[index])
            elif self.arrays.dynamics == "lstm":
                memory = index + len(self._layers)
                self._lstm(drives + echo, before[memory], parts[index], parts[memory])
            elif self.arrays.dynamics == "rnn":
                np.tanh(drives + echo, out=parts[index])
            else:
                np.maximum(drives + echo, 0, out=parts[index])

    def _gru(self, drives: Floats, echo: Floats, bias: Floats, old: Floats, new: Floats) -> None:
        size = self.hidden
        gates = drives[:-size] + echo[:-size]
        np.tanh(gates, out=gates)
        gates += 1
        proposal, update, recalled = gates[:size], gates[size:], echo[-size:]
        recalled += bias[-size:]
        recalled *= 0.5
        proposal *= recalled
        proposal += drives[-size:]
        np.tanh(proposal, out=proposal)
        np.subtract(old, proposal, out=new)
        new *= update
        new *= 0.5
        new += proposal

    def _lstm(self, gates: Floats, old_memory: Floats, new: Floats, memory: Floats) -> None:
        np.tanh(gates, out=gates)
        write, keep, proposal, show = gates.reshape(4, *new.shape)
        for gate in (write, keep, show):
            gate += 1
        np.multiply(keep, old_memory, out=memory)
        write *= proposal
        memory += write
        memory *= 0.5
        np.tanh(memory, out=new)
        new *= show
        new *= 0.5
