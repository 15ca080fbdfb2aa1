"""The project's tasks. They share one environment, so that torch is installed once."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "none"

PROJECT = nox.project.load_toml("pyproject.toml")
ENVIRONMENT = Path(".nox/env").resolve()
PYTHON = str(ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python")


def python(session, *arguments, **options):
    """Run the shared environment's Python, after bringing the environment up to date."""
    stamp = ENVIRONMENT / "installed"
    wanted = Path("pyproject.toml").read_bytes() + Path("constraints.txt").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        session.run(sys.executable, "-m", "venv", str(ENVIRONMENT))
        install(session, "-e", ".[cluster,lm]", *nox.project.dependency_groups(PROJECT, "dev"))
        stamp.write_bytes(wanted)
    if arguments:
        session.run(PYTHON, *map(str, arguments), **options)


def install(session, *requirements):
    session.run(PYTHON, "-m", "pip", "install", "-c", "constraints.txt", *requirements, silent=True)


@nox.session
def verify(session):
    """Types, claims N1–N9, replay and the register. Arguments go to `neuralese verify`."""
    python(session)
    with subprocess.Popen([PYTHON, "-m", "mypy"], stdout=subprocess.PIPE, text=True) as types:
        try:
            python(session, "-m", "neuralese", "verify", *session.posargs)
        finally:
            print(f"Types: {types.communicate()[0]}", end="")
    if types.returncode:
        session.error("mypy found errors")


@nox.session
def tests(session):
    """The default tests. Arguments go to pytest."""
    python(session, "-m", "pytest", "-q", "-n", "auto", *session.posargs)


@nox.session
def lint(session):
    """ruff on all code, and the import layers."""
    python(session, "-m", "ruff", "check", ".")
    python(session, "-m", "ruff", "format", "--check", ".")
    session.run(str(Path(PYTHON).with_name("lint-imports")))


@nox.session(default=False)
def docs(session):
    """Build the manual into site/. A broken link or a page outside the navigation fails."""
    python(session, "-m", "mkdocs", "build", "--strict", *session.posargs)


@nox.session(default=False)
def proofs(session):
    """Check the Coq proofs of N1–N9, and print their statements and assumptions."""
    python(session, "-m", "neuralese.checks.claims.coq", "proofs")


@nox.session(default=False, venv_backend="venv")
def floors(session):
    """The default tests, with every dependency at its floor. Arguments go to pytest."""
    extras = PROJECT["project"]["optional-dependencies"].values()
    wanted = [*PROJECT["project"]["dependencies"], *(r for extra in extras for r in extra)]
    pins = [r.replace(">=", "==") for r in wanted if not r.startswith("neuralese")]
    session.install("-e", ".", *pins, "pytest", "pytest-xdist")
    session.run("pytest", "-q", "-n", "auto", *session.posargs)


@nox.session(default=False)
def release(session):
    """Build the sdist and the wheel, check their contents, and use them outside the checkout."""
    shutil.rmtree("dist", ignore_errors=True)
    python(session, "-m", "build", "--no-isolation", silent=True)
    python(session, "-m", "neuralese.checks.distributions", *sorted(Path("dist").iterdir()))
    python(session, "-m", "pytest", "-q", "-n", "auto", "-m", "installed", "tests/installed")
    python(session, "-m", "neuralese", "release", "build", "dist")


@nox.session(default=False)
def lm(session):
    """A few real training steps on distilgpt2, which is downloaded."""
    python(session, "-m", "pytest", "-q", "-m", "download and not slow", *session.posargs)


@nox.session(default=False)
def faults(session):
    """The long campaigns: kills, concurrent writers, fuzzing and long property tests."""
    selection = ["-m", "slow or hypothesis", *session.posargs]
    python(
        session, "-m", "pytest", "-q", "-n", "auto", *selection, env={"HYPOTHESIS_PROFILE": "long"}
    )


@nox.session(default=False)
def mutants(session):
    """Plant faults in the mathematics, the gate evaluator and the checker; count those caught."""
    python(session, "-m", "tests.faults.mutants", *session.posargs)


@nox.session(default=False)
def benchmarks(session):
    """Run the scripts in benchmarks/ that are named, such as `-- audit ledger`."""
    python(session)
    install(session, *nox.project.dependency_groups(PROJECT, "benchmarks"))
    for name in session.posargs or session.error("name a script in benchmarks/"):
        python(session, f"benchmarks/{name}.py")
