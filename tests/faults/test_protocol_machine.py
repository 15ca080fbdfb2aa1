"""Random walks over freeze, spend, record, git merge and tampering, against a model of sets."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import neuralese
from neuralese.spec.errors import EvidenceError, ProtocolError
from tests.simulator import Project, items

BANKS = {"a": "one.bank", "b": "one.bank", "c": "two.bank"}


class Protocol(RuleBasedStateMachine):
    """Each branch is modelled by its spends, as (study, serial), and by those with a result."""

    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()))
        self.contracts = {name: self.project.draft(name, bank=bank) for name, bank in BANKS.items()}
        self.ledger = self.project.ledger
        for name in BANKS:
            self.project.ready(name, bank=BANKS[name])
        self.project.commit()
        self.project.git("branch", "side")
        self.here, self.there = "main", "side"
        self.spends, self.results = {"main": set(), "side": set()}, {"main": set(), "side": set()}
        self.serial = 0

    def teardown(self):
        shutil.rmtree(self.project.root)

    def void(self):
        spends, results = self.spends[self.here], self.results[self.here]
        uses = Counter(BANKS[study] for study, _ in spends)
        repeated = {study for study, n in Counter(study for study, _ in results).items() if n > 1}
        return {study for study, _ in spends if uses[BANKS[study]] > 1} | repeated

    def attempt(self, allowed, step, *arguments):
        self.serial += 1
        if allowed:
            step(*arguments)
        else:
            with pytest.raises(ProtocolError):
                step(*arguments)
        return allowed

    @rule(study=st.sampled_from(sorted(BANKS)))
    def freeze_with_another_threshold(self, study):
        gates = self.contracts[study].gates
        moved = self.contracts[study].model_copy(update={"gates": (gates[0], gates[2])})
        self.attempt(False, self.ledger.freeze, moved)

    @rule()
    def freeze_a_new_study(self):
        self.attempt(True, self.ledger.freeze, self.project.draft(f"new-{self.serial}"))

    @rule(study=st.sampled_from(sorted(BANKS)))
    def spend(self, study):
        fresh = all(BANKS[other] != BANKS[study] for other, _ in self.spends[self.here])
        if self.attempt(fresh, self.ledger.spend, study):
            self.spends[self.here].add((study, self.serial))

    @rule(study=st.sampled_from(sorted(BANKS)))
    def record(self, study):
        waiting = dict(self.spends[self.here]).keys() - dict(self.results[self.here]).keys()
        rows = [row | {"margin": self.serial + 1} for row in items()]
        if self.attempt(study in waiting - self.void(), self.ledger.record, study, {"items": rows}):
            self.results[self.here].add((study, self.serial))

    @rule()
    def switch(self):
        self.project.commit()
        self.project.git("switch", self.there)
        self.here, self.there = self.there, self.here

    @rule()
    def merge(self):
        self.project.commit()
        self.project.git("merge", self.there)
        self.spends[self.here] |= self.spends[self.there]
        self.results[self.here] |= self.results[self.there]
        if self.ledger.history().unacknowledged:
            assert self.void()
            with pytest.raises(EvidenceError, match="merged"):
                neuralese.replay(self.project.path)
            self.ledger.acknowledge("Merged.")
        neuralese.replay(self.project.path, since=self.there)

    @rule(pick=st.integers(0, 1000), delete=st.booleans())
    def tamper_with_a_file(self, pick, delete):
        self.project.commit()
        files = sorted([*self.project.path.glob("entries/*"), *self.project.path.glob("objects/*")])
        path = files[pick % len(files)]
        path.unlink() if delete else path.write_bytes(path.read_bytes()[:-1])
        self.detect_and_restore(since="HEAD")

    @precondition(lambda self: len(self.results[self.here]) == 1)
    @rule()
    def flip_a_verdict_and_rehash(self):
        self.project.commit()
        self.project.forge(
            "result", verdicts=dict.fromkeys(["control", "accuracy", "margin"], "pass")
        )
        self.detect_and_restore()

    def detect_and_restore(self, **options):
        with pytest.raises(EvidenceError):
            neuralese.replay(self.project.path, **options)
        self.project.git("clean", "-f", "ledger/entries")
        self.project.git("restore", ".")

    @invariant()
    def the_ledger_says_what_happened(self):
        expected = dict.fromkeys(BANKS, "unspent")
        expected |= dict.fromkeys(dict(self.spends[self.here]), "spent_without_result")
        expected |= dict.fromkeys(dict(self.results[self.here]), "complete")
        expected |= dict.fromkeys(self.void(), "void")
        studies = [s for s in neuralese.replay(self.project.path).studies if s.name in BANKS]
        assert {study.name: study.status for study in studies} == expected
        failures = [study for study in studies if study.gates[1].on_values == "fail"]
        assert len(failures) == len(self.results[self.here])


TestProtocol = Protocol.TestCase
TestProtocol.settings = settings(max_examples=settings().max_examples // 10, stateful_step_count=25)
