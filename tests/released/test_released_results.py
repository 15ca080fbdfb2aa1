"""Results that the first release saved, without a `kind`, still open, report and record."""

from pathlib import Path

import pytest

import neuralese
from neuralese.impl.evidence.ingest.readers import read as read_rows
from neuralese.reporting.saved import read_result
from tests.reporting.pages import read

RESULTS = Path(__file__).parent / "results"


@pytest.mark.parametrize(
    ("kind", "says"),
    [
        ("audit", "Wrong on a word of length 7. Right on every word of length 1 to 6."),
        ("certify", "✓ Proved right length 1 to 6 ✗ Broken length 7"),
        ("check", "✓ Valid. Right on every word of length 1 to"),
        ("depth", "Some sampled words are wrong."),
    ],
)
def test_it_opens_and_reports(tmp_path, kind, says):
    path = RESULTS / f"{kind}.json"
    assert '"kind"' not in path.read_text(encoding="utf-8")
    assert read_result(path).kind == kind
    neuralese.report(path, out=tmp_path / "page.html")
    assert says in read(tmp_path / "page.html").text


@pytest.mark.parametrize("kind", ["audit", "certify"])
def test_it_is_a_row_of_observations(kind):
    sheet = read_rows(RESULTS / f"{kind}.json", {"length": "witness_length", "all": "all_depths"})
    assert sheet.cells.rows() == [("7", "false")]
