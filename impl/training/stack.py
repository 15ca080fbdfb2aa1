"""Many models of one architecture, run as one. Cells come first and examples last.

A state is `[cells, d, examples]` and a matrix `[cells, d, d, examples]`. No operation mixes cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, assert_never

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuralese.impl.training.dynamics import settle, unit
from neuralese.impl.training.encoder import encode
from neuralese.impl.training.factors import polar_factor, qr_factor
from neuralese.impl.training.recipe import Architecture

TANH_START_GAIN = 4


def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """One cell's weights, in the order in which they are drawn."""
    n, d, rank = architecture.states, architecture.dimension, architecture.rank
    encoder = (
        {"left": (n, n, d, rank), "right": (n, n, rank, d)} if rank else {"entries": (n, n, d, d)}
    )
    projection = {"projection": (d, n - 1)} if architecture.projection else {}
    return {"embedding": (n, d), **encoder, "decoder": (n, d), **projection}


@dataclass(frozen=True)
class Stack:
    architecture: Architecture
    weights: dict[str, Tensor]

    @classmethod
    def drawn(
        cls, architecture: Architecture, rngs: Sequence[np.random.Generator], device: str
    ) -> Self:
        """Normal initial weights, each cell's from its own generator.

        A projection starts at the row space of the centred decoder.
        """
        spreads = {"embedding": architecture.embedding_std, "decoder": architecture.decoder_std}
        values: dict[str, NDArray[np.float64]] = {}
        for name, shape in weight_shapes(architecture).items():
            if name == "projection":
                centred = values["decoder"] - values["decoder"].mean(1, keepdims=True)
                values[name] = np.linalg.svd(centred).Vh[:, : shape[1]].mT.copy()
            else:
                spread = spreads.get(name, architecture.encoder_std)
                values[name] = np.stack([rng.normal(0, spread, shape) for rng in rngs])
        weights = {
            name: torch.tensor(value, dtype=torch.float32, device=device, requires_grad=True)
            for name, value in values.items()
        }
        return cls(architecture, weights)

    def anchors(self) -> Tensor:
        """Each label's state, as `[cells, d, labels]`."""
        embedding = self.weights["embedding"].mT
        match self.architecture.start:
            case "raw":
                return embedding
            case "unit":
                return unit(embedding, 1)
            case "tanh":
                return (TANH_START_GAIN * embedding).tanh()
            case _:
                assert_never(self.architecture.start)

    def embed(self, labels: Tensor) -> Tensor:
        """The states of `labels[cells, examples]`."""
        return self.anchors().gather(
            2, labels.unsqueeze(1).expand(-1, self.architecture.dimension, -1)
        )

    def decoder(self) -> Tensor:
        """`[cells, labels, d]`."""
        decoder, visible = self.weights["decoder"], self.architecture.states - 1
        if self.architecture.operator == "hard-kernel":
            return torch.nn.functional.pad(decoder[..., :visible], (0, decoder.shape[-1] - visible))
        return decoder

    def entries(self) -> Tensor:
        """The matrix of each table entry, as `[cells, source, target, d, d]`."""
        if self.architecture.rank:
            return self.weights["left"] @ self.weights["right"]
        return self.weights["entries"]

    def projection(self) -> Tensor:
        """The quotient map, as `[cells, n − 1, d]` with orthonormal rows: fixed, or learned."""
        if self.architecture.operator == "hard-kernel":
            cells, n, d = self.weights["decoder"].shape
            return torch.eye(n - 1, d).to(self.weights["decoder"]).expand(cells, -1, -1)
        basis: Tensor = torch.linalg.qr(self.weights["projection"]).Q
        return basis.mT * (basis * self.weights["projection"]).sum(1).sign().unsqueeze(-1)

    def operators(self, tables: Tensor) -> Tensor:
        """The matrix of each of `tables[cells, examples, n]`."""
        return self._constrain(encode(self.entries(), tables))

    def step(self, matrices: Tensor, state: Tensor) -> Tensor:
        """Each example's state after its own matrix."""
        return self.settle((matrices * state.unsqueeze(1)).sum(2))

    def settle(self, image: Tensor) -> Tensor:
        """From M z to the next state. Retraction is soft here, so that it has a gradient."""
        return settle(self.architecture.dynamics, image, 1, self._retract)

    def logits(self, state: Tensor) -> Tensor:
        """`[cells, labels, examples]`."""
        return self.decoder() @ state

    def _retract(self, image: Tensor) -> Tensor:
        return self.anchors() @ self.logits(image).softmax(1)

    def _constrain(self, raw: Tensor) -> Tensor:
        match self.architecture.operator:
            case "raw":
                return raw
            case "qr":
                return qr_factor(raw)
            case "polar":
                return polar_factor(raw)
            case "hard-kernel":
                n, blocks = self.architecture.states, torch.zeros_like(raw)
                blocks[:, : n - 1, : n - 1] = polar_factor(raw[:, : n - 1, : n - 1])
                blocks[:, n - 1, n - 1] = 1
                blocks[:, n:, n:] = polar_factor(raw[:, n:, n:].detach())
                return blocks
            case _:
                assert_never(self.architecture.operator)
