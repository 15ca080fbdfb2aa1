"""An injected query, forward and back, against transformers used directly, in CPU seconds.

Both run in bfloat16 on the same 32 codebook prompts, and their gradients are compared. The
model is downloaded.
"""

import argparse
import copy
import time

import numpy as np
import torch
from torch.nn.functional import cosine_similarity, cross_entropy

from neuralese.impl.studies.g1.lm.backbone import load_backbone
from neuralese.impl.studies.g1.lm.queries import CODEBOOK, Queries
from neuralese.impl.studies.g1.lm.wording import TALLY

CODES = np.arange(1, 33)
REPEATS = 9


def hooked_logits(backbone, labels, injections, tokens, cache):
    """The model's own pass of the last token, with a hook that injects at mid-depth."""

    def inject(_, arguments):
        hidden, *rest = arguments
        return (hidden + injections[:, None]).to(hidden.dtype), *rest

    with backbone.blocks[backbone.middle].register_forward_pre_hook(inject):
        return backbone.model(tokens, cache=cache).logits[:, -1, labels].float()


def timed(logits, width):
    """The least seconds for a forward and backward pass, and the gradient."""
    seconds = []
    for _ in range(REPEATS):
        injections = torch.zeros(len(CODES), width, requires_grad=True)
        start = time.process_time()
        cross_entropy(logits(injections), torch.zeros(len(CODES), dtype=torch.int64)).backward()
        seconds.append(time.process_time() - start)
    return min(seconds), injections.grad.flatten()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="distilbert/distilgpt2")
    torch.set_num_threads(1)
    backbone = load_backbone(parser.parse_args().model, dtype=torch.bfloat16)
    queries, kinds = Queries.of(backbone, CODES, TALLY), np.full(len(CODES), CODEBOOK)
    tokens = torch.tensor(backbone.tokens(TALLY.queries(CODES)[CODEBOOK:]))
    cache = backbone.model.base_model(tokens[:, :-1], use_cache=True).cache
    caches = [copy.deepcopy(cache) for _ in range(REPEATS)]
    ways = {
        "neuralese": lambda added: queries.logits(added, kinds, CODES),
        "transformers, with its key-value cache": lambda added: hooked_logits(
            backbone, queries.labels, added, tokens[:, -1:], caches.pop()
        ),
    }
    results = {name: timed(logits, backbone.width) for name, logits in ways.items()}
    ours, gradient = results["neuralese"]
    print("| 32 queries, forward and back | Seconds | Times ours |\n|---|--:|--:|")
    for name, (seconds, other) in results.items():
        assert cosine_similarity(gradient, other, dim=0) > 0.98, name
        print(f"| {name} | {seconds:.3f} | {seconds / ours:.1f} |")


if __name__ == "__main__":
    main()
