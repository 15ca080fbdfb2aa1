"""What a workspace may read about its problems: prompts that the backbone has run, and no more."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import Indices
from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.prompts import Prompts, encode
from neuralese.impl.studies.g1.lm.task import STATES, Problems
from neuralese.impl.studies.g1.lm.wording import NUMERALS, TALLY, Wording, rule_text, start_text

MOST_STEPS = 16
COUNT_CUE = " 0 1 2 3"
"""Where the backbone is started when it is asked to count. It writes the rest itself."""


@dataclass(frozen=True, eq=False)
class Source:
    """Problem `i` opens with the prompt `schedule[i, 0]`.

    With one column that prompt stays in view. With more, step `t` sees only `schedule[i, t + 1]`,
    and −1 means that the problem has ended.
    """

    prompts: Prompts
    schedule: Tensor
    count: Tensor | None = None
    """The activation at each token of the backbone's own count, which no problem changes."""

    def __len__(self) -> int:
        return len(self.schedule)

    def __getitem__(self, rows: Tensor) -> "Source":
        return replace(self, schedule=self.schedule[rows.to(self.schedule.device)])

    def opening(self) -> Prompts:
        return self.prompts[self.schedule[:, 0]]

    def at(self, step: int) -> Prompts:
        return self.prompts[self.schedule[:, min(step + 1, self.schedule.shape[1] - 1)]]


def whole_problems(backbone: Backbone, problems: Problems, wording: Wording = TALLY) -> Source:
    """One prompt for each problem, with its rule, depth and start."""
    schedule = torch.arange(len(problems), device=backbone.device)[:, None]
    return Source(_encode(backbone, wording.problems(problems)), schedule)


def numbered_problems(backbone: Backbone, problems: Problems) -> Source:
    """The depth as a numeral, beside the backbone's own count to `MOST_STEPS`."""
    return replace(whole_problems(backbone, problems, NUMERALS), count=_own_count(backbone))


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


@torch.no_grad()
def _own_count(backbone: Backbone) -> Tensor:
    """Continue `COUNT_CUE` with the likeliest token each time; give the middle block's input."""
    tokens = torch.tensor(backbone.tokens([COUNT_CUE]), device=backbone.device)
    while True:
        output = backbone.model(tokens, use_cache=False, output_hidden_states=True)
        if tokens.shape[1] > MOST_STEPS:
            activations: Tensor = output.hidden_states[backbone.middle]
            return activations[0].float()
        tokens = torch.cat([tokens, output.logits[:, -1:].argmax(dim=2)], dim=1)


def _encode(backbone: Backbone, texts: list[str]) -> Prompts:
    return encode(backbone, texts, range(backbone.middle, backbone.middle + 1))
