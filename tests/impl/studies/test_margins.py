import numpy as np
import pytest
import torch

from neuralese.impl.studies.packet_closure import continuation_margins


@pytest.mark.parametrize("scale", [1, 40])
def test_the_papers_margin_is_the_distance_to_the_nearest_wall(scale):
    """The rival with the nearest wall is not the one with the highest logit."""
    decoder = scale * torch.tensor([[1.0, 0], [0.5, 0], [-1, 1.5]])
    states, targets = torch.tensor([[[1.0, 0.5], [-1, 0]]]), np.array([[0, 0]])
    found = continuation_margins(states, decoder, targets, "contrast")
    assert found.tolist() == [pytest.approx([0.5, -1])]
    found = continuation_margins(states, decoder, targets, "logits")
    assert found.tolist() == [pytest.approx([0.5 * scale, -2 * scale])]
