"""Transformers, state-space models and anything else that only takes whole sequences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuralese.impl.models.adapters.shared import by_position, check_adapter, with_prefix
from neuralese.impl.models.interface import State
from neuralese.spec.errors import InputError

TOKENS_PER_CALL = 2**13
LOGITS_PER_CALL = 2**24


def from_sequence(
    forward: Callable[[Tensor], Any],
    *,
    tokens: Sequence[int] | None = None,
    prefix: Sequence[int] | Sequence[Sequence[int]] = (),
    outputs: Sequence[int] | None = None,
    max_length: int = 1024,
) -> "SequenceAdapter":
    """Adapt a model from `tokens[rows, length]` to logits at every position, or at the last.

    Args:
        tokens: The token id of each letter, if not 0, 1, 2, …
        prefix: Token ids before every word, or one list of them per start. Without a prefix the
            model sees nothing on the empty word, so no decision is asked for there.
        outputs: Which logits are the task's classes, if not all.
        max_length: The most tokens that the model takes, prefix included.
    """
    adapter = SequenceAdapter(forward, tokens, prefix, outputs, max_length)
    check_adapter(adapter)
    return adapter


class SequenceAdapter:
    """The state is the tokens so far, padded to `max_length`, and their number."""

    def __init__(
        self,
        forward: Callable[[Tensor], Any],
        tokens: Sequence[int] | None,
        prefix: Sequence[int] | Sequence[Sequence[int]],
        outputs: Sequence[int] | None,
        max_length: int,
    ) -> None:
        self.forward, self.max_length = forward, max_length
        self.tokens = None if tokens is None else torch.tensor(list(tokens))
        self.letter_count = None if tokens is None else len(tokens)
        self.outputs = slice(None) if outputs is None else list(outputs)
        try:
            self.prefixes = torch.tensor(np.atleast_2d(prefix), dtype=torch.int64)
        except (ValueError, TypeError):
            raise InputError("prefix is a list of token ids, or lists of one length") from None
        self.decides_empty_word = self.prefixes.shape[1] > 0
        self._width: int | None = None

    def initial(self) -> State:
        starts, length = self.prefixes.shape
        ids = torch.zeros(starts, self.max_length, dtype=torch.int32)
        ids[:, :length] = self.prefixes
        return ids.to(self._device()), torch.full((starts,), length, device=self._device())

    def step(self, state: State, actions: Tensor) -> State:
        ids, lengths = state
        if lengths.max() >= self.max_length:
            raise InputError(f"a word is longer than the max_length of {self.max_length} tokens")
        return ids.scatter(1, lengths[:, None], self._ids(actions).to(ids)[:, None]), lengths + 1

    def readout(self, state: State) -> Tensor:
        ids, lengths = state
        pieces = []
        for length in lengths.unique().tolist():
            alike = ids[lengths == length, : max(length, 1)].long()
            if length == 0:  # nothing is asked here, but the number of logits is
                pieces.append(0 * self._logits(self._ids(alike[:1]))[:, -1].expand(len(alike), -1))
                continue
            tokens = min(TOKENS_PER_CALL, LOGITS_PER_CALL // (self._width or LOGITS_PER_CALL))
            rows = max(1, tokens // length)
            pieces.extend(self._logits(part)[:, -1].clone() for part in alike.split(rows))
        return torch.cat(pieces)[lengths.argsort(stable=True).argsort()]

    def whole(self, words: Tensor) -> Tensor:
        """Logits from the first start by one pass, at each letter or only at the last."""
        ids = with_prefix(self.prefixes[0].tolist(), self._ids(words))
        return self._logits(ids.to(self._device()))[:, -words.shape[1] :]

    def _ids(self, letters: Tensor) -> Tensor:
        return letters if self.tokens is None else self.tokens.to(letters.device)[letters]

    def _device(self) -> torch.device:
        owner = getattr(self.forward, "__self__", self.forward)
        weights = owner.parameters() if isinstance(owner, nn.Module) else iter(())
        return next(weights, self.prefixes).device

    def _logits(self, ids: Tensor) -> Tensor:
        logits = by_position(self.forward(ids), ids)
        self._width = logits.shape[-1]
        return logits[..., self.outputs]
