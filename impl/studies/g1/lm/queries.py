"""Asking the frozen backbone about a state. A query's prompt says nothing of the problem."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.prompts import Prompts, encode, uncached_logits
from neuralese.impl.studies.g1.lm.task import ASKED_BY, QUERIES
from neuralese.impl.studies.g1.lm.wording import Wording

BATCH = 128
CODEBOOK = QUERIES.index("codebook")


@dataclass(frozen=True, eq=False)
class Queries:
    """The query prompts for some letter codes, ready for an injection at mid-depth."""

    prompts: Prompts
    codes: Indices
    wording: Wording
    labels: list[int]

    @classmethod
    def of(cls, backbone: Backbone, codes: Indices, wording: Wording) -> Self:
        labels, codes = backbone.label_tokens(wording.labels), np.unique(codes)
        blocks = range(backbone.middle, len(backbone.blocks))
        return cls(encode(backbone, wording.queries(codes), blocks), codes, wording, labels)

    def logits(self, injections: Tensor, kinds: Indices, codes: Indices) -> Tensor:
        """The logits of all the labels, for one query about each row."""
        rows = np.where(kinds == CODEBOOK, CODEBOOK + np.searchsorted(self.codes, codes), kinds)
        hidden = self.prompts[torch.from_numpy(rows)].run(injections)
        return self.prompts.backbone.logits(hidden, self.labels)

    def labels_of(self, answers: Indices) -> Indices:
        """Which label each of these indices into `WORDS` is written as."""
        labels = self.wording.labels
        return np.array([labels.index(f" {answer}") for answer in self.wording.answers])[answers]

    @torch.no_grad()
    def every_logit(self, injections: Tensor, codes: Indices) -> Tensor:
        """As `[rows, queries, labels]`."""
        rows, kinds = np.indices((len(codes), len(QUERIES))).reshape(2, -1)
        parts = (slice(first, first + BATCH) for first in range(0, len(rows), BATCH))
        found = [self.logits(injections[rows[at]], kinds[at], codes[rows[at]]) for at in parts]
        return torch.cat(found).view(len(codes), len(QUERIES), -1).cpu()

    def decided(self, logits: Tensor) -> Indices:
        """The likeliest label of `every_logit`, as an index into `WORDS`; −1 if tied or not finite.

        A label that two answers share stands for the one that fits the query.
        """
        best, labels = logits.topk(2)
        decided = logits.isfinite().all(dim=2) & (best[..., 0] > best[..., 1])
        written = self.labels_of(np.arange(len(ASKED_BY))) == labels[..., :1].numpy()
        fitting = np.arange(len(QUERIES))[:, None] == ASKED_BY
        return np.where(decided.numpy(), (written * (1 + fitting)).argmax(axis=2), -1)

    def predictions(self, injections: Tensor, codes: Indices) -> Indices:
        return self.decided(self.every_logit(injections, codes))

    def boundary_breaks(self) -> int:
        """How many pairs of a prompt and a label are not tokenized as one and then the other."""
        backbone, texts = self.prompts.backbone, self.wording.queries(self.codes)
        apart = [[*tokens, label] for tokens in backbone.tokens(texts) for label in self.labels]
        joined = backbone.tokens([text + label for text in texts for label in self.wording.labels])
        return sum(one != other for one, other in zip(apart, joined, strict=True))

    @torch.no_grad()
    def cache_error(self, injection: Tensor) -> float:
        """How far the label logits of each kind of query are from the model's own forward pass."""
        backbone, kinds = self.prompts.backbone, np.arange(len(QUERIES))
        cached = self.logits(injection.expand(len(kinds), -1), kinds, self.codes[:1])
        own = [
            uncached_logits(backbone, text, backbone.middle, injection)[self.labels]
            for text in self.wording.queries(self.codes[:1])
        ]
        return float((cached - torch.stack(own)).abs().max())
