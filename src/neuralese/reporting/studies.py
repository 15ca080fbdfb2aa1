"""A replayed ledger arranged for reading: each name's reported record beside its measured ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from neuralese.checks.replay import by_attempt
from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.conditions import read
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.disk import refuse_link
from neuralese.reporting.comparisons import Compared, compare
from neuralese.reporting.findings import Findings, findings_of
from neuralese.reporting.observations import Plotted, plots
from neuralese.reporting.saved import stored_results
from neuralese.spec.counterparts import Counterparts
from neuralese.spec.errors import InputError
from neuralese.spec.gates import Combination, Comparison
from neuralese.spec.outcomes import GateOutcome
from neuralese.spec.terms import Layer, Outcome


@dataclass(frozen=True)
class Part:
    """A comparison within a compound gate, or several of them together."""

    asks: str
    outcome: Outcome
    detail: str
    parts: "list[Part]"


def _part(check: Comparison | Combination, judged: Judged) -> Part:
    found = read(check, judged.contract, judged.tables)
    if isinstance(check, Comparison):
        return Part(wording.quantity(check.value), found.outcome, found.detail, [])
    asks = "all of these must hold" if check.all else "one of these must hold"
    return Part(asks, found.outcome, found.detail, [_part(part, judged) for part in check.parts])


@dataclass(frozen=True)
class Record:
    """One reported or measured run."""

    judged: Judged
    ledger: Ledger

    @cached_property
    def gates(self) -> dict[str, GateOutcome]:
        return {gate.id: gate for gate in self.judged.outcome.gates}

    @cached_property
    def checks(self) -> dict[str, str]:
        """What each gate computes, whatever its author says of it."""
        gates = self.judged.contract.gates
        return {gate.id: wording.condition(gate.check) for gate in gates if gate.check}

    @cached_property
    def compounds(self) -> dict[str, Part]:
        """The gates that combine several comparisons, where there are observations."""
        return {
            gate.id: _part(gate.check, self.judged)
            for gate in self.judged.contract.gates
            if isinstance(gate.check, Combination) and self.gates[gate.id].basis == "recomputed"
        }

    @cached_property
    def plots(self) -> list[Plotted]:
        return list(plots(self.judged))

    @cached_property
    def results(self) -> dict[str, Findings]:
        """The audits and proofs among the artifacts, by name."""
        stored = stored_results(self.ledger, self.judged)
        return {name: findings_of(result) for name, result in stored}

    def tally(self, layer: Layer) -> dict[Outcome, int]:
        """A layer's outcomes, without the gates that were added after the result."""
        timing = self.judged.outcome.timing
        counts = Counter(
            gate.standing
            for gate in self.gates.values()
            if (gate.layer, gate.timing) == (layer, timing)
        )
        return {outcome: counts[outcome] for outcome in get_args(Outcome) if counts[outcome]}


@dataclass(frozen=True)
class GateRow:
    """The gates of one id, with None for a record that has no such gate."""

    gates: list[GateOutcome | None]

    @property
    def last(self) -> GateOutcome:
        return next(gate for gate in reversed(self.gates) if gate)

    @property
    def decided(self) -> list[Outcome]:
        return [gate.outcome for gate in self.gates if gate and gate.outcome in ("pass", "fail")]

    @property
    def comparable(self) -> bool:
        return len(self.decided) > 1

    @property
    def differs(self) -> bool:
        return len(set(self.decided)) > 1

    @property
    def one_sided(self) -> bool:
        """Whether one record decided the gate and another did not."""
        return 0 < len(self.decided) < sum(gate is not None for gate in self.gates)


@dataclass(frozen=True)
class StudyView:
    name: str
    records: list[Record]
    """The reported one first."""
    abandoned: list[Judged]
    tables: list[Compared]

    @cached_property
    def rows(self) -> list[GateRow]:
        ids = dict.fromkeys(name for record in self.records for name in record.gates)
        return [GateRow([record.gates.get(name) for record in self.records]) for name in ids]

    @property
    def follows(self) -> str | None:
        return next(filter(None, (record.judged.outcome.follows for record in self.records)), None)

    def rows_in(self, layer: Layer) -> list[GateRow]:
        return [row for row in self.rows if row.last.layer == layer]


def study_views(ledger: Ledger, studies: Sequence[Judged]) -> list[StudyView]:
    path = refuse_link(ledger.path / "counterparts.toml")
    counterparts = read_toml(path, Counterparts) if path.exists() else Counterparts()
    views = []
    for name, runs in _sections(studies, counterparts).items():
        try:
            views.append(_view(ledger, name, runs, counterparts))
        except InputError as error:
            raise InputError(f"{path}, study {name}: {error}") from error
    return views


def _sections(studies: Sequence[Judged], counterparts: Counterparts) -> dict[str, list[Judged]]:
    """The runs of each name, with a later attempt right after the one that it follows.

    A reported run stands beside the later attempt that has counterparts, if there is one.
    """
    follows = {judged.outcome.name: judged.contract.follows for judged in studies}
    repeats = {follows[name]: name for name in counterparts.studies if follows.get(name)}
    named: dict[str, list[Judged]] = {name: [] for name in by_attempt(follows)}
    for judged in studies:
        name = judged.outcome.name
        named[repeats.get(name, name) if judged.contract.reported else name].append(judged)
    return {name: runs for name, runs in named.items() if runs}


def _view(
    ledger: Ledger, name: str, runs: Sequence[Judged], counterparts: Counterparts
) -> StudyView:
    abandoned = [run for run in runs if run.outcome.status == "abandoned"]
    live = [run for run in runs if run.outcome.status != "abandoned"]
    reported = [run for run in live if run.outcome.provenance == "reported"]
    measured = [run for run in live if run.outcome.provenance == "measured"]
    valid = next((run for run in measured if run.outcome.status != "void"), None)
    wanted = counterparts.studies.get(name, {})
    tables = [table for run in reported for table in compare(run, valid, wanted)]
    return StudyView(name, [Record(run, ledger) for run in reported + measured], abandoned, tables)
