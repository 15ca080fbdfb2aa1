"""Prompts run once through the frozen backbone, so that only their last token is ever run again.

An injection at the last token cannot reach earlier tokens, nor the blocks below it. So the keys
and values of the prompt and the input of the injected block are constants, and are kept.
"""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from neuralese.impl.progress import progress
from neuralese.impl.studies.g1.lm.backbone import Backbone

BATCH = 48


@dataclass(frozen=True, eq=False)
class Prompts:
    """A batch of prompts, padded on the right and ready to pass through `blocks`."""

    backbone: Backbone
    blocks: range
    lengths: Tensor
    activations: Tensor
    """The input of the first of `blocks` at every token, as `[prompts, tokens, width]`."""
    memory: dict[int, tuple[Tensor, Tensor]]
    """The keys and values of each block, as `[prompts, heads, tokens, head width]`."""

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Tensor) -> "Prompts":
        def pick(whole: Tensor) -> Tensor:
            return whole.index_select(0, rows.to(whole.device))

        memory = {
            block: (pick(keys), pick(values)) for block, (keys, values) in self.memory.items()
        }
        lengths, activations = pick(self.lengths), pick(self.activations)
        return replace(self, lengths=lengths, activations=activations, memory=memory)

    @property
    def present(self) -> Tensor:
        """Which of `[prompts, tokens]` are not padding."""
        places = torch.arange(self.activations.shape[1], device=self.lengths.device)
        return places < self.lengths[:, None]

    def run(self, injection: Tensor | None = None) -> Tensor:
        """The last token's output of `blocks`, with `injection` added to its input."""
        hidden, arguments = self._last_token(injection)
        for block in self.blocks:
            hidden = self.backbone.blocks[block](hidden, **arguments)
        return hidden[:, 0].float()

    def attend(self, injection: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What the first block's attention adds to the last token, and where each head looked.

        The weights are `[prompts, heads, tokens + 1]`; the last column is the token itself.
        """
        hidden, arguments = self._last_token(injection)
        norm, attention = self.backbone.attention(self.blocks[0])
        reply, weights = attention(norm(hidden), **arguments)
        return reply[:, 0].float(), weights[:, :, 0].float()

    def _last_token(self, injection: Tensor | None) -> tuple[Tensor, dict[str, Any]]:
        last = self.lengths[:, None] - 1
        hidden = self.activations.take_along_dim(last[..., None], dim=1)
        if injection is not None:
            hidden = (hidden + injection[:, None]).to(hidden.dtype)
        # The token sees those before it and its own new key, not the one stored for it.
        seen = self.present.scatter(1, last, False)
        seen = torch.cat([seen, torch.ones_like(seen[:, :1])], dim=1)
        mask = torch.zeros_like(seen, dtype=hidden.dtype).masked_fill(~seen, -torch.inf)
        arguments = {"cache": self, "attention_mask": mask[:, None, None]}
        if rotary := getattr(self.backbone.model.base_model, "rotary_emb", None):
            arguments["position_embeddings"] = rotary(hidden, last)
        return hidden, arguments

    def update(
        self, keys: Tensor, values: Tensor, block: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        """What an attention layer asks of its cache. Nothing is stored."""
        kept_keys, kept_values = self.memory[block]
        return torch.cat([kept_keys, keys], dim=2), torch.cat([kept_values, values], dim=2)


def encode(backbone: Backbone, texts: Sequence[str], blocks: range) -> Prompts:
    """Run the texts as far as the last attention of `blocks`, in batches of like length."""
    tokens = [torch.tensor(row) for row in backbone.tokens(texts)]
    lengths = torch.tensor([len(row) for row in tokens], device=backbone.device)
    padded = pad_sequence(tokens, batch_first=True).to(backbone.device)
    count, longest = padded.shape
    kept: list[Tensor] = []
    with progress("prompts", count, "prompts") as advance:
        for rows in torch.split(lengths.argsort(stable=True), BATCH):
            length = int(lengths[rows].max())
            found = _capture(backbone, padded[rows, :length], blocks)
            kept = kept or [
                part.new_zeros(count, *part.shape[1:-2], longest, part.shape[-1]) for part in found
            ]
            for whole, part in zip(kept, found, strict=True):
                whole[rows, ..., :length, :] = part
            advance(len(rows))
    memory = dict(zip(blocks, zip(kept[1::2], kept[2::2], strict=True), strict=True))
    return Prompts(backbone, blocks, lengths, kept[0], memory)


class _FarEnough(Exception):
    """Ends a forward pass whose remainder nobody reads."""


@torch.no_grad()
def _capture(backbone: Backbone, tokens: Tensor, blocks: range) -> list[Tensor]:
    """The input of the first block, then the keys and the values of each block in turn."""
    from transformers import DynamicCache

    def stop(*_: Any) -> None:
        raise _FarEnough

    found: list[Tensor] = []
    cache = DynamicCache()
    first, (_, last) = backbone.blocks[blocks[0]], backbone.attention(blocks[-1])
    with ExitStack() as hooks, suppress(_FarEnough):
        hooks.enter_context(first.register_forward_pre_hook(lambda _, args: found.append(args[0])))
        hooks.enter_context(last.register_forward_hook(stop))
        backbone.model.base_model(tokens, cache=cache, use_cache=True)
    for block in blocks:
        found += [cache.layers[block].keys, cache.layers[block].values]
    return found


@torch.no_grad()
def uncached_logits(backbone: Backbone, text: str, block: int, injection: Tensor) -> Tensor:
    """The model's own next-token logits, with a hook that injects: what the cache must match."""

    def inject(_: Any, arguments: tuple[Tensor, ...]) -> None:
        arguments[0][0, -1] += injection

    with backbone.blocks[block].register_forward_pre_hook(inject):
        tokens = torch.tensor(backbone.tokens([text]), device=backbone.device)
        logits: Tensor = backbone.model(tokens, use_cache=False).logits
    return logits[0, -1].float()
