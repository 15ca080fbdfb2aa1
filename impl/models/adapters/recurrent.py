"""`nn.RNN`, `nn.GRU`, `nn.LSTM` and their cells as models."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.adapters.shared import by_position, check_adapter, two_sided, with_prefix
from neuralese.impl.models.guard import Guarded
from neuralese.impl.models.interface import State
from neuralese.impl.models.states import leaves, map_state, take
from neuralese.impl.models.subject import load_subject, save_subject
from neuralese.spec.errors import InputError


def from_recurrent(
    recurrent: nn.Module | Sequence[nn.Module],
    head: Callable[[Tensor], Tensor],
    *,
    embedding: Callable[[Tensor], Tensor] | None = None,
    initial: Any = None,
    tokens: Sequence[int] | None = None,
    prefix: Sequence[int] = (),
    forward: Callable[[Tensor], Any] | None = None,
) -> "RecurrentAdapter":
    """Adapt an `nn.RNN`, `nn.GRU` or `nn.LSTM`, one of their cells, or a stack of any of these.

    Args:
        head: From the top layer's output to logits. A single logit is set against zero, and a
            single sigmoid against one half.
        embedding: From token ids to inputs; one-hot by default.
        initial: The hidden state as the module takes it, with one batch row per start, or a list
            of these for a stack. Zeros by default.
        tokens: The token id of each letter, if not 0, 1, 2, …
        prefix: Token ids to feed before every word, such as a start token.
        forward: Your own model, from `tokens[rows, length]` to logits. Stepping must match it.
    """
    adapter = RecurrentAdapter(recurrent, head, embedding, initial, tokens, prefix, forward)
    check_adapter(adapter)
    return adapter


class RecurrentAdapter:
    """The state has one item per module: h, or (h, c), each with the batch first."""

    def __init__(
        self,
        recurrent: nn.Module | Sequence[nn.Module],
        head: Callable[[Tensor], Tensor],
        embedding: Callable[[Tensor], Tensor] | None,
        initial: Any,
        tokens: Sequence[int] | None,
        prefix: Sequence[int],
        forward: Callable[[Tensor], Any] | None,
    ) -> None:
        stacked = isinstance(recurrent, Sequence | nn.ModuleList)
        self.layers: list[Any] = list(recurrent) if stacked else [recurrent]  # type: ignore[arg-type]
        if not self.layers or not all(
            isinstance(layer, nn.RNNBase | nn.RNNCellBase) for layer in self.layers
        ):
            raise InputError("from_recurrent takes nn.RNN, nn.GRU, nn.LSTM, their cells, or a list")
        if any(getattr(layer, "bidirectional", False) for layer in self.layers):
            raise InputError("a bidirectional layer cannot be stepped; use from_sequence")
        self.head, self.embedding, self.forward = head, embedding, forward
        self.given = initial if stacked or initial is None else [initial]
        self.prefix = list(prefix)
        if tokens is None:
            one_hot = self.layers[0].input_size if embedding is None else None
            if (count := getattr(embedding, "num_embeddings", one_hot)) is None:
                raise InputError("give tokens=, since this embedding does not tell how many it has")
            tokens = [token for token in range(count) if token not in self.prefix]
        self.tokens = torch.tensor(list(tokens))
        self.letter_count: int = len(self.tokens)
        self.threshold = 0.0
        """What a single output is set against."""

    def initial(self) -> State:
        state = [_batch_first(layer, hidden) for layer, hidden in self._beginnings()]
        for token in self.prefix:
            state = self._feed(state, torch.full((len(leaves(state)[0]),), token))
        return state

    def step(self, state: State, actions: Tensor) -> State:
        return self._feed(state, self.tokens.to(actions.device)[actions])

    def readout(self, state: State) -> Tensor:
        top = leaves(state[-1])[0]
        return self._logits(top[:, -1] if top.ndim == 3 else top)

    def whole(self, words: Tensor) -> Tensor:
        """Logits from the first start by whole-sequence passes, as `[rows, length, classes]`."""
        if self.forward is None:
            return self.unrolled(words)
        ids = with_prefix(self.prefix, self.tokens[words]).to(self._like().device)
        return self._against_threshold(by_position(self.forward(ids), ids)[:, -words.shape[1] :])

    def unrolled(self, words: Tensor, nudge: float = 0) -> Tensor:
        """The same from the adapter's own parts. `nudge` scales their input, as rounding might."""
        ids = with_prefix(self.prefix, self.tokens[words]).to(self._like().device)
        signal = self._embed(ids.T.flatten()).reshape(*ids.T.shape, -1) * (1 + nudge)
        for layer, hidden in self._beginnings():
            rows = take(_batch_first(layer, hidden), np.zeros(len(words), dtype=np.int64))
            signal = _run(layer, signal, rows)[0]
        logits = self._logits(signal[-words.shape[1] :].flatten(0, 1))
        return logits.reshape(*words.T.shape, -1).transpose(0, 1)

    def save(self, file: str | PathLike[str]) -> str:
        """Write the model to `.npz` or `.safetensors`, and return the `--dynamics` of the file."""
        letters = tuple(map(str, range(self.letter_count)))
        starts = np.zeros(len(leaves(Guarded(self).initial())[0]), dtype=np.int64)
        anything = Machine(letters, np.zeros((len(letters), 1), np.int64), starts[:1], starts)
        return save_subject(load_subject(self, anything), file)

    def _logits(self, top: Tensor) -> Tensor:
        return self._against_threshold(two_sided(self.head(top)))

    def _against_threshold(self, logits: Tensor) -> Tensor:
        if not self.threshold:
            return logits
        return nn.functional.pad(logits[..., 1:], (1, 0), value=self.threshold)

    def _like(self) -> Tensor:
        weight: Tensor = next(self.layers[0].parameters())
        return weight

    def _beginnings(self) -> list[tuple[Any, Any]]:
        if self.given is None:
            return [(layer, _zeros(layer, self._like())) for layer in self.layers]
        moved = map_state(lambda part: part.to(self._like()), self.given)
        return list(zip(self.layers, moved, strict=True))

    def _embed(self, ids: Tensor) -> Tensor:
        ids = ids.to(self._like().device)
        if self.embedding is not None:
            return self.embedding(ids)
        return nn.functional.one_hot(ids, self.layers[0].input_size).to(self._like().dtype)

    def _feed(self, state: State, ids: Tensor) -> State:
        signal, after = self._embed(ids)[None], []
        for layer, hidden in zip(self.layers, state, strict=True):
            signal, hidden = _run(layer, signal, hidden)
            after.append(hidden)
        return after


def _zeros(layer: Any, like: Tensor) -> Any:
    lead = (layer.num_layers, 1) if isinstance(layer, nn.RNNBase) else (1,)
    hidden = like.new_zeros(*lead, getattr(layer, "proj_size", 0) or layer.hidden_size)
    has_memory = isinstance(layer, nn.LSTM | nn.LSTMCell)
    return (hidden, like.new_zeros(*lead, layer.hidden_size)) if has_memory else hidden


def _batch_first(layer: Any, hidden: Any) -> Any:
    """Swap a module's layer and batch axes. A hidden state without a batch axis gains one."""
    if isinstance(layer, nn.RNNCellBase):
        return map_state(torch.atleast_2d, hidden)
    return map_state(lambda h: h[None] if h.ndim == 2 else h.transpose(0, 1).contiguous(), hidden)


def _run(layer: Any, signal: Tensor, hidden: Any) -> tuple[Tensor, Any]:
    """Outputs `[length, rows, size]` and the last state, for inputs in the same layout."""
    if isinstance(layer, nn.RNNCellBase):
        outputs = []
        for inputs in signal.unbind():
            hidden = layer(inputs, hidden)
            outputs.append(leaves(hidden)[0])
        return torch.stack(outputs), hidden
    batch = int(layer.batch_first)
    output, hidden = layer(signal.transpose(0, batch), _batch_first(layer, hidden))
    return output.transpose(0, batch), _batch_first(layer, hidden)
