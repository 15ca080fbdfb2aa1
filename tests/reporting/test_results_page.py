from pathlib import Path

from neuralese.checks.replay import replay_ledger
from neuralese.commands.ledgers import open_ledger
from neuralese.reporting.branches import BRANCHES, Branch, reproductions
from neuralese.reporting.results import results_page
from neuralese.reporting.studies import study_views

PAGE = Path(__file__).parents[2] / "docs" / "paper" / "results.md"
FINISHED = ("complete", "stopped_at_calibration")


def test_the_page_is_what_the_ledger_gives():
    assert PAGE.read_text(encoding="utf-8") == results_page(), (
        "run: python -m neuralese.reporting.results > docs/paper/results.md"
    )


def test_each_of_the_papers_tables_stands_beside_ours():
    ledger = open_ledger(None, bundled=True)
    studies = study_views(ledger, replay_ledger(ledger).studies)
    repeated = [
        study
        for study in studies
        if len(study.records) > 1 and study.records[-1].judged.outcome.status in FINISHED
    ]
    assert repeated
    for study in repeated:
        assert any(row.comparable or row.one_sided for row in study.rows), study.name
        assert all(table.pairs for table in study.tables), study.name


def test_every_branch_has_a_row_whose_verdict_follows_from_the_gates():
    runs = replay_ledger(open_ledger(None, bundled=True)).studies
    rows = {row.branch.name: row for row in reproductions(BRANCHES, runs)}
    assert set(rows) == {run.outcome.name for run in runs if run.outcome.provenance == "reported"}
    assert rows["completion-surface"].verdict == "Yes"
    assert rows["observable-kernel"].opposite == ("control-d4-512", "control-relation")
    assert rows["semantic-retraction"].verdict == "The paper has no result"
    (lucky,) = reproductions([Branch("completion-surface", "", "completion-surface", "")], runs)
    assert (lucky.verdict, lucky.opposite) == ("Partly", ("W0", "C0"))
