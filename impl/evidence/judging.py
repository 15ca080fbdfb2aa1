"""A run's outcomes, recomputed from its observations. Stored verdicts are compared, never used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from neuralese.impl.evidence.design.rules import doubts
from neuralese.impl.evidence.figures import judge_reported, reported_tables
from neuralese.impl.evidence.gates.references import check_references
from neuralese.impl.evidence.gates.verdicts import amended, judge, stops_study, verdicts_of
from neuralese.impl.evidence.shape import check_shape
from neuralese.impl.evidence.store.history import History, Lifecycle
from neuralese.impl.evidence.tables import Table, from_bytes
from neuralese.spec.contract import Contract
from neuralese.spec.entries import (
    Blob,
    CalibrationEntry,
    Change,
    ReportEntry,
    ResultEntry,
    Verdicts,
)
from neuralese.spec.errors import EvidenceError, InputError
from neuralese.spec.outcomes import Binding, GateOutcome, StudyOutcome
from neuralese.spec.terms import Stage, Status


@dataclass(frozen=True)
class Judged:
    """A study's outcome with the evidence behind it."""

    run: Lifecycle
    contract: Contract
    """The frozen contract, followed by the gates of its amendments."""
    tables: Mapping[str, Table]
    outcome: StudyOutcome
    weights: Mapping[str, Blob]
    artifacts: Mapping[str, Blob]


def judge_run(history: History, run: Lifecycle) -> list[Judged]:
    """One outcome for the run or, where merged branches clashed, one for each thing they saw."""
    try:
        check_references(run.contract)
        if run.contract.reported:
            assert isinstance(run.entry, ReportEntry)
            gates = judge_reported(run.contract, run.contract.reported)
            _compare(run.entry.verdicts, gates)
            outcome = _outcome(run, run.contract.reported.status, gates)
            return [Judged(run, run.contract, reported_tables(run.contract), outcome, {}, {})]
        return _judge_measured(history, run)
    except InputError as error:
        raise EvidenceError(f"study {run.contract.study} ({run.id[:12]}): {error}") from error


def _judge_measured(history: History, run: Lifecycle) -> list[Judged]:
    calibrated = {name: _calibrated(history, run, c) for name, c in run.calibrations.items()}
    spent, used = {}, set()
    for name, receipt in run.receipts.items():
        controls = [key for key in calibrated if history.ancestry.before(key, name)]
        if any(calibrated[key].outcome.status == "stopped_at_calibration" for key in controls):
            raise InputError(f"spend {name} opened the bank after a positive control failed")
        used.update(controls)
        tables = calibrated[controls[0]].tables if controls else {}
        spent[name] = tables, receipt.weights
    found = [judged for name, judged in calibrated.items() if name not in used]
    for name, (tables, weights) in spent.items():
        results = {key: result for key, result in run.results.items() if result.spend == name}
        for key, result in results.items():
            found.append(_completed(history, run, key, result, tables))
        if not results:
            outcome = _outcome(run, "spent_without_result", judge(run.contract, tables))
            found.append(Judged(run, run.contract, tables, outcome, weights, {}))
    if not found:
        outcome = _outcome(run, _unspent(run), judge(run.contract, {}))
        found.append(Judged(run, run.contract, {}, outcome, {}, {}))
    return found


def _calibrated(history: History, run: Lifecycle, entry: CalibrationEntry) -> Judged:
    tables = _load(history, run.contract, entry.tables, "calibration")
    gates = judge(run.contract, tables)
    _compare(entry.verdicts, [gate for gate in gates if gate.stage == "calibration"])
    stopped = any(stops_study(gate, run.contract) for gate in gates)
    outcome = _outcome(run, "stopped_at_calibration" if stopped else _unspent(run), gates)
    return Judged(run, run.contract, tables, outcome, entry.weights, {})


def _completed(
    history: History, run: Lifecycle, name: str, result: ResultEntry, controls: Mapping[str, Table]
) -> Judged:
    tables = {**controls, **_load(history, run.contract, result.tables, "evaluation")}
    contract, gates = run.contract, judge(run.contract, tables)
    _compare(result.verdicts, gates)
    for entry in run.amendments.values():
        if entry.result == name:
            extended = amended(run.contract, entry.amendment)
            check_references(extended)
            added = judge(extended, tables)[len(run.contract.gates) :]
            _compare(entry.verdicts, added)
            contract, gates = amended(contract, entry.amendment), gates + added
    weights = run.receipts[result.spend].weights
    outcome = _outcome(run, "complete", gates, result.change, doubts(contract, tables))
    return Judged(run, contract, tables, outcome, weights, result.artifacts)


def _load(
    history: History, contract: Contract, blobs: Mapping[str, Blob], stage: Stage
) -> dict[str, Table]:
    specs = contract.tables_at(stage)
    if set(blobs) != set(specs):
        raise InputError(f"its {stage} has the tables {sorted(blobs)}, not {sorted(specs)}")
    tables = {}
    for name, spec in specs.items():
        tables[name] = from_bytes(history.fetch(blobs[name]), f"object {blobs[name].digest}")
        try:
            check_shape(tables[name], spec, contract)
        except InputError as error:
            raise InputError(f"table {name} breaks its frozen contract: {error}") from error
    return tables


def _compare(recorded: Verdicts, gates: Sequence[GateOutcome]) -> None:
    for gate in gates:
        if recorded.get(gate.id) != gate.outcome:
            raise InputError(
                f"gate {gate.id} is recorded as {recorded.get(gate.id, 'nothing')}, but its "
                f"observations give {gate.outcome}: {gate.detail}"
            )
    if extra := recorded.keys() - verdicts_of(gates).keys():
        raise InputError(f"a verdict is recorded for {min(extra)}, which is not one of its gates")


def _unspent(run: Lifecycle) -> Status:
    return "abandoned" if run.superseded_by else "unspent"


def _binding(run: Lifecycle) -> Binding | None:
    if isinstance(run.entry, ReportEntry):
        return None
    if run.entry.source.size:
        return "bound" if run.entry.bank else "bank_unbound"
    return "source_unbound" if run.entry.bank else "unbound"


def _outcome(
    run: Lifecycle,
    status: Status,
    gates: tuple[GateOutcome, ...],
    change: Change | None = None,
    doubtful: tuple[str, ...] = (),
) -> StudyOutcome:
    if change:
        gates = tuple(gate.model_copy(update={"timing": "post_hoc"}) for gate in gates)
    if run.void:
        status = "void"
        gates = tuple(gate.model_copy(update={"outcome": "not_evaluated"}) for gate in gates)
    return StudyOutcome(
        name=run.contract.study,
        title=run.contract.title,
        provenance=run.contract.provenance,
        status=status,
        evidence=run.contract.evidence,
        timing="post_hoc" if change else run.contract.timing,
        entry=run.id,
        resumed=bool(run.resumptions),
        binding=_binding(run),
        follows=run.contract.follows,
        followed_by=tuple(run.followed_by),
        change=change,
        doubts=doubtful,
        gates=gates,
    )
