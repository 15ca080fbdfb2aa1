"""A trained workspace as one safetensors file, which names its backbone and never holds it."""

from dataclasses import dataclass
from typing import Literal, Self

import torch
from pydantic import ConfigDict, PositiveInt, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from neuralese.impl.studies.g1.lm.backbone import Backbone, load_backbone
from neuralese.impl.studies.g1.lm.workspaces import Kind, Workspace, new_workspace
from neuralese.impl.training.recipe import Descent, Settings
from neuralese.spec.errors import EvidenceError, InputError

_LOG = "log"
"""A tensor of JSON bytes. The format's own metadata is written in no fixed order."""


class Plan(Descent):
    """A workspace, its backbone, and how it is trained."""

    backbone: str
    """A hub name or a folder."""
    workspace: Kind
    problems: PositiveInt
    batch: PositiveInt
    precision: Literal["bfloat16", "float32"]
    """Of the backbone's arithmetic in training. Evaluation is always in float32."""
    guided: bool = False
    """Also supervise each state on the way, and where each step looks."""
    feedback: bool = True
    random_backbone: bool = False


class Log(Settings):
    """What only the training run could see."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    plan: Plan
    digest_before: str
    digest_after: str
    trainable_backbone: int
    """The backbone's parameters that ask for a gradient."""
    optimised_backbone: int
    worst_loss: float
    last_loss: float
    gradient: float
    """The norm of the first gradient."""
    change: float
    """The distance from the first weights to the last."""


@dataclass(frozen=True, eq=False)
class TrainedWorkspace:
    log: Log
    weights: dict[str, Tensor]

    def to_bytes(self) -> bytes:
        """Weights are rounded to float16, and every evaluation starts from those."""
        log = torch.frombuffer(bytearray(self.log.model_dump_json().encode()), dtype=torch.uint8)
        halves = {name: weight.to("cpu", torch.float16) for name, weight in self.weights.items()}
        return save(halves | {_LOG: log})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            weights = load(data)
            return cls(Log.model_validate_json(weights.pop(_LOG).numpy().tobytes()), weights)
        except (SafetensorError, KeyError, ValidationError):
            raise EvidenceError("the stored file is not a workspace checkpoint") from None

    def backbone(self, device: str = "cpu", name: str | None = None) -> Backbone:
        """The backbone of the training run, from its own name or folder or else from `name`."""
        plan = self.log.plan
        backbone = load_backbone(name or plan.backbone, device, random=plan.random_backbone)
        if (digest := backbone.digest()) != self.log.digest_before:
            raise InputError(
                f"{backbone.name} has the digest {digest[:12]}, but the workspace was trained on "
                f"{plan.backbone} with the digest {self.log.digest_before[:12]}"
            )
        return backbone

    def workspace(self, backbone: Backbone) -> Workspace:
        workspace = new_workspace(self.log.plan.workspace, backbone.width)
        try:
            workspace.load_state_dict(self.weights)
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise EvidenceError(f"the stored workspace is incomplete: {reason}") from None
        return workspace.to(backbone.device).requires_grad_(False)
