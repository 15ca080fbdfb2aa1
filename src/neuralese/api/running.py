"""`study run`."""

from pathlib import Path

from neuralese.api.ledgers import Location
from neuralese.impl.studies.runner import Runner
from neuralese.spec.errors import InputError
from neuralese.spec.runs import StudyRun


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

    A `ledger` that is named is created if need be. With `smoke` or `development` it is only read,
    and the run goes under another name into a scratch ledger in `work`.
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
