import pytest
from markdown_it import MarkdownIt

import neuralese
from tests.reporting.pages import HOSTILE, Page, read


def test_claims_and_gates_show_their_failures(recorded, cli):
    assert cli("report", "--out", "site/report.html").status == 0
    page = read(recorded.root / "site" / "report.html")
    assert "The register agrees" in page.text
    assert "✗ 1 refuted ✗ It works. works study demo" in page.text
    assert "domain D operations O interface hard history 4 horizon 0" in page.text
    assert "demo measured complete assay ✓ 1 pass scientific ✓ 1 pass ✗ 1 fail" in page.text
    assert "accuracy Every seed is accurate ✗ fail 0.5 to 1 (needs ≥ 0.9" in page.text
    assert page.text.index("Assay gates") < page.text.index("Scientific gates")
    assert "✓ pass 1 (needs = 1) compiled control" in page.text


def test_claims_come_first_by_status_with_ours_apart(compared):
    compared.ready()
    compared.finish()
    compared.claim("supported", id="ours-good", more='gates = ["margin"]')
    compared.claim("supported", id="theirs", study="curves", more='provenance = "reported"')
    compared.claim("refuted", id="ours-bad")
    neuralese.report(out="report.html")
    page = read(compared.root / "report.html")
    targets = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    assert targets[: targets.index("studies")] == [
        *("measured", "measured:refuted", "claim:lasts", "claim:ours-bad"),
        *("measured:supported", "claim:ours-good"),
        *("reported", "reported:supported", "claim:theirs"),
    ]
    links = {link["href"][1:] for link in page.all("a")}
    assert len(targets) == len(set(targets))
    assert {"gate:demo:accuracy", "gate:curves:deep", "claim:theirs"} <= links <= set(targets)
    assert not any("open" in details for details in page.all("details"))


def test_the_failing_part_of_a_compound_gate_is_marked(project):
    low, high = (f'{{ value = {{ {f} = "margin", table = "items" }}' for f in ("min", "max"))
    parts = (
        f"all = [{low}, above = 0.3 }}, {{ any = [{high}, above = 1 }}, {high}, above = 0 }}] }}]"
    )
    project.ready(edits={'value = { mean = "margin", table = "items" }, above = 0': parts})
    project.finish()
    project.claim("refuted")
    neuralese.report(out="report.html")
    shown = (
        "✗ fail all of these must hold: ✗ min of margin in items: 0.25 (needs > 0.3) "
        "✓ one of these must hold: ✗ max of margin in items: 0.5 (needs > 1) "
        "✓ max of margin in items: 0.5 (needs > 0)"
    )
    assert read(project.root / "report.html").text.count(shown) == 2


def test_a_stopped_study_shows_what_blocks_it_and_abandoned_freezes(project):
    project.ledger.freeze(project.draft(threshold="0.5"))
    project.ready(control=0)
    project.claim("not_evaluated")
    neuralese.report(out="report.html")
    text = read(project.root / "report.html").text
    assert "stopped at calibration" in text
    assert "– not evaluated Blocked by control." in text
    assert "abandoned freeze" in text


@pytest.mark.parametrize("name", ["report.html", "summary.md"])
def test_a_disagreement_opens_the_page_and_fails_the_command(recorded, cli, name):
    recorded.claim("supported", id="wishful")
    ran = cli("report", "--out", name, "--json")
    text = (recorded.root / name).read_text(encoding="utf-8")
    assert ran.status == 1
    assert text.index(ran.json["disagreements"][0]) < text.index("It works.")
    assert "register agrees" not in text


def test_a_tampered_ledger_gives_no_page(recorded, cli):
    verdicts = recorded.entry("result")[1]["verdicts"]
    recorded.forge("result", verdicts=verdicts | {"accuracy": "pass"})
    ran = cli("report", "--out", "report.html")
    assert (ran.status, "gate accuracy is recorded as pass" in ran.err) == (1, True)
    assert not (recorded.root / "report.html").exists()


@pytest.mark.parametrize("out", ["ledger/register.toml", "ledger/entries/a.html", "ledger"])
def test_a_page_never_lands_on_the_ledger(recorded, cli, out):
    assert cli("report", "--out", out).status == 2
    assert cli("verify").status == 0


def test_an_empty_ledger_has_a_page(project):
    neuralese.report(out="report.html")
    assert "No study has been frozen" in read(project.root / "report.html").text


def test_reported_stands_beside_measured_with_pictures(compared):
    neuralese.report(out="report.html")
    page = read(compared.root / "report.html")
    gate = next(row for row in page.rows if row and row[0].startswith("deep ≠ outcomes differ"))
    assert (gate[1][:11], gate[2][:11]) == ("✓ pass 0.95", "✗ fail 0.25")
    assert ["Plain arm", "4", "0.99", "1.0000"] in page.rows
    assert ["Plain arm", "64", "0.95", "≠ 0.5000"] in page.rows
    assert [HOSTILE, "8", "1", "–"] in page.rows
    assert ["1", "2", "12k"] in page.rows
    assert "differs by more than 0.05, or by more than 5% of a reported figure" in page.text
    assert "arm = plain_arm" in page.text
    assert "stored with the result as audit.json" in page.text
    assert "Margin along the witness" in page.text


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("depth = [", "dept = [", "unknown reported table 'dept'"),
        ('column = "accuracy"', 'column = "acc"', "unknown reported column"),
        ('mean = "accuracy"', 'mean = "acuracy"', "unknown column 'acuracy'"),
        ('"arm", ', "", "must together give the key"),
    ],
)
def test_a_misspelt_counterpart_is_named(compared, right, wrong, message):
    path = compared.path / "counterparts.toml"
    path.write_text(path.read_text().replace(right, wrong))
    with pytest.raises(neuralese.InputError, match=f"counterparts.toml.*{message}"):
        neuralese.report(out="report.html")


def test_users_text_stays_text_and_nothing_is_fetched(compared):
    neuralese.report(out="report.html")
    page = read(compared.root / "report.html")
    assert HOSTILE in page.text
    assert not {"script", "img", "link", "iframe"} & {tag for tag, _ in page.elements}
    assert all(link["href"].startswith("#") for link in page.all("a"))
    assert "url(" not in (compared.root / "report.html").read_text(encoding="utf-8")


def test_the_summary_keeps_users_text_in_its_cell(compared):
    neuralese.report(out="summary.md")
    markdown = (compared.root / "summary.md").read_text(encoding="utf-8")
    page = Page(MarkdownIt().enable("table").render(markdown))
    assert ["lasts", "✗ refuted", HOSTILE, "curves, unbound; cites deep"] in page.rows
    assert ["curves", "measured, complete, unbound", "", "", "✗ 1 fail", "deep"] in page.rows
    assert not {"script", "img", "a", "code", "strong"} & {tag for tag, _ in page.elements}
