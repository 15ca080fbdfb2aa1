from dataclasses import replace

import numpy as np
import pytest
import torch

import neuralese
from neuralese.impl.machines.load import load_task
from neuralese.impl.studies.g1.lm.queries import Queries
from neuralese.impl.studies.g1.lm.streaming import StreamingModel
from neuralese.impl.studies.g1.lm.task import PERMUTATIONS, TEST_POOL, TRAINED_DEPTHS, Problems
from neuralese.impl.studies.g1.lm.trained import TrainedWorkspace
from neuralese.impl.studies.g1.lm.training import train
from neuralese.impl.studies.g1.lm.workspaces import new_workspace
from neuralese.impl.studies.g1.streaming import TASKS
from neuralese.spec.errors import EvidenceError, InputError
from tests.impl.studies.g1.lm.tiny import save_tiny, small_plan

KINDS = ["paper", "counting", "numeral", "streaming"]


def untrained(backbone, kind):
    workspace = new_workspace(kind, backbone.width)
    problems = workspace.draw(30, TRAINED_DEPTHS, TEST_POOL, np.random.default_rng(0))
    return workspace, workspace.present(backbone, problems)


@pytest.mark.parametrize("kind", KINDS)
def test_a_problem_does_not_depend_on_its_batch(backbone, kind):
    workspace, source = untrained(backbone, kind)
    alone = [workspace.final_states(source[torch.tensor([row])]) for row in (0, 29)]
    assert torch.allclose(torch.cat(alone), workspace.final_states(source)[[0, 29]], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_without_feedback_nothing_written_matters(backbone, kind):
    workspace, source = untrained(backbone, kind)
    before = [workspace.final_states(source, feedback=on) for on in (True, False)]
    getattr(workspace, "address", workspace.writer).weight.data *= 100
    assert not torch.allclose(workspace.final_states(source), before[0], atol=1e-3)
    assert torch.equal(workspace.final_states(source, feedback=False), before[1])


def test_the_count_ignores_padding_and_is_capped(backbone):
    workspace, source = untrained(backbone, "counting")
    workspace.tally.bias.data.fill_(50)
    assert torch.equal(workspace.count(source), source.prompts.lengths.float())
    assert workspace.trace(source).states.shape[1] == 17


def test_no_numeral_above_five_reaches_the_training_loss(backbone):
    workspace, source = untrained(backbone, "numeral")
    source.count.requires_grad_()
    loss = sum(workspace.depth_losses(source, torch.full((30,), 3)))
    (gradient,) = torch.autograd.grad(loss, source.count)
    assert gradient.any(dim=1).tolist() == [True] * 6 + [False] * 11


def test_the_steps_are_the_place_of_the_numeral_in_the_backbones_count(backbone):
    workspace, source = untrained(backbone, "numeral")
    numeral = workspace._pointed(source)[0, 1].detach()
    for place in (2, 9):
        count = source.count.index_copy(0, torch.tensor([place]), numeral[None])
        assert workspace.steps(replace(source, count=count))[0] == place


@pytest.mark.parametrize("kind", KINDS)
def test_training_is_repeatable_and_leaves_the_backbone_alone(folder, backbone, kind):
    plan = small_plan(folder, kind, guided=kind != "paper")
    stored = train(plan, 1).to_bytes()
    assert stored == train(plan, 1).to_bytes() != train(plan, 2).to_bytes()
    checkpoint = TrainedWorkspace.from_bytes(stored)
    assert checkpoint.log.digest_before == checkpoint.log.digest_after == backbone.digest()
    assert checkpoint.log.gradient > 0
    assert checkpoint.log.change > 0
    assert checkpoint.weights.keys() == new_workspace(kind, 32).state_dict().keys()


def test_a_backbone_that_drifts_in_training_shows_in_the_log(folder, monkeypatch):
    logits = Queries.logits

    def drifting(queries, *arguments):
        queries.prompts.backbone.norm.bias.data += 0.01
        return logits(queries, *arguments)

    monkeypatch.setattr(Queries, "logits", drifting)
    log = train(small_plan(folder), 1).log
    assert log.digest_before != log.digest_after


def test_a_checkpoint_refuses_another_backbone_and_damage(folder, backbone, tmp_path):
    checkpoint = train(small_plan(folder), 1)
    with pytest.raises(InputError, match="was trained on"):
        checkpoint.backbone(name=save_tiny(tmp_path, seed=1))
    with pytest.raises(EvidenceError, match="incomplete"):
        replace(checkpoint, weights={}).workspace(backbone)
    with pytest.raises(EvidenceError, match="not a workspace checkpoint"):
        TrainedWorkspace.from_bytes(checkpoint.to_bytes()[:-1])


def test_the_audit_of_a_streaming_workspace_agrees_with_its_own_answers(backbone):
    task, workspace = TASKS["swap-and-cycle"], new_workspace("streaming", backbone.width)
    workspace.writer.weight.data *= 1000
    model = StreamingModel(backbone, workspace, task)
    rules = [0, *(PERMUTATIONS.tolist().index(table) for table in task.transitions.tolist())]
    words = np.array([[0, 0], [1, 0], [2, 0], [1, 1], [1, 2], [2, 1], [2, 2]]).repeat(6, axis=0)
    problems = Problems(np.array(rules)[words], np.tile(np.arange(6), 7), np.zeros(42, int))
    states = workspace.final_states(workspace.present(backbone, problems))
    wrong = model.readout(states).argmax(dim=1).numpy() != problems.final
    result = neuralese.audit(model, task=task, history=0, horizon=2)
    assert (result.decisions, result.errors) == (42, wrong.sum())
    assert 0 < wrong.sum() < 42


def test_a_streaming_workspace_refuses_other_tasks(backbone):
    with pytest.raises(InputError, match="6 states"):
        StreamingModel(backbone, new_workspace("streaming", backbone.width), load_task("d4"))
