import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from neuralese.cli.main import run
from tests.simulator import Project

os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.register_profile("long", deadline=None, database=None, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project in the current folder."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def recorded(project):
    """A project whose study `demo` is complete, with one gate honestly failed."""
    project.ready()
    project.finish()
    project.claim("refuted")
    return project
