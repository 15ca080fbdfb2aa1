from pathlib import Path

from neuralese.checks.replay import replay_ledger
from neuralese.commands.ledgers import open_ledger
from neuralese.reporting.results import results_page
from neuralese.reporting.studies import study_views

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
FINISHED = ("complete", "stopped_at_calibration")


def test_the_page_is_what_the_ledger_gives():
    assert PAGE.read_text(encoding="utf-8") == results_page(), (
        "run: python -m neuralese.reporting.results > docs/results.md"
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
