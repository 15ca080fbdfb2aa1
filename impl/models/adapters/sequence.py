"""Transformers, state-space models and anything else that only takes whole sequences."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.adapters.prefixes import Advance, Reader
from neuralese.impl.models.adapters.shared import by_position, check_adapter
from neuralese.impl.models.adapters.spelling import Spelling
from neuralese.impl.models.interface import State
from neuralese.impl.models.libraries import on_host
from neuralese.spec.errors import InputError

USUAL_LENGTH = 1024
LONGEST_DEFAULT = 8192
"""A state has room for the longest word, so a greater limit must be asked for."""

SPELT_TOKENS = 2**22


def from_sequence(
    forward: Callable[[Tensor], Any],
    *,
    tokens: Sequence[int | Sequence[int]] | None = None,
    prefix: Sequence[int] | Sequence[Sequence[int]] = (),
    query: Sequence[int] = (),
    outputs: Sequence[int] | None = None,
    max_length: int | None = None,
) -> "SequenceAdapter":
    """Adapt a model from `tokens[rows, length]` to logits at every position, or at the last.

    A Hugging Face causal model is run with its cache.

    Args:
        tokens: The token id of each letter, or a list of ids for each, if not 0, 1, 2, …
        prefix: Token ids before every word, or one list of them per start. Without a prefix or a
            query the model sees nothing on the empty word, so no decision is asked for there.
        query: Token ids after every word. The decision is read at the last of them.
        outputs: Which logits are the task's classes, if not all.
        max_length: The most tokens that the model takes, prefix and query included. By default,
            the limit of a Hugging Face model up to 8,192, and 1,024 for any other.
    """
    limit = _own_limit(forward) if max_length is None else max_length
    adapter = SequenceAdapter(forward, Spelling(tokens, prefix, query), outputs, limit)
    check_adapter(adapter)
    return adapter


class SequenceAdapter:
    """The state is the start, the letters so far, padded to `longest_word`, and their number.

    `readout` gives each row a forward pass of its own. `along` shares the work among many words.
    """

    black_box = "a whole-sequence model keeps its tokens as its state"

    def __init__(
        self,
        forward: Callable[[Tensor], Any],
        spelling: Spelling,
        outputs: Sequence[int] | None,
        max_length: int,
    ) -> None:
        self.forward, self.spelling, self.max_length = forward, spelling, max_length
        self.letter_count = spelling.letters
        self.decides_empty_word = not spelling.may_be_empty
        self.longest_word = spelling.longest_word(max_length)
        self.outputs = slice(None) if outputs is None else list(outputs)
        self.threshold = 0.0
        """What a single output must exceed for class 1."""
        owner = _owner(forward)
        size = sum(w.nbytes for w in owner.parameters()) if _is_hugging_face(owner) else None
        self.reader = Reader(self._call, size)
        if size and "logits_to_keep" in inspect.signature(owner.forward).parameters:
            self.reader.last_only = {"logits_to_keep": 1}

    def initial(self) -> State:
        starts = torch.arange(len(self.spelling.prefixes), device=self._device())
        narrow = self.letter_count is not None and self.letter_count <= 256
        dtype = torch.uint8 if narrow else torch.int32
        return starts, starts.new_zeros(len(starts), self.longest_word, dtype=dtype), 0 * starts

    def step(self, state: State, actions: Tensor) -> State:
        starts, words, lengths = state
        self.require_room(int(lengths.max()) + 1)
        return starts, words.scatter(1, lengths[:, None], actions.to(words)[:, None]), lengths + 1

    def readout(self, state: State) -> Tensor:
        starts, words, lengths = state
        letters = on_host(words[:, : int(lengths.max())])
        ids, ends = self.spelling.spell(on_host(starts), letters, on_host(lengths))
        return torch.from_numpy(self.reader.alone(ids, ends)).to(self._dtype)

    def whole(self, words: Tensor) -> Tensor:
        """Logits from the first start by one pass, at each letter or only at the last."""
        letters, starts = on_host(words), np.zeros(len(words), dtype=np.int64)
        ids, ends = self.spelling.spell(starts, letters, starts + letters.shape[1])
        logits = self._call(ids)[0]
        if logits.shape[1] == 1:
            return torch.from_numpy(self.reader.alone(ids, ends))[:, None].to(self._dtype)
        reads = ends[:, None] if self.spelling.query else self.spelling.ends(starts, letters)[:, 1:]
        return logits[np.arange(len(ids))[:, None], reads - 1].cpu()

    def along(
        self, starts: Indices, words: Indices, wanted: NDArray[np.bool_], advance: Advance
    ) -> Floats:
        """The logits after `length` letters of `row`, wherever `wanted[row, length]` holds."""
        self.require_room(words.shape[1])
        rows, lengths = np.nonzero(wanted)
        if not self.spelling.query:
            ids, _ = self.spelling.spell(
                starts, words, (wanted * np.arange(wanted.shape[1])).max(1)
            )
            return self.reader.together(
                ids, rows, self.spelling.ends(starts, words)[wanted], advance
            )
        found, stride = [], max(1, SPELT_TOKENS // self.spelling.most_tokens(words.shape[1]))
        for first in range(0, len(rows), stride):
            part = slice(first, first + stride)
            ids, ends = self.spelling.spell(starts[rows[part]], words[rows[part]], lengths[part])
            found.append(self.reader.together(ids, np.arange(len(ids)), ends, advance))
        return np.concatenate(found)

    def require_room(self, letters: int) -> None:
        if letters > self.longest_word:
            raise InputError(
                f"a word of {letters:,} letters can be longer than the max_length of "
                f"{self.max_length:,} tokens, which holds {self.longest_word:,} letters"
            )

    def _device(self) -> torch.device:
        owner = _owner(self.forward)
        weights = owner.parameters() if isinstance(owner, nn.Module) else iter(())
        return next(weights, torch.empty(0)).device

    def _call(self, ids: Indices, **options: Any) -> tuple[Tensor, Any, int]:
        """The classes' logits by position, the model's whole output, and its number of logits."""
        tokens = torch.tensor(ids, dtype=torch.int64, device=self._device())
        output = self.forward(tokens, **options)
        logits = by_position(output, tokens[:, -options.get("logits_to_keep", 0) :])
        logits = logits if logits.is_floating_point() else logits.double()
        if self.threshold:
            logits = nn.functional.pad(logits[..., 1:], (1, 0), value=self.threshold)
        self._dtype = logits.dtype
        return logits[..., self.outputs], output, logits.shape[-1]


def _owner(forward: object) -> Any:
    return getattr(forward, "__self__", forward)


def _is_hugging_face(model: object) -> bool:
    return any(kind.__name__ == "PreTrainedModel" for kind in type(model).__mro__)


def _own_limit(forward: object) -> int:
    if not _is_hugging_face(model := _owner(forward)):
        return USUAL_LENGTH
    limit = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    return limit if 0 < limit < LONGEST_DEFAULT else LONGEST_DEFAULT
