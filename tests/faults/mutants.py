"""Plant faults in the source, and count those that the tests or the claim checks catch.

    python -m tests.faults.mutants [CAMPAIGN...] [--sample N] [--seed S]

The work is done in a temporary copy. Tests are collected once; each fault is then planted in the
memory of a forked child, which runs the tests that reach its line, quickest first, until one fails.
Every survivor counts as missed, whether or not it changes behaviour. Needs `fork`, so not Windows.
"""

import argparse
import ast
import gc
import importlib
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from random import Random
from types import CodeType, FunctionType
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings

from neuralese.impl.progress import progress
from tests.faults.mutations import mutations


class Plan(NamedTuple):
    folders: list[str]
    tests: list[str]
    """Arguments to pytest."""
    target: float
    rehearsed: bool = True
    """Whether the tests run once before any fork, so that no child imports or prepares anything.
    Polars cannot be forked once it has run."""


MATHEMATICS = ["impl/linear", "impl/semantics"]
PLANS = {
    "claims": Plan(MATHEMATICS, ["tests/checks/claims/test_parts.py", "-m", "slow"], 0.9),
    "mathematics": Plan(MATHEMATICS, ["tests/impl/linear", "tests/impl/semantics"], 0.95),
    "gates": Plan(
        ["impl/evidence/gates"],
        ["tests/impl/evidence/test_gates.py", "tests/impl/evidence/gates"],
        0.95,
        rehearsed=False,
    ),
    "checker": Plan(["impl/certificates"], ["tests/impl/certificates"], 0.8),
}
SPARE_SECONDS = 2
"""Processor time beyond three times a test's own, after which a fault counts as a hang."""
MOST_BYTES = 4 * 2**30
FORK = multiprocessing.get_context("fork")


class Campaign:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, plan, sample, seed, report):
        self.plan, self.sample, self.seed, self.report = plan, sample, seed, report
        self.possible, self.planted, self.caught = Counter(), Counter(), Counter()
        self.failures = 0

    def pytest_sessionstart(self):
        settings.register_profile("unshrunk", settings(), phases=[Phase.explicit, Phase.generate])
        settings.load_profile("unshrunk")

    def pytest_runtest_logreport(self, report):
        self.failures += report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        if session.testsfailed:
            pytest.exit("the tests could not be collected")
        faults = [
            (folder, module, mutation)
            for folder in self.plan.folders
            for module in _modules(folder)
            for mutation in mutations(Path(module.__file__).read_text(encoding="utf-8"))
        ]
        self.possible.update(folder for folder, _, _ in faults)
        faults = Random(self.seed).sample(faults, min(self.sample or len(faults), len(faults)))
        files = {module.__file__ for _, module, _ in faults}
        functions = [f for f in gc.get_objects() if type(f) is FunctionType]
        functions = [f for f in functions if f.__code__.co_filename in files]
        reached, seconds = self._baseline(session.items, files)
        _empty_caches({module for _, module, _ in faults})
        gc.freeze()

        def is_caught(plant, tests):
            order = sorted(tests, key=seconds.__getitem__)
            timed = [(session.items[test], SPARE_SECONDS + 3 * seconds[test]) for test in order]
            child = FORK.Process(target=self._try, args=(plant, timed))
            child.start()
            child.join()
            return child.exitcode != 0

        quickest = sorted(range(len(seconds)), key=seconds.__getitem__)[: len(seconds) // 2 + 1]
        if self.failures or is_caught(lambda: None, quickest):
            pytest.exit("the tests fail without any fault")
        with progress("planting", len(faults), "faults") as advance:
            for folder, module, mutation in faults:
                # A constant is on no traced line, so every test that enters its file runs.
                tests = reached[module.__file__, mutation.line] or reached[module.__file__, None]
                plant = partial(_plant, module, mutation.statement, functions)
                self._count(folder, module, mutation, caught=is_caught(plant, tests))
                advance(1)
        return True

    def _count(self, folder, module, mutation, *, caught):
        self.planted[folder] += 1
        self.caught[folder] += caught
        if not caught:
            place = f"{folder}/{Path(module.__file__).name}:{mutation.line}"
            change = f"{mutation.before[:90]}  ->  {mutation.after[:90]}"
            print(f"{self.planted.total()}. {place}: {change}", file=self.report, flush=True)

    def _baseline(self, items, files):
        """Which tests reach each line, and how long each takes."""
        if self.plan.rehearsed:
            return self._trace(items, files)
        receiver, sender = FORK.Pipe(duplex=False)
        child = FORK.Process(target=lambda: sender.send((self._trace(items, files), self.failures)))
        child.start()
        sender.close()
        traced, self.failures = receiver.recv()
        child.join()
        return traced

    def _trace(self, items, files):
        reached, seconds = defaultdict(set), []

        def tracer(frame, event, argument):
            file = frame.f_code.co_filename
            if file not in files:
                return None
            for line in (frame.f_lineno, None):
                reached[file, line].add(len(seconds))
            return tracer

        for item in items:
            started = time.process_time()
            sys.settrace(tracer)
            _run(item)
            sys.settrace(None)
            seconds.append(time.process_time() - started)
        return reached, seconds

    def _try(self, plant, timed):
        try:
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
            plant()
        except Exception as error:  # A fault that could not be planted was not caught.
            print(f"not planted: {error!r}", file=sys.stderr)
            os._exit(0)
        for item, limit in timed:
            signal.setitimer(signal.ITIMER_PROF, limit)
            _run(item)
            if self.failures:
                break
        os._exit(min(self.failures, 1))


def _run(item):
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)  # The tests' dots mean nothing.
    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)


def _empty_caches(modules):
    """A cached value would hide a fault in the function that made it."""
    for module in modules:
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


def _modules(folder):
    package = "neuralese." + folder.replace("/", ".")
    names = sorted(path.stem for path in Path(folder).glob("[!_]*.py"))
    return [importlib.import_module(f"{package}.{name}") for name in names]


def _plant(module, statement, functions):
    """Swap a function's code in place, so that every name bound to it sees the fault."""
    code = compile(ast.Module([statement], []), module.__file__, "exec")
    if not isinstance(statement, ast.FunctionDef):
        exec(code, vars(module))
        return
    (body,) = (c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == statement.name)
    (function,) = (f for f in functions if _place(f.__code__) == _place(body))
    function.__code__ = body


def _place(code):
    return code.co_filename, code.co_name, code.co_firstlineno


def campaign(name, sample, seed):
    plan = PLANS[name]
    options = ["-qq", "--capture=sys", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"]
    with os.fdopen(os.dup(1), "w") as report:
        plugin = Campaign(plan, sample, seed, report)
        if status := pytest.main([*plan.tests, *options], plugins=[plugin]):
            return status
        lines = ["", "| Campaign | Folder | Faults | Planted | Caught | Share |"]
        for folder, planted in sorted(plugin.planted.items()):
            caught, possible = plugin.caught[folder], plugin.possible[folder]
            cells = name, folder, possible, planted, caught, f"{caught / planted:.1%}"
            lines.append(f"| {' | '.join(map(str, cells))} |")
        print(*lines, "", sep="\n", file=report)
    return int(plugin.caught.total() < plan.target * plugin.planted.total())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaigns", nargs="*", help=f"any of {', '.join(PLANS)}; by default all")
    parser.add_argument("--sample", type=int, help="plant this many in each, drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.campaigns) - set(PLANS):
        parser.error(f"unknown campaign {unknown.pop()}; choose from {', '.join(PLANS)}")
    root = Path(__file__).resolve().parents[2]
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("spec", "impl", "checks", "src", "tests"):
            shutil.copytree(root / name, Path(scratch, name), symlinks=True)
        shutil.copy(root / "pyproject.toml", scratch)
        threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        environment = os.environ | threads | {"PYTHONPATH": str(Path(scratch, "src"))}
        statuses = []
        for name in given.campaigns or PLANS:
            call = f"campaign({name!r}, {given.sample}, {given.seed})"
            script = f"from tests.faults.mutants import campaign; raise SystemExit({call})"
            command = [sys.executable, "-c", script]
            statuses.append(subprocess.call(command, cwd=scratch, env=environment))
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
