"""Random walks over the protocol, git, ordinary slips and tampering, against a model of sets."""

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
from tests.simulator import Project, items, passing

BANKS = {"a": "x\ny\n", "b": "y\r\nx", "c": "x\nz\n"}
"""Those of a and b are one bank, in another order and with other line endings."""

studies = st.sampled_from(sorted(BANKS))


def bank(study):
    return frozenset(BANKS[study].split())


class Protocol(RuleBasedStateMachine):
    """Each branch is modelled by its spends, as (study, serial), and by its results."""

    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()))
        self.contracts = {name: self.project.draft(name) for name in BANKS}
        self.ledger = self.project.ledger
        for name, contract in self.contracts.items():
            (self.project.root / f"{name}.bank").write_bytes(BANKS[name].encode())
            self.ledger.freeze(contract)
            self.ledger.calibrate(name, {"control": [{"accuracy": 1}]})
        self.project.commit()
        self.project.git("branch", "side")
        self.here, self.there = "main", "side"
        self.spends, self.results = {"main": set(), "side": set()}, {"main": set(), "side": set()}
        self.failing, self.changed = set(), set()
        self.serial = 0

    def teardown(self):
        shutil.rmtree(self.project.root)

    def void(self):
        spends, results = self.spends[self.here], self.results[self.here]
        uses = Counter(bank(study) for study, _ in spends)
        repeated = {study for study, n in Counter(study for study, _ in results).items() if n > 1}
        return {study for study, _ in spends if uses[bank(study)] > 1} | repeated

    def fresh(self, study):
        return all(bank(other) != bank(study) for other, _ in self.spends[self.here])

    def attempt(self, allowed, step, *arguments, **options):
        self.serial += 1
        if allowed:
            step(*arguments, **options)
        else:
            with pytest.raises(ProtocolError):
                step(*arguments, **options)
        return allowed

    @rule(study=studies)
    def freeze_with_another_threshold(self, study):
        gates = self.contracts[study].gates
        moved = self.contracts[study].model_copy(update={"gates": (gates[0], gates[2])})
        self.attempt(False, self.ledger.freeze, moved)

    @rule(study=studies, same_bank=st.booleans())
    def retry_under_a_new_name(self, study, same_bank):
        name = f"retry-{self.serial}"
        contract = self.project.draft(name, edits={"seeds =": f'follows = "{study}"\nseeds ='})
        if same_bank:
            (self.project.root / contract.bank).write_text("\n".join(sorted(bank(study))[::-1]))
        if self.attempt(not same_bank or self.fresh(study), self.ledger.freeze, contract):
            assert name in self.ledger.study(study).outcome.followed_by

    @rule(study=studies)
    def spend(self, study):
        if self.attempt(self.fresh(study), self.ledger.spend, study):
            self.spends[self.here].add((study, self.serial))

    @rule(ours=studies, theirs=studies, fails=st.booleans(), data=st.data())
    def run_on_both_branches_and_merge(self, ours, theirs, fails, data):
        """Single steps seldom get as far as a clash between two results."""
        self.spend(theirs)
        self.record(data, fails, edit=False, stated=False)
        self.switch()
        self.spend(ours)
        self.record(data, not fails, edit=False, stated=False)
        self.merge()

    @precondition(lambda self: self.spends[self.here])
    @rule(data=st.data(), fails=st.booleans(), edit=st.booleans(), stated=st.booleans())
    def record(self, data, fails, edit, stated):
        """Perhaps after an edit of the code or of the bank, which is perhaps stated."""
        study = data.draw(st.sampled_from(sorted(dict(self.spends[self.here]))))
        path = self.project.root / data.draw(st.sampled_from(["train.py", f"{study}.bank"]))
        frozen = path.read_bytes()
        path.write_bytes(frozen + b"edited" * edit)
        waiting = study not in dict(self.results[self.here]).keys() | self.void()
        rows = [row | {"margin": self.serial + 1} for row in (items() if fails else passing())]
        allowed, changed = waiting and (stated or not edit), "Mended." if stated else None
        if self.attempt(allowed, self.ledger.record, study, {"items": rows}, changed=changed):
            self.results[self.here].add((study, self.serial))
            self.failing.update([(study, self.serial)] * fails)
            self.changed.update([(study, self.serial)] * stated)
        path.write_bytes(frozen)

    @rule(renamed=st.booleans(), later=st.integers(0, 2))
    def revert_the_last_entry(self, renamed, later):
        self.project.commit()
        start = self.project.git("rev-parse", "HEAD").stdout.strip()
        head = self.ledger.history().ancestry.heads[0]
        (self.project.path / "entries" / f"{head}.json").unlink()
        folder = self.project.root / ("renamed" if renamed else "ledger")
        self.project.path.rename(folder)
        for _ in range(later):
            self.project.commit()
        with pytest.raises(EvidenceError, match=f"are gone, among them {head}"):
            neuralese.verify(folder)
        folder.rename(self.project.path)
        self.project.git("reset", "--hard", start)

    @rule()
    def compare_with_the_other_branch(self):
        neuralese.replay(self.project.path, since=self.there)

    @precondition(lambda self: self.spends[self.here])
    @rule(data=st.data(), slip=st.sampled_from([None, "left out", "uncited", "pass", "all"]))
    def write_the_register(self, data, slip):
        """An honest register agrees, and none does that slips on one study."""
        spent = sorted(dict(self.spends[self.here]))
        target, results = data.draw(st.sampled_from(spent)), self.results[self.here]
        register, slipped = self.project.path / "register.toml", False
        for study in spent:
            failed = study in dict(results & self.failing)
            complete = study in dict(results).keys() - self.void()
            status = "refuted" if failed else "supported" if complete else "not_evaluated"
            more = 'gates = ["accuracy"]'
            if study == target and slip:
                slipped = {"uncited": failed, "pass": status != "supported"}.get(slip, True)
                if slip == "left out":
                    continue
                if slip == "uncited":
                    status = "supported" if complete else "not_evaluated"
                    more = 'gates = ["margin"]'
                status = "supported" if slip == "pass" else status
            if study in dict(results & self.changed):
                more += '\ntiming = "post_hoc"'
            self.project.claim(status, id=study, study=study, more=more)
        if slip == "all":
            register.write_text(register.read_text().replace("history = 4", 'history = "all"'))
        assert bool(neuralese.verify(self.project.path).disagreements) == slipped
        register.write_text("")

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
        verdicts = self.project.entry("result")[1]["verdicts"]
        flipped = "pass" if verdicts["accuracy"] == "fail" else "fail"
        self.project.forge("result", verdicts=verdicts | {"accuracy": flipped})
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
        runs = [s for s in neuralese.replay(self.project.path).studies if s.name in BANKS]
        assert {run.name: run.status for run in runs} == expected
        results = self.results[self.here]
        assert sum(run.failed == ("accuracy",) for run in runs) == len(results & self.failing)
        assert sum(run.timing == "post_hoc" for run in runs) == len(results & self.changed)


TestProtocol = Protocol.TestCase
TestProtocol.settings = settings(max_examples=settings().max_examples // 10, stateful_step_count=20)
