"""Reading one study from a ledger, and taking the protocol's steps in it.

Each step checks and appends under one lock, and writes nothing if it refuses.
"""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuralese.impl.evidence import tables
from neuralese.impl.evidence.design.rules import check_amendment, check_design
from neuralese.impl.evidence.figures import judge_reported
from neuralese.impl.evidence.gates.references import check_references, unknown
from neuralese.impl.evidence.gates.vacuity import check_not_vacuous
from neuralese.impl.evidence.gates.verdicts import amended, judge, verdicts_of
from neuralese.impl.evidence.judging import Judged, judge_run
from neuralese.impl.evidence.project import Project
from neuralese.impl.evidence.store.banks import require_fresh
from neuralese.impl.evidence.store.bindings import (
    Content,
    bind,
    unstored,
)
from neuralese.impl.evidence.store.canonical import encode
from neuralese.impl.evidence.store.disk import blob_of
from neuralese.impl.evidence.store.history import History, Lifecycle, new_entry
from neuralese.spec.contract import Amendment, Contract
from neuralese.spec.entries import FORMAT_VERSION
from neuralese.spec.errors import InputError, ProtocolError
from neuralese.spec.terms import Provenance, Stage

BUNDLED = Path(__file__).parents[2] / "ledger"

_BYTES_PER_CELL = 12


class Ledger(Project):
    def contract(self, name: str) -> Contract:
        """The contract last frozen under that name."""
        return _latest(self.history(), name, "measured").contract

    def study(self, name: str, provenance: Provenance = "measured") -> Judged:
        """The latest run of that name, with its gates recomputed. Of void ones, the worst."""
        history = self.history()
        run = _latest(history, name, provenance)
        runs = [other for other in history.named(name) if other.void] if run.void else [run]
        found = [judged for run in runs for judged in judge_run(history, run)]
        return max(reversed(found), key=lambda judged: len(judged.outcome.failed))

    def freeze(
        self, contract: Contract, *, bank: bytes | None = None, inputs: Mapping[str, bytes] = {}
    ) -> Judged:
        """Bind a contract. Freezing the same again changes nothing; a change abandons the last.

        `bank` is a generated bank to store in the ledger, in place of the contract's bank file.
        `inputs` are what else the study reads, such as earlier checkpoints.
        """
        check_references(contract)
        check_not_vacuous(contract)
        objects, source = [encode(contract)], b""
        fields: dict[str, Any] = {"contract": blob_of(objects[0])}
        if contract.reported:
            fields["verdicts"] = verdicts_of(judge_reported(contract, contract.reported))
        else:
            source, (earlier_blobs, stored) = self._source_to_freeze(contract), bind(inputs)
            objects += [source, *stored, *([bank] if bank else [])]
            bound = blob_of(bank) if bank else contract.bank and unstored(self.root / contract.bank)
            fields |= {"source": blob_of(source), "bank": bound, "inputs": earlier_blobs}
        with self.locked():
            history = self.history()
            earlier = history.named(contract.study, contract.provenance)
            if earlier and self._is_frozen_as(earlier[-1], fields, source):
                return judge_run(history, earlier[-1])[-1]
            if any(run.started for run in earlier):
                raise ProtocolError(
                    f"{contract.study} has been calibrated, spent or reported, so its contract "
                    "stands. Add post-hoc gates with `amend`, or use a new name, a fresh bank "
                    f'and `follows = "{contract.study}"`'
                )
            check_design(contract)
            require_fresh(history, fields.get("bank"), self.root, contract.bank)
            self._write(history, "report" if contract.reported else "freeze", objects, **fields)
            return self.study(contract.study, contract.provenance)

    def calibrate(
        self, study: str, observations: Mapping[str, Any], *, weights: Mapping[str, Content] = {}
    ) -> Judged:
        """Record the positive controls, once. If one does not pass, the study stops."""
        with self._step(study) as (history, now):
            if not now.contract.tables_at("calibration"):
                raise ProtocolError(f"{study} has no calibration table")
            if now.run.started:
                raise ProtocolError(f"{study} has already been calibrated")
            self._require_frozen_files(now.run)
            fields, objects = _observe(now, observations, "calibration")
            blobs, stored = bind(weights)
            fields |= {"freeze": now.run.id, "weights": blobs}
            self._write(history, "calibration", objects + stored, **fields)
            return self.study(study)

    def spend(
        self, study: str, *, weights: Mapping[str, Content] = {}, resume: bool = False
    ) -> Judged:
        """Sync a receipt, after which the bank may be opened. `resume` goes on under the last."""
        with self._step(study) as (history, now):
            _require_spendable(now, resume=resume)
            self._require_frozen_files(now.run)
            freeze, lines = now.run.freeze, None
            if not resume:
                lines = require_fresh(history, freeze.bank, self.root, now.contract.bank)
            blobs, objects = bind(weights)
            if (resume or now.weights) and blobs != now.weights:
                step = "spent" if resume else "calibrated"
                raise ProtocolError(f"these are not the weights with which {study} was {step}")
            self._require_capacity(now.contract, sum(map(len, objects)))
            self._write(
                history,
                "spend",
                objects,
                freeze=now.run.id,
                source=freeze.source.digest,
                bank=freeze.bank.digest if freeze.bank else None,
                bank_lines=lines,
                weights=blobs,
                resumes=next(iter(now.run.receipts), None),
                nonce=secrets.token_hex(16),
            )
            return self.study(study)

    def record(
        self,
        study: str,
        observations: Mapping[str, Any],
        *,
        artifacts: Mapping[str, Content] = {},
        changed: str | None = None,
    ) -> Judged:
        """Store the observations and their verdicts, once, whatever those are.

        The source and the bank must be as frozen, unless `changed` says why they are not.
        """
        with self._step(study) as (history, now):
            if now.outcome.status == "complete":
                raise ProtocolError(f"{study} already has its result, which cannot be replaced")
            if now.outcome.status != "spent_without_result":
                status = now.outcome.status.replace("_", " ")
                raise ProtocolError(f"{study} is {status}: a result needs `spend` before it")
            change = self._stated_change(now.run, changed)
            fields, objects = _observe(now, observations, "evaluation")
            blobs, stored = bind(artifacts)
            fields |= {"spend": next(iter(now.run.receipts)), "artifacts": blobs, "change": change}
            self._write(history, "result", objects + stored, **fields)
            return self.study(study)

    def amend(self, study: str, amendment: Amendment) -> Judged:
        """Add post-hoc gates to a complete study."""
        with self._step(study) as (history, now):
            if now.outcome.status != "complete":
                raise ProtocolError(f"{study} has no result to amend")
            taken = {gate.id for gate in now.contract.gates}
            if reused := [gate.id for gate in amendment.gates if gate.id in taken]:
                raise InputError(f"gate {reused[0]} stands as it is; give the new gate a new id")
            extended = amended(now.run.contract, amendment)
            check_references(extended)
            check_not_vacuous(extended)
            check_amendment(now.run.contract, amendment, now.tables)
            added = judge(extended, now.tables)[len(now.run.contract.gates) :]
            fields = {"result": next(iter(now.run.results)), "verdicts": verdicts_of(added)}
            self._write(history, "amendment", [], amendment=amendment, **fields)
            return self.study(study)

    def acknowledge(self, reason: str) -> tuple[str, ...]:
        """Accept every clash between merged branches, and return them. The runs stay void."""
        with self.locked():
            history = self.history()
            if not history.unacknowledged:
                raise ProtocolError("no merged branches clash, so there is nothing to acknowledge")
            clashing = {name for clash in history.unacknowledged for name in clash.entries}
            self._write(
                history, "acknowledgement", [], clashing=tuple(sorted(clashing)), reason=reason
            )
            return tuple(clash.what for clash in history.unacknowledged)

    @contextmanager
    def _step(self, study: str) -> Iterator[tuple[History, Judged]]:
        with self.locked():
            history = self.history()
            run = _latest(history, study, "measured")
            if run.void:
                raise ProtocolError(f"{study} is void, because merged branches clashed on it")
            yield history, judge_run(history, run)[-1]

    def _write(self, history: History, kind: str, objects: list[bytes], **fields: Any) -> None:
        header = {"kind": kind, "version": FORMAT_VERSION, "parents": history.ancestry.heads}
        self.append(new_entry(header | fields), objects)

    def _require_capacity(self, contract: Contract, weights: int) -> None:
        cells = sum((spec.rows or 0) * len(spec.columns) for spec in contract.tables.values())
        needed = contract.reserve_bytes + weights + cells * _BYTES_PER_CELL
        if (free := shutil.disk_usage(self.path).free) < needed:
            raise ProtocolError(
                f"capacity check: {needed:,} bytes must be free and {free:,} are; "
                "the bank stays unspent"
            )


def _latest(history: History, name: str, provenance: Provenance) -> Lifecycle:
    if runs := history.named(name, provenance):
        return runs[-1]
    known = {
        run.contract.study for run in history.runs.values() if run.contract.provenance == provenance
    }
    raise ProtocolError(f"{unknown('study', name, sorted(known))} (`freeze` comes first)")


def _require_spendable(now: Judged, *, resume: bool) -> None:
    study, status = now.contract.study, now.outcome.status
    if status == "complete":
        raise ProtocolError(f"{study} is already spent, and has its result")
    if status == "stopped_at_calibration":
        raise ProtocolError(f"{study} stopped at calibration, so its bank stays closed")
    if status == "spent_without_result" and not resume:
        raise ProtocolError(
            f"{study} is already spent. If its evaluation was interrupted, pass --resume"
        )
    if status == "unspent" and resume:
        raise ProtocolError(f"{study} has no receipt to resume")
    if now.contract.tables_at("calibration") and not now.run.calibrations:
        raise ProtocolError(f"{study} needs `calibrate` first: positive controls precede the bank")


def _observe(
    now: Judged, observations: Mapping[str, Any], stage: Stage
) -> tuple[dict[str, Any], list[bytes]]:
    """The `tables` and `verdicts` of a new entry, and the bytes of the tables."""
    from neuralese.impl.evidence.ingest.observations import ingest

    fresh = ingest(now.contract, observations, stage)
    gates = judge(now.contract, {**now.tables, **fresh})
    decided = [gate for gate in gates if stage == "evaluation" or gate.stage == stage]
    blobs, objects = bind({name: tables.to_bytes(table) for name, table in fresh.items()})
    return {"tables": blobs, "verdicts": verdicts_of(decided)}, objects
