"""A graph in torch: for a device other than the CPU, and for gradients."""

import numpy as np
import torch

from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.graphs.operations import Library
from neuralese.impl.graphs.running import GraphModel


def torch_library(device: torch.device | str | None = None) -> Library:
    def array(values: object) -> torch.Tensor:
        copied = np.array(values) if isinstance(values, np.ndarray) else values
        return torch.as_tensor(copied, device=device)

    return Library(torch, array, torch.Tensor.to, torch.sigmoid, torch.special.ndtr)


def torch_model(model: Graph | ArrayModel, device: torch.device | str | None = None) -> GraphModel:
    return GraphModel(graph_of(model), torch_library(device))
