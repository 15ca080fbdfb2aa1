"""A model's weights: which may be trained, and the same model with others in their place."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.files import stored_arrays
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import Floats, array_model
from neuralese.impl.models.capture.export import Captured, flat
from neuralese.impl.models.guard import Guarded
from neuralese.impl.models.subject import Subject
from neuralese.spec.errors import InputError

Values = Mapping[str, Tensor]
"""New values for some of the trainable weights."""

FIXED = ("initial", "inputs", "anchors")
"""An array file's starts and codes for letters stand for what the user's code feeds in."""


class Weights(ABC):
    graph: Graph
    """The model that is trained. Its constants carry the names in `trainable`."""
    trainable: list[str]

    @abstractmethod
    def starts(self, values: Values) -> Floats:
        """The initial states, which move with the weights if a start token makes them."""

    @abstractmethod
    def graph_with(self, values: Values) -> Graph: ...

    @abstractmethod
    def stored(self, values: Values) -> Mapping[str, Tensor]:
        """All that the output file holds."""

    @abstractmethod
    @contextmanager
    def loaded(self, values: Values) -> Iterator[Subject]:
        """The model as it will be once the user has loaded that file."""

    def _rounded(self, values: Values) -> dict[str, NDArray[Any]]:
        return {name: v.detach().numpy().astype(self.graph.dtype) for name, v in values.items()}


def weights_of(subject: Subject) -> Weights:
    if subject.code is None:
        return _File(subject)
    if isinstance(subject.captured, str):
        raise InputError(f"a black box cannot be repaired: {subject.captured}")
    return _Code(subject, subject.captured)


class _File(Weights):
    def __init__(self, subject: Subject) -> None:
        assert subject.graph is not None
        self._subject, self._given, self.graph = subject, subject.graph, subject.graph
        if subject.arrays is not None:
            # A graph computes equal rows of a readout once, so training could never part them.
            readout = subject.arrays.readout
            unlike = np.random.default_rng(0).normal(size=readout.shape).astype(readout.dtype)
            parted = graph_of(replace(subject.arrays, readout=unlike))
            self.graph = Graph(parted.programs, {**parted.weights, "readout": readout})
        self.trainable = [
            name
            for name, array in self.graph.weights.items()
            if array.dtype.kind == "f" and name not in FIXED and not name.startswith("#")
        ]

    def starts(self, values: Values) -> Floats:
        return self.graph.initial

    def graph_with(self, values: Values) -> Graph:
        if (arrays := self._given.arrays) is None:
            return Graph(self.graph.programs, {**self.graph.weights, **self._rounded(values)})
        return graph_of(array_model(arrays.dynamics, arrays.named() | self._rounded(values)))

    def stored(self, values: Values) -> Mapping[str, Tensor]:
        return {n: torch.tensor(a) for n, a in stored_arrays(self.graph_with(values)).items()}

    @contextmanager
    def loaded(self, values: Values) -> Iterator[Subject]:
        yield replace(self._subject, given=self.graph_with(values))


class _Code(Weights):
    """Values are lent to the user's own tensors, and taken back.

    A copy of the model would not do: its closures would still reach the first one's weights.
    """

    def __init__(self, subject: Subject, captured: Captured) -> None:
        assert isinstance(subject.code, Guarded)
        self._subject, self._model, self.graph = subject, subject.code, captured.graph
        names = self._model.tensor_names()
        held = {
            name: tensor
            for name, tensor in captured.tensors.items()
            if tensor in names and (tensor.is_floating_point() or tensor.is_complex())
        }
        parameters = {name: t for name, t in held.items() if isinstance(t, nn.Parameter)}
        self._tensors = {n: t for n, t in held.items() if t.requires_grad} or parameters or held
        self.trainable = list(self._tensors)
        self._state = _state_dict(self._model, list(self._tensors.values()))

    def starts(self, values: Values) -> Floats:
        with self._holding(values):
            return flat(self._model.initial(), self.graph.dtype)

    def graph_with(self, values: Values) -> Graph:
        weights = {**self.graph.weights, **self._rounded(values), "initial": self.starts(values)}
        return Graph(self.graph.programs, weights)

    def stored(self, values: Values) -> Mapping[str, Tensor]:
        with self._holding(values):
            return {name: t.detach().cpu().clone().contiguous() for name, t in self._state.items()}

    @contextmanager
    def loaded(self, values: Values) -> Iterator[Subject]:
        with self._holding(values):
            yield replace(self._subject)

    @contextmanager
    def _holding(self, values: Values) -> Iterator[None]:
        own = {name: self._tensors[name].data for name in values}
        own = {name: torch.view_as_real(t) if t.is_complex() else t for name, t in own.items()}
        before = {name: tensor.clone() for name, tensor in own.items()}
        try:
            for name, tensor in own.items():
                tensor.copy_(values[name].detach().reshape(tensor.shape))
            yield
        finally:
            for name, tensor in own.items():
                tensor.copy_(before[name])


def _state_dict(model: Guarded, trained: list[Tensor]) -> dict[str, Tensor]:
    """That of the outermost module with every trained tensor, or else each part's, prefixed."""
    for module in model.modules:
        state = {n: t for n, t in module.state_dict(keep_vars=True).items() if torch.is_tensor(t)}
        if set(trained) <= set(state.values()):
            return state
    owned = {t for module in model.modules for t in module.state_dict(keep_vars=True).values()}
    return {name: t for t, name in model.tensor_names().items() if t in owned | set(trained)}
