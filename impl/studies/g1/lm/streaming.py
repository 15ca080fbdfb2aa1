"""A streaming workspace and its backbone, as an ordinary model to audit."""

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.machine import Machine
from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.queries import Queries
from neuralese.impl.studies.g1.lm.sources import starts_and_rules
from neuralese.impl.studies.g1.lm.task import PERMUTATIONS, STATES
from neuralese.impl.studies.g1.lm.workspaces import BATCH, StreamingWorkspace
from neuralese.spec.errors import InputError


class StreamingModel:
    """A letter is the prompt of its rule, and the readout is the direct query."""

    def __init__(self, backbone: Backbone, workspace: StreamingWorkspace, task: Machine) -> None:
        rules = {tuple(table): rule for rule, table in enumerate(PERMUTATIONS)}
        tables = [tuple(table) for table in task.transitions]
        if set(tables) - rules.keys() or not np.array_equal(task.observations, range(STATES)):
            raise InputError(
                f"a streaming workspace needs a task of {STATES} states, each its own class, "
                "whose letters are permutations"
            )
        self.workspace = workspace
        self.starts = torch.tensor(task.starts)
        self.prompts = starts_and_rules(backbone, np.array([rules[table] for table in tables]))
        self.queries = Queries.of(backbone, np.zeros(1, dtype=np.int64), workspace.wording)

    def initial(self) -> Tensor:
        return self.workspace.begin(self.prompts[self.starts].run())

    def step(self, state: Tensor, actions: Tensor) -> Tensor:
        batches = zip(torch.split(state, BATCH), torch.split(actions, BATCH), strict=True)
        moved = [self.workspace.look_up(rows, self.prompts[STATES + at])[0] for rows, at in batches]
        return torch.cat(moved)

    def readout(self, state: Tensor) -> Tensor:
        """The logits of the six number words."""
        logits = []
        for rows in torch.split(state, BATCH):
            direct = np.zeros(len(rows), dtype=np.int64)
            logits.append(self.queries.logits(self.workspace.injection(rows), direct, direct))
        return torch.cat(logits)[:, :STATES]
