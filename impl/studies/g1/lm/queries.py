"""Asking the frozen backbone about a state. A query's prompt says nothing of the problem."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.prompts import Prompts, encode, uncached_logits
from neuralese.impl.studies.g1.lm.task import LABELS, QUERIES, query_texts

BATCH = 128
CODEBOOK = QUERIES.index("codebook")


@dataclass(frozen=True, eq=False)
class Queries:
    """The query prompts for some letter codes, ready for an injection at mid-depth."""

    prompts: Prompts
    codes: Indices
    labels: list[int]

    @classmethod
    def of(cls, backbone: Backbone, codes: Indices) -> Self:
        labels, codes = backbone.label_tokens(LABELS), np.unique(codes)
        blocks = range(backbone.middle, len(backbone.blocks))
        return cls(encode(backbone, query_texts(codes), blocks), codes, labels)

    def logits(self, injections: Tensor, kinds: Indices, codes: Indices) -> Tensor:
        """The logits of all the labels, for one query about each row."""
        rows = np.where(kinds == CODEBOOK, CODEBOOK + np.searchsorted(self.codes, codes), kinds)
        hidden = self.prompts[torch.from_numpy(rows)].run(injections)
        return self.prompts.backbone.logits(hidden, self.labels)

    @torch.no_grad()
    def predictions(self, injections: Tensor, codes: Indices) -> Indices:
        """The likeliest label for each row and kind of query; −1 if tied or not finite."""
        rows, kinds = np.indices((len(codes), len(QUERIES))).reshape(2, -1)
        found = []
        for first in range(0, len(rows), BATCH):
            part = slice(first, first + BATCH)
            logits = self.logits(injections[rows[part]], kinds[part], codes[rows[part]])
            best, labels = logits.topk(2)
            decided = logits.isfinite().all(dim=1) & (best[:, 0] > best[:, 1])
            found.append(labels[:, 0].where(decided, -1))
        return np.asarray(torch.cat(found).cpu()).reshape(len(codes), -1)

    def boundary_breaks(self) -> int:
        """How many pairs of a prompt and a label are not tokenized as one and then the other."""
        backbone, texts = self.prompts.backbone, query_texts(self.codes)
        apart = [[*tokens, label] for tokens in backbone.tokens(texts) for label in self.labels]
        joined = backbone.tokens([text + label for text in texts for label in LABELS])
        return sum(one != other for one, other in zip(apart, joined, strict=True))

    @torch.no_grad()
    def cache_error(self, injection: Tensor) -> float:
        """How far the label logits of each kind of query are from the model's own forward pass."""
        backbone, kinds = self.prompts.backbone, np.arange(len(QUERIES))
        cached = self.logits(injection.expand(len(kinds), -1), kinds, self.codes[:1])
        own = [
            uncached_logits(backbone, text, backbone.middle, injection)[self.labels]
            for text in query_texts(self.codes[:1])
        ]
        return float((cached - torch.stack(own)).abs().max())
