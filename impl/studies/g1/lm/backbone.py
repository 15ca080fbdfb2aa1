"""Loading a Hugging Face causal language model and freezing it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from neuralese.impl.models.guard import find_device
from neuralese.spec.errors import InputError

STORED = torch.bfloat16
"""Weights are rounded to this on loading, so they are the same in every precision of arithmetic."""


@dataclass(frozen=True, eq=False)
class Backbone:
    """A frozen decoder: a stack of `blocks`, then `norm`, then a linear head."""

    name: str
    model: Any
    tokenizer: Any
    blocks: nn.ModuleList
    norm: nn.Module

    @property
    def width(self) -> int:
        return int(self.model.config.hidden_size)

    @property
    def middle(self) -> int:
        """The index of the block at mid-depth."""
        return len(self.blocks) // 2

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    @property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = self.model.dtype
        return dtype

    def attention(self, block: int) -> tuple[nn.Module, nn.Module]:
        """The norm before a block's attention, and that attention."""
        owner = self.blocks[block]
        norm = _part(self.name, owner, "ln_1", "input_layernorm")
        return norm, _part(self.name, owner, "attn", "self_attn")

    def digest(self) -> str:
        """SHA-256 of every parameter's name, shape and value, as they are in memory now."""
        content = hashlib.sha256()
        for name, weight in sorted(self.model.named_parameters()):
            stored = weight.detach().to("cpu", STORED).contiguous()
            exact = weight.dtype == STORED or torch.equal(stored.to(weight), weight)
            content.update(f"{name}{list(weight.shape)}{exact}".encode())
            content.update(stored.flatten().view(torch.uint8).numpy())
        return content.hexdigest()

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self.tokenizer(list(texts), add_special_tokens=False)["input_ids"])

    def label_tokens(self, labels: Sequence[str]) -> list[int]:
        """The token of each label. A label that is not one token of its own is refused."""
        found: list[int] = []
        for label, tokens in zip(labels, self.tokens(labels), strict=True):
            if len(tokens) != 1:
                raise InputError(
                    f"the label {label!r} is {len(tokens)} tokens for {self.name}, but each answer "
                    "must be one token; choose another backbone"
                )
            if tokens[0] in found or tokens[0] == self.tokenizer.unk_token_id:
                raise InputError(f"the label {label!r} has no token of its own in {self.name}")
            found += tokens
        return found

    def logits(self, hidden: Tensor, tokens: Sequence[int]) -> Tensor:
        """The logits of these tokens alone, from the last block's output."""
        head = self.model.get_output_embeddings()
        bias = None if head.bias is None else head.bias[list(tokens)].float()
        normed = self.norm(hidden.to(self.dtype)).float()
        return nn.functional.linear(normed, head.weight[list(tokens)].float(), bias)


def load_backbone(
    name: str, device: str = "cpu", dtype: torch.dtype = torch.float32, *, random: bool = False
) -> Backbone:
    """Load a model by its hub name or from a folder, to compute in `dtype`.

    Only safetensors weights are read, and no code that comes with a model is run. With `random`
    the architecture and tokenizer are kept, and the weights are those of an untrained model.
    """
    place = find_device(device)
    try:
        import transformers
    except ImportError:
        raise InputError(
            "a language-model study needs transformers: pip install 'neuralese[lm]'"
        ) from None
    transformers.logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            name,
            dtype=STORED,
            attn_implementation="eager",  # the one that returns attention weights
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot load the language model {name!r}, as a folder or a hub name: {reason}"
        ) from None
    if missing := sorted(report["missing_keys"]):  # transformers fills these with random numbers
        raise InputError(f"the weights of {name} lack {len(missing)} tensors, such as {missing[0]}")
    model.eval().requires_grad_(False)
    if random:
        _forget(model)
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    stack = model.to(place).base_model
    blocks, norm = _part(name, stack, "h", "layers"), _part(name, stack, "ln_f", "norm")
    return Backbone(name, model, tokenizer, blocks, norm)


def _forget(model: Any) -> None:
    """Normal matrices, unit norms and no biases. NumPy draws them, as torch's draws vary by CPU."""
    rng = np.random.default_rng(0)
    for name, weight in sorted(model.named_parameters()):
        if weight.ndim > 1:
            drawn = torch.from_numpy(rng.standard_normal(weight.shape, dtype=np.float32))
            weight.copy_(drawn * model.config.initializer_range)
        else:
            weight.fill_(0 if name.endswith("bias") else 1)


def _part(name: str, owner: Any, *attributes: str) -> Any:
    for attribute in attributes:
        if hasattr(owner, attribute):
            return getattr(owner, attribute)
    raise InputError(
        f"{name} has a {type(owner).__name__}; only decoders laid out like GPT-2 or Llama "
        "(which includes Qwen2 and SmolLM2) can be a backbone"
    )
