"""A Hugging Face causal language model, prompted with text."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from neuralese.impl.models.adapters.sequence import SequenceAdapter, from_sequence
from neuralese.spec.errors import InputError


def from_huggingface(
    model: Any,
    *,
    tokens: Sequence[str | int | Sequence[int]] | None = None,
    prefix: str | Sequence[str] | Sequence[int] | Sequence[Sequence[int]] = (),
    query: str | Sequence[int] = (),
    outputs: Sequence[str | int] | None = None,
    tokenizer: Any = None,
    max_length: int | None = None,
) -> SequenceAdapter:
    """Adapt a causal model of `transformers`, with its cache and its length limit.

    Text and token ids are both taken. Each piece of text is tokenised on its own, so a space
    belongs at the front of a piece. Only a prefix gets the tokenizer's beginning-of-text token.

    Args:
        model: The model, or a name or folder to load it from. No remote code or pickle is run.
        tokens: What the model reads for each letter, which may be several tokens.
        prefix: What it reads before every word, or a list with one prefix per start.
        query: What it reads after every word, before it answers.
        outputs: The answer that stands for each class, which must be one token.
        tokenizer: By default, the one stored with the model.
        max_length: The most tokens in all. By default, the model's own limit up to 8,192.
    """
    if isinstance(model, str | os.PathLike):
        model = _load("AutoModelForCausalLM", model, use_safetensors=True)

    @cache
    def coder() -> Any:
        if tokenizer is None and not getattr(model, "name_or_path", ""):
            raise InputError("this model was not loaded by name, so text needs a tokenizer=")
        return _load("AutoTokenizer", model.name_or_path) if tokenizer is None else tokenizer

    def ids(piece: Any) -> Any:
        return coder().encode(piece, add_special_tokens=False) if isinstance(piece, str) else piece

    def opening(piece: Any) -> Any:
        if not isinstance(piece, str):
            return piece
        own, begin = ids(piece), [coder().bos_token_id]
        return begin + own if coder().encode(piece)[:1] == begin != own[:1] else own

    def answer(piece: str | int) -> int:
        found = ids(piece) if isinstance(piece, str) else [piece]
        if len(found) != 1:
            raise InputError(f"the answer {piece!r} is {len(found)} tokens, and must be one")
        return int(found[0])

    if isinstance(tokens, str) or isinstance(outputs, str):
        raise InputError("tokens and outputs are lists, with one item per letter and per class")
    return from_sequence(
        model,
        tokens=None if tokens is None else [ids(piece) for piece in tokens],
        prefix=opening(prefix) if isinstance(prefix, str) else [opening(p) for p in prefix],
        query=ids(query),
        outputs=None if outputs is None else [answer(piece) for piece in outputs],
        max_length=max_length,
    )


def _load(kind: str, name: str | os.PathLike[str], **options: Any) -> Any:
    try:
        import transformers
    except ImportError as error:
        raise InputError("loading by name needs: pip install 'neuralese[lm]'") from error
    try:
        return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {os.fspath(name)}: {str(error).splitlines()[0]}") from error
