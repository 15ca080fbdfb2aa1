"""The built wheel and a git URL, installed and used outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from neuralese.checks.release import contents

pytestmark = pytest.mark.installed
CHECKOUT = Path(__file__).parents[2]


def install(folder, requirement):
    """A new environment that borrows this one's dependencies, but not its editable package."""
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip[3:3] = ["--python", str(folder)]
    subprocess.run([*pip, "--ignore-installed", "--no-build-isolation", requirement], check=True)
    return site / "neuralese"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    (archive,) = CHECKOUT.glob("dist/*.whl")
    folder = tmp_path_factory.mktemp("wheel")
    return folder, install(folder, str(archive))


@pytest.fixture
def run(wheel, tmp_path):
    def call(command, status=0):
        path = f"{wheel[0] / 'bin'}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            command.split(), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return call


def test_the_bundled_ledger_verifies(wheel, run, tmp_path):
    assert str(wheel[1]) in run("python -c print(__import__('neuralese'))").stdout
    assert "No module named 'spec'" in run("python -c __import__('spec')", status=1).stderr
    verified = json.loads(run("neuralese verify --bundled --json").stdout)
    assert [check["status"] for check in verified["checks"]] == ["holds"] * 9
    assert list(tmp_path.iterdir()) == []


def test_a_git_url_installs_the_same_files(wheel, tmp_path):
    assert contents(install(tmp_path, f"git+{CHECKOUT.as_uri()}")) == contents(wheel[1])


@pytest.mark.parametrize(
    ("example", "command", "outcomes"),
    [
        ("gru", "python study.py", ["pass", "pass", "fail"]),
        ("predictions", "sh run.sh", ["pass"] * 2),
    ],
)
def test_example(run, tmp_path, example, command, outcomes):
    shutil.copytree(CHECKOUT / "examples" / example, tmp_path, dirs_exist_ok=True)
    run(command)
    (study,) = json.loads(run("neuralese verify --json").stdout)["studies"]
    assert [gate["outcome"] for gate in study["gates"]] == outcomes
    assert study["name"] in (tmp_path / "report.html").read_text(encoding="utf-8")
