"""From a ledger's bytes to its runs, under the ordering rules. Nothing here touches a disk.

1. An entry's name is the digest of its bytes, which are canonical, and its parents exist.
2. What an entry refers to is an ancestor of the right kind: freeze → calibration → spend →
   result → amendment.
3. A spend has the frozen source and bank, and follows a calibration of the same weights if the
   contract has one. A resumed spend repeats its receipt's digests, and precedes the result.
4. A name is not frozen again once its study has been calibrated or spent. A freeze that was
   frozen over is abandoned, and is never spent. So is one whose name another branch started.
5. A freeze is calibrated once and gets one result, and a bank is spent once, in any order of its
   lines. On one line of history a second time is forgery. On two merged branches it is a clash:
   the runs are void, and an acknowledgement must follow.

Gates are not evaluated here; see `judging`.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from neuralese.impl.evidence.store.ancestry import Ancestry
from neuralese.impl.evidence.store.canonical import decode, digest_of
from neuralese.spec.contract import Contract
from neuralese.spec.entries import (
    AcknowledgementEntry,
    AmendmentEntry,
    Blob,
    CalibrationEntry,
    Entry,
    FreezeEntry,
    ReportEntry,
    ResultEntry,
    SpendEntry,
)
from neuralese.spec.errors import EvidenceError, InputError, first_problem

_REMEMBERED = 2**14
"""How many parsed files to keep, since a writer reads the history before and after its step."""

Fetch = Callable[[Blob], bytes]
"""Returns a stored blob's bytes, having checked its digest."""


@dataclass
class Lifecycle:
    """A freeze or a report, and all that followed from it. Entries are keyed by digest."""

    id: str
    entry: FreezeEntry | ReportEntry
    contract: Contract
    calibrations: dict[str, CalibrationEntry] = field(default_factory=dict)
    receipts: dict[str, SpendEntry] = field(default_factory=dict)
    resumptions: dict[str, SpendEntry] = field(default_factory=dict)
    results: dict[str, ResultEntry] = field(default_factory=dict)
    amendments: dict[str, AmendmentEntry] = field(default_factory=dict)
    superseded_by: list[str] = field(default_factory=list)
    followed_by: list[str] = field(default_factory=list)
    """The studies whose contracts name this one as their earlier attempt."""
    void: bool = False

    @property
    def freeze(self) -> FreezeEntry:
        """The entry of a measured run."""
        assert isinstance(self.entry, FreezeEntry)
        return self.entry

    @property
    def started(self) -> bool:
        """Whether anything has been seen, after which the contract can no longer change."""
        return bool(self.calibrations or self.receipts or self.contract.reported)


@dataclass(frozen=True)
class Clash:
    what: str
    entries: tuple[str, ...]


@cache
def _schemas() -> tuple[TypeAdapter[Entry], TypeAdapter[Contract]]:
    return TypeAdapter(Entry), TypeAdapter(Contract)


def new_entry(fields: Mapping[str, Any]) -> Entry:
    try:
        return _schemas()[0].validate_python(fields)
    except ValidationError as error:
        raise InputError(first_problem(error)) from error


@lru_cache(maxsize=_REMEMBERED)
def parse_entry(name: str, data: bytes) -> Entry:
    if digest_of(data) != name:
        cause = "its bytes were changed"
        if digest_of(data.rstrip(b"\r\n")) == name:
            cause = "a line ending was added; put `ledger/** -text` in .gitattributes"
        raise EvidenceError(f"entry {name} does not match its digest: {cause}")
    return decode(data, _schemas()[0], f"entry {name}")


@lru_cache(maxsize=_REMEMBERED)
def _parse_contract(what: str, data: bytes) -> Contract:
    return decode(data, _schemas()[1], what)


class History:
    """Entries that obey the ordering rules, sorted into runs."""

    def __init__(self, files: Mapping[str, bytes], fetch: Fetch) -> None:
        self.fetch = fetch
        self.entries = {name: parse_entry(name, data) for name, data in files.items()}
        self.ancestry = Ancestry({name: entry.parents for name, entry in self.entries.items()})
        self.runs: dict[str, Lifecycle] = {}
        self._named: dict[tuple[str, str], list[Lifecycle]] = defaultdict(list)
        self._run_of: dict[str, Lifecycle] = {}
        self._once: dict[str, list[str]] = defaultdict(list)
        self._substituted: dict[str, Lifecycle] = {}
        self._acknowledged: list[set[str]] = []
        for name in self.ancestry.order:
            self._admit(name)
        twice = {tuple(sorted(by)): what for what, by in self._once.items() if len(by) > 1}
        clashes = [Clash(what, by) for by, what in twice.items()]
        for clash in clashes:
            for name in clash.entries:
                self._run_of[name].void = True
        for namesakes in self._named.values():
            namesakes.sort(key=lambda run: run.started)
            for run in namesakes:
                if namesakes[-1].started and not run.started:
                    run.superseded_by.append(namesakes[-1].id)
        for run in self.runs.values():
            if (name := run.contract.follows or "") and not run.superseded_by:
                for earlier in self.attempts(name):
                    earlier.followed_by.append(run.contract.study)
        self.unacknowledged = [
            clash
            for clash in clashes
            if not any(known.issuperset(clash.entries) for known in self._acknowledged)
        ]

    def named(self, study: str, provenance: str = "measured") -> list[Lifecycle]:
        """Every run of that name, earliest first, except that those which started come last."""
        return self._named.get((study, provenance), [])

    def attempts(self, study: str) -> list[Lifecycle]:
        """The runs that `follows` means by a name: the measured ones, or else the reported."""
        return self.named(study) or self.named(study, "reported")

    def spender_of(self, bank: str) -> Lifecycle | None:
        """`bank` is the digest of a bank, or of its lines."""
        spends = self._once.get(_bank_use(bank))
        return self._run_of[spends[0]] if spends else self._substituted.get(bank)

    def _admit(self, name: str) -> None:
        match entry := self.entries[name]:
            case FreezeEntry() | ReportEntry():
                self._admit_contract(name, entry)
            case CalibrationEntry():
                run = self._open_run(name, entry.freeze)
                self._use_once(name, f"freeze {run.id[:12]} was calibrated twice")
                run.calibrations[name] = entry
            case SpendEntry():
                self._admit_spend(name, entry)
            case ResultEntry():
                run = self._follow(name, entry.spend, SpendEntry, "spend")
                if entry.spend not in run.receipts:
                    raise EvidenceError(f"result {name} names a resumption, not its receipt")
                self._use_once(name, f"freeze {run.id[:12]} was given two results")
                run.results[name] = entry
                if entry.change and entry.change.bank_lines:
                    self._substituted[entry.change.bank_lines] = run
            case AmendmentEntry():
                self._follow(name, entry.result, ResultEntry, "result").amendments[name] = entry
            case AcknowledgementEntry():
                if not all(self.ancestry.before(other, name) for other in entry.clashing):
                    raise EvidenceError(f"acknowledgement {name} precedes what it acknowledges")
                self._acknowledged.append(set(entry.clashing))

    def _admit_contract(self, name: str, entry: FreezeEntry | ReportEntry) -> None:
        what = f"the contract of entry {name}"
        contract = _parse_contract(what, self.fetch(entry.contract))
        if isinstance(entry, ReportEntry) != (contract.provenance == "reported"):
            raise EvidenceError(f"{what} is {contract.provenance}, and cannot be a {entry.kind}")
        namesakes = self._named[contract.study, contract.provenance]
        for earlier in namesakes:
            if not self.ancestry.before(earlier.id, name):
                continue
            seen = [*earlier.calibrations, *earlier.receipts]
            if contract.reported or any(self.ancestry.before(step, name) for step in seen):
                raise EvidenceError(
                    f"entry {name} freezes {contract.study} again after its outcome was seen; "
                    "a change after that is an amendment"
                )
            earlier.superseded_by.append(name)
        self.runs[name] = self._run_of[name] = Lifecycle(name, entry, contract)
        namesakes.append(self.runs[name])

    def _admit_spend(self, name: str, entry: SpendEntry) -> None:
        run = self._follow(name, entry.freeze, FreezeEntry, "freeze")
        if entry.source != run.freeze.source.digest:
            raise EvidenceError(f"spend {name} ran other source than its freeze binds")
        if entry.bank != (run.freeze.bank.digest if run.freeze.bank else None):
            raise EvidenceError(f"spend {name} opened another bank than its freeze binds")
        if entry.resumes:
            receipt = run.receipts.get(entry.resumes)
            if not receipt or not self.ancestry.before(entry.resumes, name):
                raise EvidenceError(f"spend {name} resumes a receipt that does not precede it")
            if entry.weights != receipt.weights:
                raise EvidenceError(f"spend {name} resumes with other weights than its receipt")
            if any(self.ancestry.before(result, name) for result in run.results):
                raise EvidenceError(f"spend {name} resumes a study that already has its result")
            run.resumptions[name] = entry
            return
        self._open_run(name, entry.freeze)
        controls = [c for key, c in run.calibrations.items() if self.ancestry.before(key, name)]
        if run.contract.tables_at("calibration") and not controls:
            raise EvidenceError(f"spend {name} opened the bank before the positive controls")
        if any(control.weights and control.weights != entry.weights for control in controls):
            raise EvidenceError(f"spend {name} has other weights than were calibrated")
        for bank in dict.fromkeys(filter(None, (entry.bank_lines, entry.bank or entry.freeze))):
            self._use_once(name, _bank_use(bank))
        run.receipts[name] = entry

    def _follow(self, name: str, target: str, kind: type, word: str) -> Lifecycle:
        """The run that `name` continues by way of `target`."""
        if not isinstance(self.entries.get(target), kind) or not self.ancestry.before(target, name):
            raise EvidenceError(
                f"{self.entries[name].kind} {name} has no {word} before it: "
                "the order is freeze, spend, result"
            )
        self._run_of[name] = self._run_of[target]
        return self._run_of[name]

    def _open_run(self, name: str, freeze: str) -> Lifecycle:
        run = self._follow(name, freeze, FreezeEntry, "freeze")
        if any(self.ancestry.before(later, name) for later in run.superseded_by):
            raise EvidenceError(f"entry {name} uses the abandoned freeze {freeze}")
        return run

    def _use_once(self, name: str, what: str) -> None:
        if any(self.ancestry.before(other, name) for other in self._once[what]):
            raise EvidenceError(f"{what} on one line of history, the second time by entry {name}")
        self._once[what].append(name)


def _bank_use(bank: str) -> str:
    return f"bank {bank} was spent twice"
