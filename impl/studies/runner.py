"""Taking a study through freeze, train, calibrate, spend and record, or on from where it stopped.

Only this process touches the ledger. Evaluation reads weights and bank back from it, exactly as
a later rerun will. Work is done on one thread, so that a result does not depend on the number of
cores; a cluster uses more of them.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from neuralese.impl.cluster import connected
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.canonical import digest_of
from neuralese.impl.studies import banks
from neuralese.impl.studies.catalogue import load_study
from neuralese.impl.studies.imports import imported_source
from neuralese.impl.studies.rehearsals import Rehearsal, rehearsed
from neuralese.impl.studies.sources import find_contract, find_inputs, study_ledger
from neuralese.impl.studies.study import Run, Study
from neuralese.impl.studies.threads import threads
from neuralese.impl.studies.work import Work
from neuralese.spec.contract import Contract
from neuralese.spec.entries import FreezeEntry
from neuralese.spec.errors import InputError, ProtocolError, first_problem
from neuralese.spec.runs import StudyRun

FINISHED = ("complete", "stopped_at_calibration", "void")


@dataclass(frozen=True)
class Runner:
    ledger: Path
    work: Path
    device: str = "cpu"
    scheduler: str | None = None

    def run(self, name: str) -> StudyRun:
        """The real run. A study that has its outcome in this ledger is shown, and not run again."""
        study = load_study(name)
        contract = find_contract(name, self.ledger)
        self._check_workers(name)
        if not (self.ledger / "entries").is_dir():
            _refuse_retired(name, study)
        ledger = study_ledger(self.ledger, name)
        if ledger.history().named(name, "measured"):
            outcome = ledger.study(name).outcome
            if outcome.status in FINISHED:
                return StudyRun(study=outcome, ledger=str(self.ledger), ran=False)
        _refuse_retired(name, study)
        with _alone(self.ledger / ".neuralese", name):
            now = self._advance(study, contract, ledger)
        return StudyRun(study=now.outcome, ledger=str(self.ledger), ran=True)

    def rehearse(self, name: str, kind: Rehearsal) -> StudyRun:
        """Every step, in a scratch ledger that replaces the last rehearsal of its kind."""
        study = load_study(name)
        _refuse_retired(name, study)
        contract = rehearsed(find_contract(name, self.ledger), study, kind)
        self._check_workers(name)
        scratch = self.work / "rehearsals" / contract.study
        with _alone(self.work, contract.study):
            shutil.rmtree(scratch, ignore_errors=True)
            ledger = study_ledger(scratch, name)
            now = self._advance(study, contract, ledger)
            if kind == "smoke" and now.outcome.status == "stopped_at_calibration":
                # Models this small fail their positive controls; the rest must still be tried.
                run = self._stored(study, ledger, now, opened=True)
                ingest(contract, study.evaluate(run), "evaluation")
        return StudyRun(study=now.outcome, ledger=str(scratch), ran=True, rehearsal=kind)

    @threads(1)
    def _advance(self, study: Study[Any], contract: Contract, ledger: Ledger) -> Judged:
        name = contract.study
        started = any(run.started for run in ledger.history().named(name, "measured"))
        now = ledger.study(name) if started else self._freeze(study, contract, ledger)
        run = self._stored(study, ledger, now, opened=False)
        if not started:
            _make_ignored(self.work)
            run = replace(run, weights=_train(study, run))
            if study.calibrate:
                now = ledger.calibrate(name, study.calibrate(run), weights=run.weights)
        if now.outcome.status != "stopped_at_calibration":
            resume = now.outcome.status == "spent_without_result"
            now = ledger.spend(name, weights=run.weights, resume=resume)
            run = self._stored(study, ledger, now, opened=True)
            now = ledger.record(name, study.evaluate(run), artifacts=run.artifacts)
        run.work.clear()
        return now

    def _check_workers(self, name: str) -> None:
        """The freeze binds this machine's source, so every worker must have the same."""
        if self.scheduler is None:
            return
        with connected(self.scheduler) as client:
            theirs = client.run(imported_source, name, on_error="return")
        for worker, source in theirs.items():
            if source != imported_source(name):
                raise InputError(f"worker {worker} does not have this version of neuralese")

    def _freeze(self, study: Study[Any], contract: Contract, ledger: Ledger) -> Judged:
        settings = _settings(study, contract)
        inputs = find_inputs(study.needs, self.ledger)
        bank = study.bank and study.bank(settings, banks.bank_rng(contract.study))
        return ledger.freeze(contract, bank=banks.to_bytes(bank) if bank else None, inputs=inputs)

    def _stored(self, study: Study[Any], ledger: Ledger, now: Judged, *, opened: bool) -> Run[Any]:
        run = stored_run(study, ledger, now, opened=opened)
        work = Work(self.work / "cells" / f"{now.contract.study}-{self._key(now)}")
        return replace(run, device=self.device, scheduler=self.scheduler, work=work)

    def _key(self, now: Judged) -> str:
        """Kept work is reused only under the same contract, source, inputs and kind of device."""
        bound = sorted(blob.digest for blob in now.run.entry.blobs())
        return digest_of(" ".join([*bound, self.device.partition(":")[0]]).encode())[:16]


def stored_run(study: Study[Any], ledger: Ledger, now: Judged, *, opened: bool) -> Run[Any]:
    """What the ledger holds for a study. The bank is left out unless it may be `opened`."""
    freeze = now.run.entry
    assert isinstance(freeze, FreezeEntry)
    return Run(
        _settings(study, now.contract),
        now.contract.seeds,
        now.contract.study,
        inputs={name: ledger.fetch(blob) for name, blob in freeze.inputs.items()},
        weights={name: ledger.fetch(blob) for name, blob in now.weights.items()},
        bank=banks.from_bytes(ledger.fetch(freeze.bank)) if opened and freeze.bank else {},
    )


def _refuse_retired(name: str, study: Study[Any]) -> None:
    if study.retired:
        raise InputError(f"{name} can no longer be trained: {study.retired}")


def _settings(study: Study[Any], contract: Contract) -> Any:
    try:
        return study.settings.model_validate(contract.settings)
    except ValidationError as error:
        raise InputError(f"the settings of {contract.study}: {first_problem(error)}") from error


def _train(study: Study[Any], run: Run[Any]) -> dict[str, bytes]:
    weights = {}
    if study.arms:
        from neuralese.impl.studies.cells import train_cells

        weights = train_cells(study.arms(run.settings), run)
    if study.train:
        weights |= study.train(replace(run, weights=weights))
    return weights


def _make_ignored(folder: Path) -> None:
    """Create a folder that git ignores. One that exists may be the user's, and is left alone."""
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")


@contextmanager
def _alone(folder: Path, name: str) -> Iterator[None]:
    """Keep a second run of the study from taking this one for dead, and resuming it."""
    _make_ignored(folder)
    lock = FileLock(folder / f"{name}.lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ProtocolError(f"another process is running {name} here") from None
    try:
        yield
    finally:
        lock.release()
