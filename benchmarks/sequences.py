"""The audit of a whole-sequence model against one plain pass over the longest words.

Times are CPU seconds on one thread. The plain pass gets its best batch size, judges every prefix,
and is timed on a sample and scaled up. `--pretrained` adds distilgpt2, which it downloads.
"""

import argparse
import time

import torch
import transformers
from threadpoolctl import threadpool_limits
from torch import nn

import neuralese

SAMPLE_SECONDS = 0.15
SMALL = {"vocab_size": 16, "hidden_size": 64, "num_hidden_layers": 2}
LAYOUTS = {
    "GPT2": {"num_attention_heads": 4},
    "Llama": {"num_attention_heads": 4, "intermediate_size": 176},
    "Mamba": {},
    "Mamba2": {"state_size": 16, "num_heads": 4, "head_dim": 32, "n_groups": 1, "chunk_size": 16},
}


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(3, 64), nn.Embedding(64, 64)
        layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
        self.layers, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(64, 2)

    def forward(self, ids):
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        inputs = self.tokens(ids) + self.places.weight[: ids.shape[1]]
        return self.head(self.layers(inputs, mask, is_causal=True))


def plain_pass(forward, length, batch):
    """Seconds for all words of parity of this length, after a start token."""
    done, start = 0, time.process_time()
    for numbers in torch.arange(2**length).split(batch):
        words = numbers[:, None] >> torch.arange(length) & 1
        output = forward(nn.functional.pad(words, (1, 0), value=2))
        logits = getattr(output, "logits", output)[:, 1:, :2]
        (logits.argmax(-1) != words.cumsum(1) % 2).sum()
        done += len(words)
        if time.process_time() - start > SAMPLE_SECONDS:
            break
    return (time.process_time() - start) * 2**length / done


def compare(label, network, side, target, batches=(64, 256, 1024)):
    model = neuralese.from_sequence(network.eval(), tokens=[0, 1], prefix=[2], outputs=[0, 1])
    plain = min(plain_pass(network, 2 * side, batch) for batch in batches)
    start = time.process_time()
    neuralese.audit(model, "parity", history=side, horizon=side)
    ours = time.process_time() - start
    print(f"| {label} | {side} | {ours:.2f} s | {plain:.2f} s | {plain / ours:.2f}× | {target} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=7, help="L and H")
    parser.add_argument("--pretrained", action="store_true")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    neuralese.audit(neuralese.from_sequence(Transformer()), "parity", history=1, horizon=1)
    print("| Model | L = H | `audit` | Plain pass | Ratio | Target |\n|---|--:|--:|--:|--:|--:|")
    compare("Transformer without a cache", Transformer(), arguments.side, "1×")
    for layout, sizes in LAYOUTS.items():
        config = getattr(transformers, f"{layout}Config")(**SMALL, **sizes)
        compare(layout, transformers.AutoModelForCausalLM.from_config(config), arguments.side, "2×")
    if arguments.pretrained:
        network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        compare("distilgpt2", network, 5, "2×", batches=(32,))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1), torch.no_grad():
        main()
