import math

import numpy as np
import pytest

import neuralese
from neuralese.reporting import charts
from neuralese.reporting.rendering import markdown_text
from tests.reporting.pages import HOSTILE, read


def page_of(source, tmp_path):
    neuralese.report(source, out=tmp_path / "page.html")
    return read(tmp_path / "page.html")


def test_an_audit_shows_its_surface_and_its_eroding_margin(audited, tmp_path):
    page = page_of(audited, tmp_path)
    assert "Wrong on a word of length 7. Right on every word of length 1 to 6." in page.text
    assert ["3", "0", "0", "0", "0", "1"] in page.rows
    assert ["4", "0", "0", "0", "1", "9"] in page.rows
    heights = [float(point.split(",")[1]) for point in page.all("polyline")[0]["points"].split()]
    zero = next(path for path in page.all("path") if path.get("class") == "zero")
    assert heights == sorted(heights)
    assert heights[-2] < float(zero["d"].split()[1].split("H")[0]) < heights[-1]
    assert HOSTILE in page.text
    assert not page.all("script")


def test_a_saved_result_gives_the_objects_page(audited, certified, tmp_path):
    for result in (audited, certified):
        saved = tmp_path / "result.json"
        saved.write_text(result.model_dump_json(indent=1), encoding="utf-8-sig", newline="\r\n")
        assert page_of(saved, tmp_path).text == page_of(result, tmp_path).text


def test_a_saved_audit_may_hold_margins_that_are_not_finite(drift, tmp_path):
    arrays = dict(np.load(drift[0]))
    np.savez(drift[0], **arrays | {"operators": 0 * arrays["operators"]})
    result = neuralese.audit(*drift, dynamics="projective", history=1, horizon=1)
    (tmp_path / "audit.json").write_text(result.model_dump_json())
    assert "Not drawn, because not finite: 1" in page_of(tmp_path / "audit.json", tmp_path).text


@pytest.mark.parametrize(
    ("changes", "bracket"),
    [
        ({}, "✓ Proved right length 1 to 6 ✗ Broken length 7"),
        ({"proved_depth": 2}, "length 1 to 2 ? Undecided length 3 to 6 ✗ Broken length 7"),
        ({"proved_depth": 0, "witness": None, "margins": ()}, ". ? Undecided length 1 and over"),
        ({"proved_depth": "all", "witness": None, "margins": ()}, "✓ Proved right any length"),
    ],
)
def test_the_bracket(certified, tmp_path, changes, bracket):
    assert bracket in page_of(certified.model_copy(update=changes), tmp_path).text


def test_a_certificate_is_not_shown_as_checked(drift, tmp_path, cli):
    proof = tmp_path / "proof.json"
    neuralese.certify(*drift, dynamics="linear", depth=3, out=proof)
    text = page_of(proof, tmp_path).text
    assert "Not checked here" in text
    assert "✓" not in text
    assert "✓ Valid." in page_of(neuralese.check(proof, *drift, dynamics="linear"), tmp_path).text
    proof.write_text(proof.read_text().replace('"linear"', '"tanh"'))
    ran = cli("report", proof, "--out", tmp_path / "page.html")
    assert (ran.status, "altered" in ran.err) == (1, True)


def test_a_sampled_audit_has_a_depth_curve(drift, tmp_path):
    page = page_of(neuralese.depth(*drift, dynamics="linear", depths=[1, 4, 24]), tmp_path)
    assert "Some sampled words are wrong" in page.text
    assert [len(line["points"].split()) for line in page.all("polyline")] == [3, 3, 3]


def test_the_summary_of_an_audit(audited, tmp_path):
    assert neuralese.report(audited, out=tmp_path / "audit.md").format == "markdown"
    assert "| broken | length 7 |" in (tmp_path / "audit.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "neither"),
        ("[1]", "neither"),
        ('{"kind": "audit", "decisions": 3}', "errors: Field required"),
    ],
)
def test_another_file_is_refused(tmp_path, cli, content, message):
    (tmp_path / "other.json").write_text(content)
    ran = cli("report", tmp_path / "other.json", "--out", tmp_path / "page.html")
    assert (ran.status, message in ran.err) == (2, True)


def test_another_object_is_refused(tmp_path):
    for source in (3, [3], {"decisions": 3}):
        with pytest.raises(neuralese.InputError, match="there is no report for"):
            neuralese.report(source, out=tmp_path / "page.html")


def test_a_long_curve_is_thinned_and_keeps_its_dip():
    points = [(x, -1.0 if x == 4321 else 1.0) for x in range(10_000)]
    chart = charts.line_chart("", {"": points}, "x", "y", "margins")
    assert len(chart.curves[0].points) < 700
    assert max(y for _, y in chart.curves[0].points) == charts.BOTTOM


@pytest.mark.parametrize("value", [0.0, 5e-324, 1e-9, -3.0, 1.7e308, -1.7e308])
def test_any_finite_value_lands_in_the_picture(value):
    chart = charts.line_chart("", {"": [(0, value), (1, -value)]}, "x", "y", "margins")
    assert all(charts.TOP <= y <= charts.BOTTOM for _, y in chart.curves[0].points)
    assert all(math.isfinite(y) for y, _ in chart.y_ticks)


def test_a_large_surface_keeps_its_far_corner():
    drawn = charts.heat_map("", {(h, k): int(h + k == 198) for h in range(100) for k in range(100)})
    assert drawn.thinned
    assert drawn.rows[-1][1][-1].errors == 1


def test_markdown_makes_no_mention_or_bare_link():
    assert markdown_text("@team\nhttps://x www.y a_b _c_") == (
        r"@&#8203;team https\://x www\.y a_b \_c\_"
    )
