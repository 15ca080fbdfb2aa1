"""The forward pass that the user deploys, held against the stepping that a verdict is about."""

import numpy as np
import torch

from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.guard import Guarded
from neuralese.spec.errors import InputError

LENGTHS = (6, 12, 24, 50, 100, 300, 600, 2100)
ROWS = 32
NUDGE = 8
"""In epsilons. A word is compared only while that much rounding leaves its logits alone."""


class Deployed:
    def __init__(self, model: Guarded) -> None:
        self.model, self.compared = model, 0
        rng = np.random.default_rng(0)
        for length in LENGTHS:
            if self.compare(_words(model.inner.letter_count, length, rng)):
                self.compared = length

    def compare(self, words: Indices) -> bool:
        """Refuse the model if the two differ on `words[rows, length]`, from the first start.

        False if some word could not be compared: it is too long for the forward pass, or chaotic.
        """
        adapter, letters = self.model.inner, torch.tensor(words)
        try:
            with self.model.calling("forward pass", gradients=False):
                theirs = adapter.whole(letters)
        except InputError:
            return False
        with self.model.calling("recurrent layers", gradients=False):
            ours = adapter.unrolled(letters)
            epsilon = torch.finfo(ours.dtype).eps
            nudged = adapter.unrolled(letters, NUDGE * epsilon)
        tolerance = max(epsilon, 2**-46) ** 0.5 * ours.nan_to_num(0, 0, 0).abs().amax(
            (1, 2), keepdim=True
        )
        steady = (
            ((ours - nudged).abs() <= tolerance / 8).all(2).cumprod(1)[:, -theirs.shape[1] :].bool()
        )
        differs = steady & ~((theirs - ours[:, -theirs.shape[1] :]).abs() <= tolerance).all(2)
        if differs.any():
            place, row = differs.T.nonzero()[0].tolist()
            word = words[row, : words.shape[1] - theirs.shape[1] + place + 1].tolist()
            shown = " ".join(map(str, word[:40])) + " …" * (len(word) > 40)
            raise InputError(
                f"the forward pass differs from stepping on a word of {len(word):,} letters "
                f"({shown}), so a verdict on its parts would not be about it. To audit the "
                "forward pass itself, use from_sequence"
            )
        return bool(steady.all())


def deployed_form(model: Guarded) -> Deployed | None:
    """Checks the `forward=` of a recurrent adapter, or of a wrapper that hands it on."""
    inner = model.inner
    return Deployed(model) if hasattr(inner, "unrolled") and inner.forward is not None else None


def _words(letters: int, length: int, rng: np.random.Generator) -> Indices:
    """Random words, powers of short words, and powers that a few random letters interrupt."""
    noise = rng.integers(letters, size=(2, ROWS, length))
    periods = np.resize([1, 1, 2, 3], ROWS)[:, None]
    powers = np.take_along_axis(noise[0], np.arange(length) % periods, axis=1)
    shares = np.repeat([0, 1 / length, 0.1, 1], ROWS // 4)[:, None]
    words = np.where(rng.random(powers.shape) < shares, noise[1], powers)
    words[::2, 0] = noise[1, ::2, 0]
    return words
