"""The `neuralese` command. A command's module is imported only when it runs."""

import gc
import json
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from neuralese.spec.base import Exit
from neuralese.spec.errors import NeuraleseError

COMMANDS: dict[str, str] = {
    "audit": "audit:audit",
    "minimize": "minimize:minimize",
    # name: "module of neuralese.cli:function or App"
    "hunt": "hunt:hunt",
    "certify": "certifying:certify",
    "check": "certifying:check",
    "kernel": "kernel:kernel",
    "trajectories": "trajectories:trajectories",
    "verify": "verifying:verify",
    "init": "starting:init",
    "report": "reports:report",
    "release": "releasing:app",
    "schema": "schemas:schema",
    "replay": "replaying:replay",
    "freeze": "protocol:freeze",
    "calibrate": "protocol:calibrate",
    "spend": "protocol:spend",
    "record": "protocol:record",
    "amend": "protocol:amend",
    "acknowledge": "protocol:acknowledge",
    "sign": "protocol:sign",
    "study": "study:app",
    "extract": "extracting:extract",
    "checkpoint": "checkpoints:app",
    "depth": "interventions:depth",
    "loops": "interventions:loops",
    "patch": "interventions:patch",
    "transport": "interventions:transport",
}


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    app = App(
        name="neuralese",
        help="Shortest failing words, checkable proofs and an evidence ledger.",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=True,
    )
    for name, target in COMMANDS.items():
        app.command(f"neuralese.cli.{target}", name=name)
    try:
        return int(app(arguments, exit_on_error=False, print_error=False) or Exit.HOLDS)
    except (NeuraleseError, CycloptsError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        if "--json" in arguments:
            print(json.dumps({"error": str(error)}))
        return error.exit_status if isinstance(error, NeuraleseError) else Exit.BAD_INPUT


def main() -> None:
    gc.set_threshold(100_000)  # the default spends a fifth of a replay looking for cycles
    sys.exit(run(sys.argv[1:]))
