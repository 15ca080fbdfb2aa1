"""A word-level tokenizer and an untrained decoder, saved as a user's folder would be."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from neuralese.impl.studies.g1.lm.task import WORDS
from neuralese.impl.studies.g1.lm.trained import Plan

PROMPT_WORDS = "Rule Steps move Start The number parity letter of the state is Code : > . , O"
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
EXTRA = {
    "gpt2": {},
    "llama": {"num_key_value_heads": 1, "intermediate_size": 32},
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 32},
}


def save_tiny(folder, family="gpt2", *, seed=0, answers=WORDS):
    words = ["?", *PROMPT_WORDS.split(), *"012345", *answers]
    vocabulary = {word: index for index, word in enumerate(words)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="?")
    wrapped.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(words),
        max_position_embeddings=64,
        initializer_range=0.3,
        bos_token_id=0,
        eos_token_id=0,
        **SIZES,
        **EXTRA[family],
    )
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


def small_plan(backbone, workspace="counting", **changes):
    sizes = {"problems": 30, "steps": 3, "batch": 4, "rate": 0.003, "precision": "float32"}
    return Plan(backbone=backbone, workspace=workspace, **sizes | changes)
