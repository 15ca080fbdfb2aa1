"""One set of weights, which gives an ordinary model for any tables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.training.dynamics import OperatorModel
from neuralese.impl.training.recipe import Architecture
from neuralese.impl.training.stack import Stack, weight_shapes
from neuralese.spec.errors import InputError


@dataclass(frozen=True)
class FactoredModel:
    """A trained or compiled cell. A table lists each state's successor."""

    architecture: Architecture
    weights: dict[str, Tensor]

    def bind(self, tables: Indices) -> OperatorModel:
        """The model of `tables[A, n]`, or of episodes `tables[E, 2, n]` with letter 2e + slot.

        Its starts are the n labels.
        """
        operators = self.operators(tables).flatten(0, -3)
        return OperatorModel(self.architecture.dynamics, operators, self.decoder, self.anchors)

    def operators(self, tables: Indices) -> Tensor:
        """The matrices of `tables[..., n]`, as `[..., d, d]`. Equal tables are encoded once."""
        rows = np.ascontiguousarray(tables, dtype=np.int64).reshape(-1, tables.shape[-1])
        keys = rows.view(f"V{rows.strides[0]}").ravel()
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        distinct = torch.tensor(rows[first], device=self.weights["decoder"].device)
        matrices = self.stack.operators(distinct[None])[0].movedim(-1, 0).contiguous()
        return matrices[torch.tensor(which.reshape(tables.shape[:-1]))]

    @property
    def anchors(self) -> Tensor:
        """Each label's state, as `[n, d]`."""
        return self.stack.anchors()[0].T.contiguous()

    @property
    def decoder(self) -> Tensor:
        return self.stack.decoder()[0]

    @property
    def entries(self) -> Tensor:
        """`[n, n, d, d]`. For a raw operator, M(π) = Σ entries[i, π(i)]."""
        return self.stack.entries()[0]

    @property
    def stack(self) -> Stack:
        """This cell as a stack of one."""
        return Stack(self.architecture, {name: w[None] for name, w in self.weights.items()})

    def to(self, target: torch.dtype | str) -> Self:
        """The same weights in another dtype, or on another device."""
        return replace(self, weights={name: w.to(target) for name, w in self.weights.items()})

    def with_dynamics(self, dynamics: str) -> Self:
        """The same weights under other dynamics, as when a raw model is replayed normalised."""
        return replace(self, architecture=self.architecture.varied(dynamics=dynamics))

    def to_bytes(self) -> bytes:
        """Safetensors. The architecture is a tensor of JSON bytes: metadata has no fixed order."""
        text = torch.tensor(list(self.architecture.model_dump_json().encode()), dtype=torch.uint8)
        weights = {name: w.cpu().contiguous() for name, w in self.weights.items()}
        return save(weights | {"architecture": text})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            weights = load(data)
            text = weights.pop("architecture").numpy().tobytes()
            architecture = Architecture.model_validate_json(text)
        except (SafetensorError, KeyError, ValidationError) as error:
            raise InputError(
                "these bytes are not a checkpoint of a table-conditioned model"
            ) from error
        if {name: tuple(w.shape) for name, w in weights.items()} != weight_shapes(architecture):
            raise InputError("this checkpoint's weights do not fit its architecture")
        return cls(architecture, weights)


def compiled(states: int = 8, dynamics: str = "projective") -> FactoredModel:
    """The exact control: one-hot states, and each table's own permutation matrix."""
    identity = torch.eye(states)
    entries = torch.einsum("sc,tr->strc", identity, identity)
    weights = {"embedding": identity, "entries": entries, "decoder": identity.clone()}
    return FactoredModel(Architecture(states=states, dimension=states), weights).with_dynamics(
        dynamics
    )
