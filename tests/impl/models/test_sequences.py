"""Shared passes and caches must give what a pass over each word alone gives."""

import numpy as np
import pytest
import torch
from torch import nn

import neuralese
from neuralese import InputError, from_sequence
from neuralese.impl.audits.surface import sequences
from neuralese.impl.models.adapters import prefixes
from neuralese.impl.models.adapters.huggingface import from_huggingface
from tests.impl.audits.probed import PARTIAL

SMALL = {"vocab_size": 16, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5}
LAYOUTS = {
    "GPT2": {"num_attention_heads": 2, "max_position_embeddings": 40},
    "Llama": {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 16},
    "Mamba": {"state_size": 4},
    "Mamba2": {"state_size": 4, "num_heads": 4, "head_dim": 8, "n_groups": 1, "chunk_size": 8},
}


def causal_model(layout):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = getattr(transformers, f"{layout}Config")(**SMALL, **LAYOUTS[layout])
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def hashed(ids):
    """Logits at every position, which depend on every token so far and on its place."""
    sums = ((ids + 1.0) * torch.arange(1, 1 + ids.shape[1]).double().sqrt()).cumsum(1)
    return torch.stack([sums.sin(), sums.cos()], dim=-1)


class Plain:
    """The same model through `step` and `readout` alone."""

    def __init__(self, adapter):
        self.initial, self.step, self.readout = adapter.initial, adapter.step, adapter.readout
        self.decides_empty_word = adapter.decides_empty_word


def assert_same_audit(model, task, side=3):
    options = {"history": side, "horizon": side, "estimands": ["margins"]}
    shared, alone = (neuralese.audit(each, task, **options) for each in (model, Plain(model)))
    assert (shared.errors, shared.witness) == (alone.errors, alone.witness)
    assert [cell.classes for cell in shared.cells] == [cell.classes for cell in alone.cells]
    margins = ([row.least_margin for row in result.lengths] for result in (shared, alone))
    assert next(margins) == pytest.approx(next(margins), abs=1e-3)
    return shared


@pytest.mark.parametrize("task", ["parity", PARTIAL])
@pytest.mark.parametrize("options", [{}, {"prefix": [7, 8]}, {"query": [9, 3]}])
@pytest.mark.parametrize("tokens", [[0, 1, 2, 3], [[4, 5], 4, [5, 4, 4], 6]])
def test_shared_passes_give_the_same_audit_and_depth(task, options, tokens, monkeypatch):
    monkeypatch.setattr(sequences, "TABLE_WORDS", 40)
    monkeypatch.setattr(prefixes, "TOKENS_PER_CALL", 64)
    model = from_sequence(hashed, tokens=tokens[: neuralese.load_task(task).letters], **options)
    assert assert_same_audit(model, task).errors and model.reader.causal
    drawn = {"depths": [1, 4, 9], "samples": 20}
    ours, theirs = (neuralese.depth(each, task, **drawn) for each in (model, Plain(model)))
    assert (ours.depths, ours.witness) == (theirs.depths, theirs.witness)


@pytest.mark.parametrize(
    "forward",
    [
        lambda ids: hashed(ids) * (-1 if ids.shape[1] == 6 else 1),
        lambda ids: hashed(ids) * (1 - 2 * (ids.sum(1) == 6))[:, None, None],
        lambda ids: hashed(ids)[:, -1],
    ],
    ids=["by length", "on one word", "last only"],
)
def test_a_pass_that_does_not_give_its_prefixes_is_not_shared(forward):
    model = from_sequence(forward)
    assert_same_audit(model, "parity")
    assert not model.reader.causal


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_hugging_face_model_is_audited_through_its_cache(layout, monkeypatch):
    monkeypatch.setattr(prefixes, "CACHE_BYTES", (2**15, 2**15))
    network, calls = causal_model(layout), []
    pieces = {"tokens": [5, [6, 7]], "prefix": [1, 2], "query": [3, 4], "outputs": [8, 9]}
    model = from_huggingface(network, **pieces)
    state = model.step(model.step(model.initial(), torch.tensor([1])), torch.tensor([0]))
    expected = network(torch.tensor([[1, 2, 6, 7, 5, 3, 4]])).logits[:, -1, 8:10]
    torch.testing.assert_close(model.readout(state), expected)
    network.register_forward_pre_hook(lambda _, a, k: calls.append(len(k)), with_kwargs=True)
    assert_same_audit(model, "parity", side=2)
    assert model.reader.cached and 2 in calls


def test_a_cache_that_differs_from_the_plain_pass_is_given_up():
    network = causal_model("GPT2")

    def spoil(_, arguments, options, output):
        output.logits *= -1 if len(options) > 1 else 1

    network.register_forward_hook(spoil, with_kwargs=True)
    model = from_sequence(network, tokens=[5, 6], prefix=[1], outputs=[8, 9])
    assert_same_audit(model, "parity")
    assert not model.reader.cached


def test_the_length_limit_is_the_models_own():
    model = from_huggingface(causal_model("GPT2"), tokens=[5, [6, 7]], query=[3], outputs=[8, 9])
    assert neuralese.depth(model, "parity", samples=2).depths[-1].depth == 19
    with pytest.raises(InputError, match="max_length of 40 tokens, which holds 19 letters"):
        neuralese.depth(model, "parity", depths=[20])


def test_text_is_tokenised_piece_by_piece():
    class Characters:
        bos_token_id = 15

        def encode(self, text, add_special_tokens=True):
            return [15] * add_special_tokens + ["abcd".index(character) for character in text]

    network, options = causal_model("GPT2"), {"tokenizer": Characters(), "tokens": ["a", "bb"]}
    model = from_huggingface(network, prefix="cd", query="d", outputs=["a", "b"], **options)
    ids, _ = model.spelling.spell(np.array([0]), np.array([[1, 0]]), np.array([2]))
    assert ids.tolist() == [[15, 2, 3, 1, 1, 0, 3]]
    with pytest.raises(InputError, match="'ab' is 2 tokens"):
        from_huggingface(network, outputs=["a", "ab"], **options)
    with pytest.raises(InputError, match="needs a tokenizer"):
        from_huggingface(network, tokens=["a", "b"])
    with pytest.raises(InputError, match="token ids"):
        from_sequence(nn.Identity(), tokens=["a", "b"])
