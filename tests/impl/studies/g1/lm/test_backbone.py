import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from neuralese.impl.studies.g1.lm.backbone import load_backbone
from neuralese.impl.studies.g1.lm.prompts import encode, uncached_logits
from neuralese.impl.studies.g1.lm.queries import Queries
from neuralese.impl.studies.g1.lm.sources import entry_tokens
from neuralese.impl.studies.g1.lm.task import PERMUTATIONS, WORDS
from neuralese.impl.studies.g1.lm.wording import NUMERALS, TALLY, rule_text
from neuralese.spec.errors import InputError
from tests.impl.studies.g1.lm.tiny import save_tiny


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_cached_prompts_of_unequal_length_match_the_models_own_pass(tmp_path, family):
    backbone = load_backbone(save_tiny(tmp_path, family))
    texts, labels = TALLY.queries(np.array([7, 300]))[::-1], backbone.label_tokens(TALLY.labels)
    injections = torch.randn(len(texts), backbone.width)
    for block in (0, 1):
        prompts = encode(backbone, texts, range(block, 2))
        own = torch.stack(
            [
                uncached_logits(backbone, text, block, injection)[labels]
                for text, injection in zip(texts, injections, strict=True)
            ]
        )
        assert torch.allclose(backbone.logits(prompts.run(injections), labels), own, atol=1e-4)
        assert not torch.allclose(backbone.logits(prompts.run(), labels), own, atol=1e-2)


def test_attention_skips_padding_and_the_stale_last_key(backbone):
    prompts = encode(backbone, ["Start: 3", rule_text(9)], range(1, 2))
    _, gaze = prompts.attend(torch.randn(2, backbone.width))
    assert gaze[0, 0].nonzero().ravel().tolist() == [0, 1, gaze.shape[2] - 1]


def test_a_damaged_cache_is_noticed(backbone):
    queries, injection = Queries.of(backbone, np.array([5]), TALLY), torch.randn(backbone.width)
    assert queries.cache_error(injection) < 1e-4
    queries.prompts.memory[1][1].mul_(2)
    assert queries.cache_error(injection) > 0.01


def test_a_label_that_merges_with_its_prompt_is_counted(backbone, monkeypatch):
    queries = Queries.of(backbone, np.array([5]), TALLY)
    assert queries.boundary_breaks() == 0
    monkeypatch.setattr(type(TALLY), "labels", WORDS)
    assert queries.boundary_breaks() == 3 * len(WORDS)


def test_a_non_finite_injection_predicts_nothing(backbone):
    injections = torch.zeros(2, backbone.width)
    injections[1, 0] = torch.nan
    found = Queries.of(backbone, np.array([5]), TALLY).predictions(injections, np.array([5, 5]))
    assert (found[0] >= 0).all()
    assert (found[1] == -1).all()


def test_entry_tokens_hold_the_images(backbone):
    tokens = np.array(backbone.tokens([rule_text(444)])[0])
    images = backbone.tokenizer.convert_ids_to_tokens(tokens[entry_tokens(backbone, [444])[0]])
    assert list(map(int, images)) == PERMUTATIONS[444].tolist()


def test_the_digest_ignores_precision_and_sees_the_least_change(folder, backbone):
    assert load_backbone(folder, dtype=torch.bfloat16).digest() == backbone.digest()
    changed = load_backbone(folder)
    changed.norm.weight[0] += 1e-6
    assert changed.digest() != backbone.digest()


def test_a_random_backbone_keeps_nothing_of_the_weights(folder, backbone, tmp_path):
    other = load_backbone(save_tiny(tmp_path, seed=1), random=True)
    assert load_backbone(folder, random=True).digest() == other.digest() != backbone.digest()


@pytest.mark.parametrize(
    ("pieces", "message"),
    [(("ze", "##ro"), "' zero' is 2 tokens"), ((), "' zero' has no token of its own")],
)
def test_a_label_must_be_one_token(tmp_path, pieces, message):
    backbone = load_backbone(save_tiny(tmp_path, answers=(*pieces, *WORDS[1:])))
    with pytest.raises(InputError, match=message):
        backbone.label_tokens(TALLY.labels)


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"neuralese\[lm\]"):
        load_backbone(folder)


def test_a_missing_model_or_device_is_named(folder, tmp_path):
    for place in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="cannot load the language model"):
            load_backbone(str(place))
    with pytest.raises(InputError, match="device 'cuda:99'"):
        load_backbone(folder, "cuda:99")


def test_damaged_and_partial_weights_are_refused(folder, tmp_path):
    weights = Path(shutil.copytree(folder, tmp_path / "copy")) / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    del tensors["transformer.ln_f.weight"]
    save_file(tensors, weights)
    with pytest.raises(InputError, match=r"lack 1 tensors, such as transformer\.ln_f"):
        load_backbone(str(weights.parent))
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot load the language model"):
        load_backbone(str(weights.parent))


def test_another_layout_is_refused(tmp_path):
    with pytest.raises(InputError, match="laid out like GPT-2 or Llama"):
        load_backbone(save_tiny(tmp_path, "opt"))


def test_a_shared_label_answers_whichever_query_was_asked(backbone):
    queries = Queries.of(backbone, np.array([5]), NUMERALS)
    logits = torch.zeros(2, 3, 13)
    logits[0, :, NUMERALS.labels.index(" E")] = logits[1, :, NUMERALS.labels.index(" O")] = 1
    found = [[WORDS[answer] for answer in row] for row in queries.decided(logits)]
    assert found == [["even", "even", "E"], ["odd", "odd", "odd"]]
    assert len(set(queries.labels_of(np.array([WORDS.index("even"), WORDS.index("E")])))) == 1
