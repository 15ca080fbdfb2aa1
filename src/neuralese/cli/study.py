"""`neuralese study` and `neuralese study run`."""

from collections.abc import Iterator
from pathlib import Path

from cyclopts import App
from rich.console import RenderableType

import neuralese
from neuralese.cli.explaining import show
from neuralese.cli.ledger_options import LedgerPath
from neuralese.cli.options import DeviceOption
from neuralese.cli.outcomes import show_study
from neuralese.cli.output import Json, emit
from neuralese.spec.runs import StudyRun

app = App(name="study", help="Show a study or explain a gate, or run a built-in study.")
app.default(show)


@app.command
def run(
    name: str,
    /,
    *,
    ledger: LedgerPath = None,
    smoke: bool = False,
    development: bool = False,
    device: DeviceOption = None,
    scheduler: str | None = None,
    work: Path = Path(".neuralese"),
    json: Json = False,
) -> int:
    """Freeze, train, calibrate, spend and record a built-in study, or resume it after a kill.

    Args:
        name: The study, such as stable-quotient.
        smoke: Rehearse at a tiny size, in a scratch ledger.
        development: Rehearse at full size on other seeds and another bank, in a scratch ledger.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        work: The folder for finished cells and scratch ledgers.
    """
    result = neuralese.study_run(
        name,
        ledger=ledger,
        smoke=smoke,
        development=development,
        device=device,
        scheduler=scheduler,
        work=work,
    )
    return emit(result, _show_run, json=json)


def _show_run(result: StudyRun) -> Iterator[RenderableType]:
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
