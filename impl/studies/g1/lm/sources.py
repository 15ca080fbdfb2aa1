"""What a workspace may read about its problems: prompts that the backbone has run, and no more."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.prompts import Prompts, encode
from neuralese.impl.studies.g1.lm.task import STATES, Problems, rule_text, source_texts, start_text


@dataclass(frozen=True, eq=False)
class Source:
    """Problem `i` opens with the prompt `schedule[i, 0]`.

    With one column that prompt stays in view. With more, step `t` sees only `schedule[i, t + 1]`,
    and −1 means that the problem has ended.
    """

    prompts: Prompts
    schedule: Tensor

    def __len__(self) -> int:
        return len(self.schedule)

    def __getitem__(self, rows: Tensor) -> "Source":
        return replace(self, schedule=self.schedule[rows.to(self.schedule.device)])

    def opening(self) -> Prompts:
        return self.prompts[self.schedule[:, 0]]

    def at(self, step: int) -> Prompts:
        return self.prompts[self.schedule[:, min(step + 1, self.schedule.shape[1] - 1)]]


def whole_problems(backbone: Backbone, problems: Problems) -> Source:
    """One prompt for each problem, with its rule, depth and start."""
    schedule = torch.arange(len(problems), device=backbone.device)[:, None]
    return Source(_encode(backbone, source_texts(problems)), schedule)


def streamed_problems(backbone: Backbone, problems: Problems) -> Source:
    """A prompt for the start, and then one for each rule."""
    rules, places = np.unique(problems.word, return_inverse=True)
    steps = np.where(problems.word == 0, -1, STATES + places)
    schedule = torch.tensor(np.column_stack([problems.start, steps]), device=backbone.device)
    return Source(starts_and_rules(backbone, rules), schedule)


def starts_and_rules(backbone: Backbone, rules: Indices) -> Prompts:
    """The six starts, followed by these rules."""
    starts = [start_text(start) for start in range(STATES)]
    return _encode(backbone, starts + [f"{rule_text(rule)}." for rule in rules])


def entry_tokens(backbone: Backbone, rules: Indices) -> Indices:
    """Which token of a prompt holds the image of each state, as `[rules, states]`."""
    heads = [rule_text(rule, state + 1) for rule in rules for state in range(STATES)]
    return np.array([len(tokens) - 1 for tokens in backbone.tokens(heads)]).reshape(-1, STATES)


def _encode(backbone: Backbone, texts: list[str]) -> Prompts:
    return encode(backbone, texts, range(backbone.middle, backbone.middle + 1))
