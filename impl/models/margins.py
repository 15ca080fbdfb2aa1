"""What makes a decision right."""

import torch
from torch import Tensor

from neuralese.impl.machines.machine import UNDEFINED, Indices


def margins(logits: Tensor, targets: Tensor | Indices) -> Tensor:
    """The target's logit minus its best rival's, for `logits[..., Y]` and `targets[...]`.

    A decision is right exactly when its margin is positive: a tie gives 0 and any non-finite
    logit gives -inf. An `UNDEFINED` target asks for no decision and gives +inf.
    """
    wanted = (targets if isinstance(targets, Tensor) else torch.tensor(targets)).to(logits.device)
    index = wanted.clamp(min=0).unsqueeze(-1)
    gap = logits.gather(-1, index).squeeze(-1) - logits.scatter(-1, index, -torch.inf).amax(-1)
    gap = gap.where(logits.isfinite().all(-1), -torch.inf)
    return gap.where(wanted != UNDEFINED, torch.inf)
