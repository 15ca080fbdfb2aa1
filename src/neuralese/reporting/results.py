"""The paper's results beside ours: run this module to print docs/paper/results.md."""

import sys

from neuralese.checks.replay import replay_ledger
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.studies.imports import PACKAGE
from neuralese.reporting.branches import BRANCHES, reproductions
from neuralese.reporting.comparisons import TOLERANCE
from neuralese.reporting.rendering import render
from neuralese.reporting.studies import study_views


def results_page() -> str:
    ledger = Ledger(PACKAGE / "ledger")
    runs = replay_ledger(ledger).studies
    return render(
        "results.md",
        reproductions=list(reproductions(BRANCHES, runs)),
        studies=study_views(ledger, runs),
        tolerance=TOLERANCE,
    )


if __name__ == "__main__":
    sys.stdout.buffer.write(results_page().encode())
