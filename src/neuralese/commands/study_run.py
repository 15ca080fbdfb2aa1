"""`study run`."""

from pathlib import Path

from neuralese.commands.options import Location
from neuralese.commands.outcomes import show_study
from neuralese.commands.text import View
from neuralese.impl.studies.runner import Runner
from neuralese.spec.errors import InputError, needing_torch
from neuralese.spec.runs import StudyRun


@needing_torch()
def study_run(
    name: str,
    *,
    ledger: Location | None = None,
    smoke: bool = False,
    development: bool = False,
    device: str | None = None,
    scheduler: str | None = None,
    work: Location = ".neuralese",
) -> StudyRun:
    """Freeze, train, calibrate, spend and record a built-in study, or resume it after a kill.

    Args:
        name: The study, such as stable-quotient.
        ledger: The ledger's folder, which is created if need be. A rehearsal only reads it.
        smoke: Rehearse at a tiny size, in a scratch ledger.
        development: Rehearse at full size on other seeds and another bank, in a scratch ledger.
        work: The folder for finished cells and scratch ledgers.
    """
    if smoke and development:
        raise InputError("choose --smoke or --development, not both")
    path = Path("ledger" if ledger is None else ledger)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and a ledger is a folder")
    if ledger is None and not (smoke or development or path.exists()):
        raise InputError("no ledger at ./ledger: name a folder for a new one with --ledger")
    if device is not None:
        from neuralese.impl.models.guard import find_device

        find_device(device)
    runner = Runner(path, Path(work), device or "cpu", scheduler)
    if smoke or development:
        return runner.rehearse(name, "smoke" if smoke else "development")
    return runner.run(name)


def view(result: StudyRun) -> View:
    yield from show_study(result.study)
    if result.rehearsal:
        yield f"A {result.rehearsal} run, which is not evidence. Scratch ledger: {result.ledger}"
    elif result.ran:
        yield f"Recorded in {result.ledger}."
    else:
        yield (
            f"{result.ledger} already holds this outcome, so nothing ran. "
            "To repeat the study, name a new folder with --ledger."
        )
