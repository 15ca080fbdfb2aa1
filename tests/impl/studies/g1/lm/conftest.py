"""Tiny untrained models in folders, so that nothing is downloaded."""

import pytest

from neuralese.impl.studies.g1.lm.backbone import load_backbone
from tests.impl.studies.g1.lm.tiny import save_tiny


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture(scope="session")
def backbone(folder):
    return load_backbone(folder)
