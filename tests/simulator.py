"""A small valid project for tests to spoil, and the forger's tools to do it with."""

import json
import subprocess

import rfc8785

from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.canonical import digest_of
from neuralese.spec.contract import Contract

CONTRACT = """
study = "{study}"
title = "A test study"
seeds = [1, 2]
source = ["train.py"]
bank = "{bank}"

[tables.control]
stage = "calibration"
rows = 1
columns = {{ accuracy = "fraction" }}

[tables.items]
rows = 8
key = ["seed", "mode", "item"]
columns = {{ seed = "seed", mode = ["full", "shuffled"], item = "count", correct = "boolean", margin = "number" }}

[[gates]]
id = "control"
layer = "assay"
evidence = "compiled_control"
says = "The compiled control is exact"
check = {{ value = {{ min = "accuracy", table = "control" }}, equals = 1 }}

[[gates]]
id = "accuracy"
layer = "scientific"
says = "Every seed is accurate"
check.value = {{ mean = "correct", table = "items", where = {{ mode = "full" }}, by = ["seed"] }}
check.at_least = {threshold}

[[gates]]
id = "margin"
layer = "scientific"
says = "The mean margin is positive"
check = {{ value = {{ mean = "margin", table = "items" }}, above = 0 }}
"""  # noqa: E501

CLAIM = """
[[claims]]
id = "{id}"
statement = "It works."
status = "{status}"
study = "{study}"
rung = "{rung}"
scope = {{ domain = "D", operations = "O", interface = "hard", history = 4, horizon = 0 }}
{more}
"""


def items():
    """Observations on which `accuracy` fails and `margin` passes."""
    return [
        {"seed": s, "mode": m, "item": i, "correct": m == "full" and s + i < 3, "margin": 0.25 * s}
        for s in (1, 2)
        for m in ("full", "shuffled")
        for i in (0, 1)
    ]


def passing():
    return [row | {"correct": True} for row in items()]


class Project:
    def __init__(self, root):
        self.root, self.path = root, root / "ledger"
        (self.path / "contracts").mkdir(parents=True)
        (root / "train.py").write_text("print('training')\n")
        (self.path / "register.toml").write_text("")
        self.ledger = Ledger(self.path)

    def draft(self, study="demo", threshold="0.9", bank=None, edits=()):
        bank = bank or f"{study}.bank"
        (self.root / bank).write_text(f"the bank {bank}")
        path = self.path / "contracts" / f"{study}.toml"
        text = CONTRACT.format(study=study, threshold=threshold, bank=bank)
        for old, new in dict(edits).items():
            assert old in text
            text = text.replace(old, new)
        path.write_text(text)
        return read_toml(path, Contract)

    def ready(self, study="demo", control=1, **terms):
        """Freeze and calibrate."""
        self.ledger.freeze(self.draft(study, **terms))
        return self.ledger.calibrate(study, {"control": [{"accuracy": control}]})

    def finish(self, study="demo", rows=None):
        self.ledger.spend(study, weights={"model": b"weights"})
        return self.record(rows, study)

    def record(self, rows=None, study="demo"):
        return self.ledger.record(study, {"items": rows or items()})

    def claim(self, status, id="works", study="demo", more="", rung="task_relevant_state"):
        with (self.path / "register.toml").open("a") as register:
            register.write(CLAIM.format(id=id, status=status, study=study, more=more, rung=rung))

    def assert_only(self, status, **terms):
        (self.path / "register.toml").write_text("")
        self.claim(status, **terms)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True)

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "Record")

    def entries(self):
        return {path.stem: json.loads(path.read_bytes()) for path in self.path.glob("entries/*")}

    def entry(self, kind):
        """The file and the content of the only entry of that kind."""
        ((name, entry),) = ((n, e) for n, e in self.entries().items() if e["kind"] == kind)
        return self.path / "entries" / f"{name}.json", entry

    def put_object(self, data):
        (self.path / "objects" / digest_of(data)).write_bytes(data)
        return {"digest": digest_of(data), "size": len(data), "stored": True}

    def put_entry(self, entry):
        data = entry if isinstance(entry, bytes) else rfc8785.dumps(entry)
        (self.path / "entries" / f"{digest_of(data)}.json").write_bytes(data)
        return digest_of(data)

    def append(self, entry):
        """Add an entry after the heads, with none of the writer's checks."""
        return self.put_entry(entry | {"parents": list(self.ledger.history().ancestry.heads)})

    def forge(self, kind, **changes):
        """Change one entry and recompute the hash of it and of every entry after it."""
        path, entry = self.entry(kind)
        self._replace(path, rfc8785.dumps(entry | changes))

    def _replace(self, path, data):
        path.unlink()
        old, new = path.stem.encode(), self.put_entry(data).encode()
        while stale := [p for p in self.path.glob("entries/*") if old in p.read_bytes()]:
            if old == new:
                return
            self._replace(stale[0], stale[0].read_bytes().replace(old, new))
