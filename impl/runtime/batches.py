"""Batches of states from any stepper: their numbers, their size, and joining them."""

from collections.abc import Sequence

import numpy as np

from neuralese.impl.graphs.model import Floats
from neuralese.impl.runtime.stepper import States


def numbers(states: States) -> Floats:
    """Every number of each state, as `[dimension, rows]`. A complex one counts as two."""
    if isinstance(states, np.ndarray):
        return states
    import torch

    from neuralese.impl.models.states import leaves

    parts = [part.detach().cpu().resolve_conj() for part in leaves(states)]
    parts = [torch.view_as_real(part) if part.is_complex() else part for part in parts]
    kind = torch.float64 if any(part.dtype == torch.float64 for part in parts) else torch.float32
    return torch.cat([part.unsqueeze(-1).flatten(1).to(kind) for part in parts], dim=1).numpy().T


def row_bytes(states: States) -> int:
    """The size of one state."""
    if isinstance(states, np.ndarray):
        return len(states) * states.itemsize
    from neuralese.impl.models.states import leaves

    return sum(part.shape[1:].numel() * part.element_size() for part in leaves(states))


def joined(batches: Sequence[States]) -> States:
    """The rows of several batches, whose states must have one shape."""
    if isinstance(batches[0], np.ndarray):
        return np.hstack(batches)
    from neuralese.impl.models.states import concatenate

    return concatenate(batches)
