"""The `neuralese` command. A command's module is imported only when it is needed."""

import gc
import json
import sys
import traceback
from collections.abc import Sequence
from pkgutil import resolve_name

from cyclopts import App, CycloptsError, Group, Parameter

from neuralese.cli.inert import inert
from neuralese.spec.base import Exit
from neuralese.spec.errors import NeuraleseError

COMMANDS = {
    "Models and tasks": {
        "audit": "audit:audit",
        "certify": "certifying:certify",
        "check": "certifying:check",
        "depth": "interventions:depth",
        "loops": "interventions:loops",
        "patch": "interventions:patch",
        "transport": "interventions:transport",
        "kernel": "kernel:kernel",
        "minimize": "minimize:minimize",
        "trajectories": "trajectories:trajectories",
        "checkpoint": "checkpoints:app",
    },
    "Running a study": {
        "init": "starting:init",
        "freeze": "protocol:freeze",
        "calibrate": "protocol:calibrate",
        "spend": "protocol:spend",
        "record": "protocol:record",
        "amend": "protocol:amend",
        "acknowledge": "protocol:acknowledge",
        "sign": "protocol:sign",
        "study": "study:app",
    },
    "Checking evidence": {
        "verify": "verifying:verify",
        "replay": "replaying:replay",
        "report": "reports:report",
        "hunt": "hunt:hunt",
        "extract": "extracting:extract",
        "release": "releasing:app",
        "schema": "schemas:schema",
    },
}
"""Each command's module in this package, and its function or group of subcommands."""


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        status = _app(arguments)(arguments, exit_on_error=False, print_error=False)
        return int(status or Exit.HOLDS)
    except (NeuraleseError, CycloptsError, OSError) as error:
        print(f"error: {inert(error)}", file=sys.stderr)
        if "--json" in arguments:
            print(json.dumps({"error": str(error)}))
        return error.exit_status if isinstance(error, NeuraleseError) else Exit.BAD_INPUT


def main() -> None:
    gc.set_threshold(100_000)  # the default spends a fifth of a replay looking for cycles
    try:
        sys.exit(run(sys.argv[1:]))
    except Exception:  # a fault of ours; Python's own status, 1, would read as "refuted"
        traceback.print_exc()
        sys.exit(Exit.BAD_INPUT)


def _app(arguments: Sequence[str]) -> App:
    app = App(
        name="neuralese",
        help="Shortest failing words, checkable proofs and an evidence ledger.\n\n"
        "Exit status: 0 holds; 1 refuted, tampered or in disagreement; 2 bad input; 3 undecided.",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=True,
    )
    listing = not arguments or arguments[0] in app.help_flags
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for place, (name, target) in enumerate(commands.items()):
            path = f"neuralese.cli.{target}"
            summary = _summary(resolve_name(path)) if listing else None
            app.command(path, name=name, group=group, sort_key=place, help=summary)
    return app


def _summary(command: object) -> str:
    text = command.help if isinstance(command, App) else command.__doc__
    return (text or "").partition("\n")[0]
