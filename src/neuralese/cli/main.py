"""The `neuralese` command. A command's module is imported only when it is needed."""

import ast
import gc
import json
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.resources import files

from cyclopts import App, CycloptsError, Group, Parameter

from neuralese.cli.output import forgiving, inert
from neuralese.cli.signatures import command_of
from neuralese.spec.base import Exit
from neuralese.spec.errors import NeuraleseError, needing_torch

COMMANDS = {
    "Models and tasks": (
        "audit",
        "certify",
        "check",
        "learn",
        "repair",
        "save",
        "depth",
        "loops",
        "patch",
        "transport",
        "kernel",
        "minimize",
        "trajectories",
        "checkpoint_save",
        "checkpoint_resume",
    ),
    "Running a study": (
        "init",
        "freeze",
        "calibrate",
        "spend",
        "record",
        "amend",
        "acknowledge",
        "sign",
        "study",
        "study_run",
    ),
    "Checking evidence": (
        "verify",
        "replay",
        "report",
        "compare",
        "hunt",
        "extract",
        "release_build",
        "release_check",
        "schema",
    ),
}
"""The modules of `neuralese.commands`. An underscore is a space on the command line."""

FAMILIES = {
    "checkpoint": "Save a state as a typed checkpoint, and resume from it anywhere.",
    "release": "Write or check the inventory of a release's files.",
    "study": "Show a study or explain a gate, or run a built-in study.",
}
"""The words that have subcommands."""


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        with needing_torch():
            status = _app(arguments)(arguments, exit_on_error=False, print_error=False)
        return int(status or Exit.HOLDS)
    except (NeuraleseError, CycloptsError, OSError) as error:
        lines = (inert(line).strip() for line in str(error).split("\n"))
        print("error:", "\n  ".join(lines), file=sys.stderr)
        if "--json" in arguments:
            print(json.dumps({"error": str(error)}))
        return error.exit_status if isinstance(error, NeuraleseError) else Exit.BAD_INPUT


def main() -> None:
    gc.set_threshold(100_000)  # the default spends a fifth of a replay looking for cycles
    sys.stdout, sys.stderr = forgiving(sys.stdout), forgiving(sys.stderr)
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
    for title, names in COMMANDS.items():
        group = Group.create_ordered(title)
        for place, name in enumerate(names):
            word, _, sub = name.partition("_")
            if word not in app:
                listed = App(name=word, group=group, sort_key=place, help=FAMILIES.get(word))
                app.command(listed)
            if sub:
                app[word].command(App(name=sub))
            _define(app[word][sub] if sub else app[word], name, arguments)
    return app


def _define(app: App, name: str, arguments: Sequence[str]) -> None:
    """Only the command that is called is imported. A listing reads the others' source."""
    words, module = name.split("_"), f"neuralese.commands.{name}"
    if list(arguments[: len(words)]) == words:
        app.default(command_of(import_module(module)))
    elif name not in FAMILIES and set(arguments) <= {words[0], *app.help_flags}:
        source = files("neuralese.commands").joinpath(f"{name}.py").read_bytes()
        function = next(
            node
            for node in ast.parse(source).body
            if isinstance(node, ast.FunctionDef) and node.name == name
        )
        app.help = (ast.get_docstring(function) or "").partition("\n")[0]
