"""The steps of `sampled-and-proved`. Its sizes, choices and gates are in its contract."""

from collections.abc import Mapping
from functools import partial
from typing import get_args

import numpy as np
from safetensors.numpy import load, save

from neuralese.impl.cluster import as_finished
from neuralese.impl.machines.load import load_task
from neuralese.impl.progress import progress
from neuralese.impl.studies.banks import bank_rng
from neuralese.impl.studies.sampled_and_proved import controls
from neuralese.impl.studies.sampled_and_proved.findings import Files, Findings, findings_name
from neuralese.impl.studies.sampled_and_proved.observing import bracket_row, machine_row
from neuralese.impl.studies.sampled_and_proved.searches import Examiner, investigate
from neuralese.impl.studies.sampled_and_proved.settings import Case, Kind, SampledAndProved
from neuralese.impl.studies.study import Bank, Run, Study, Tables, labelled, merged
from neuralese.impl.studies.threads import threads

CALIBRATED = ("accuracy", "certified", "witness_length", "contradicted", "is_task")


def draw_bank(settings: SampledAndProved, rng: np.random.Generator) -> Bank:
    """Uniform words for each task, as `[length, rows]`."""
    shape = settings.sampled_length, settings.examples
    return {task: rng.integers(load_task(task).letters, size=shape) for task in settings.tasks}


def train(run: Run[SampledAndProved]) -> Files:
    """Every model with what the searches find in it. A kill loses only those in progress."""
    cases = run.settings.cases(run.seeds)
    done = {case: data for case in cases if (data := run.work.get(findings_name(case)))}
    left = [case for case in cases if case not in done]
    job = partial(_packed, run.settings)
    with progress("training and searching", len(left), "models") as advance:
        for index, data in as_finished(job, left, scheduler=run.scheduler):
            run.work.put(findings_name(left[index]), data)
            done[left[index]] = data
            advance(1)
    return {name: part.tobytes() for case in cases for name, part in load(done[case]).items()}


@threads(1)
def _packed(settings: SampledAndProved, case: Case) -> bytes:
    files = investigate(settings, case)
    return save({name: np.frombuffer(data, np.uint8) for name, data in files.items()})


def calibrate(run: Run[SampledAndProved]) -> Tables:
    """The same searches and samples on models built by hand, with words that are not the bank's."""
    words, rows = draw_bank(run.settings, bank_rng(f"{run.name} calibration")), []
    for task in run.settings.tasks:
        for build in (controls.exact, controls.planted):
            case = Case(build.__name__, task, 0)
            graph, examiner = build(load_task(task)), Examiner(run.settings, case)
            found, _ = examiner.bracketed("trained", graph)
            row = bracket_row(case, found, examiner.files, words[task])
            row |= machine_row(case, examiner.learned(graph))
            rows.append(
                {"control": case.architecture, "task": task}
                | {column: row[column] for column in CALIBRATED}
            )
    return {"controls": rows}


def evaluate(run: Run[SampledAndProved]) -> Tables:
    job = partial(_observe, run.weights, run.bank)
    return merged(run.map(job, run.settings.cases(run.seeds)))


def _observe(files: Mapping[str, bytes], bank: Bank, case: Case) -> Tables:
    findings = Findings.from_bytes(files[findings_name(case)])
    distinct = {found.arm: found for found in findings.stages.values()}
    rows = {arm: bracket_row(case, f, files, bank[case.task]) for arm, f in distinct.items()}
    tables = {
        "brackets": [
            {"stage": stage, "new_weights": found.arm == case.arm(stage)} | rows[found.arm]
            for stage, found in findings.stages.items()
        ],
        "machines": [
            machine_row(case, findings.learned)
            | {"accuracy": rows[findings.stages["trained"].arm]["accuracy"]}
        ],
        "repairs": [findings.repair.model_dump() | {"witnesses_shown": findings.witnesses_shown}],
    }
    return labelled(tables, **case._asdict())


STUDY = Study(
    settings=SampledAndProved,
    bank=draw_bank,
    train=train,
    calibrate=calibrate,
    evaluate=evaluate,
    # One architecture that `repair` refuses at once: a repair or a capture would take seconds.
    smoke={
        "architectures": {name: {"tasks": []} for name in get_args(Kind)}
        | {"narrow_gru": {"descent": {"steps": 2, "rate": 0.001}}},
        "examples": 8,
        "sampled_length": 16,
        "bracket_work": 0.05,
        "learning_work": 0.01,
        "retraining": {"positions": 40, "work": 0.01},
    },
    smoke_rows={"controls": 2, "brackets": 15, "machines": 5, "repairs": 5},
)
