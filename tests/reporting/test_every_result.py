"""Each kind of result as a page, a repr and a frame, and several results together."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import neuralese
from neuralese.commands.compare import compare
from neuralese.reporting import charts, diagrams
from neuralese.spec.about import About
from neuralese.spec.repair import Movement, RepairResult
from neuralese.spec.witness import LabelledWitness
from tests.reporting.pages import HOSTILE, read

LINEAR = {"dynamics": "linear"}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(source):
    neuralese.report(source, out="page.html")
    return read(Path("page.html"))


def parity():
    swap, eye = np.eye(2)[::-1], np.eye(2)
    np.savez("parity.npz", operators=np.array([eye, swap]), readout=eye, initial=eye[:1])
    return "parity.npz"


def repaired(_):
    about = About(model="old.npz", task="parity")
    return RepairResult.model_validate(
        dict.fromkeys(("reason", "certificate"))
        | dict.fromkeys(("notes", "letters", "classes"), ())
        | {"subject": about, "verdict": "repaired", "proved_depth": "all", "weight_change": 0.25}
        | {"changes": (Movement(name="bias", norm=2.0, distance=0.5),), "out": "new.npz"}
        | {"steps": 9, "seed": 0}
    )


KINDS = {
    "loops": (lambda d: neuralese.loops(*d, **LINEAR), "Accuracy after each loop"),
    "patch": (lambda _: neuralese.patch(parity(), "parity", **LINEAR), "The state patch beats"),
    "transport": (
        lambda _: neuralese.transport(parity(), parity(), "parity", **LINEAR),
        "Against the best label baseline",
    ),
    "kernel": (lambda d: neuralese.kernel(d[0], **LINEAR), "Words show 2 of the state's 2"),
    "minimize": (lambda _: neuralese.minimize("dihedral-4"), "States needed: 8 of the 8 given."),
    "trajectories": (
        lambda _: neuralese.trajectories(
            0.5 ** np.arange(20.0)[None, :, None] * np.ones((1, 1, 2))
        ),
        "Runs of",
    ),
    "learn": (
        lambda _: neuralese.learn(parity(), task="parity", **LINEAR),
        "The model is a machine of 2 states on every word of any length. This is the task's",
    ),
    "repair": (repaired, "lie 25.00% from the old."),
    "init": (lambda _: neuralese.init("fresh"), "Result of init"),
    "compare": (lambda d: compare([repaired(d)] * 2), "2 results of repair"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_page_a_repr_and_a_frame(drift, kind):
    make, says = KINDS[kind]
    result = make(drift)
    Path("saved.json").write_text(result.model_dump_json(), encoding="utf-8")
    page = page_of(result)
    assert says in page.text
    assert page_of("saved.json").text == page.text
    assert not page.all("script")
    neuralese.report(result, out="page.md")
    assert re.fullmatch(r"<\w+ .{1,400}>", repr(result))
    assert result.to_frame().height == len(result.to_rows()) > 0
    assert "<script" not in result._repr_html_()


def test_a_study_and_its_ledger_can_be_reported_from_json(compared, tmp_path):
    for result in (neuralese.study("curves"), neuralese.replay()):
        Path("saved.json").write_text(result.model_dump_json(), encoding="utf-8")
        assert page_of("saved.json").text == page_of(result).text
        assert "fail" in result.to_frame()["outcome"]
    assert "✗ Study curves: measured, complete" in page_of(neuralese.study("curves")).text


def test_a_page_leads_with_the_model_the_word_and_both_answers(certified):
    word = ("b", *["a"] * 254, "c")
    found = LabelledWitness(start=0, word=word, expected="even", decided="odd")
    text = page_of(certified.model_copy(update={"witness": found, "witnesses": (found,)})).text
    assert re.search(r"model \S*drift.npz task \S*task.json ✗ Refuted", text)
    assert "of length 256, from state 0 b ( a ) ×254 c expected even given odd ✓ Proved" in text
    long = found.model_copy(update={"word": tuple(map(str, range(1000)))})
    result = certified.model_copy(update={"witness": long, "witnesses": (long,)})
    assert "231 … 760 letters left out … 992" in page_of(result).text
    assert len(repr(result)) < 200


def test_the_kind_decides_and_not_the_keys(audited, cli):
    document = json.loads(audited.model_dump_json())
    for change, message in [({"kind": "depth"}, "not a whole"), ({"kind": "new"}, "kind 'new'")]:
        Path("saved.json").write_text(json.dumps(document | change))
        ran = cli("report", "saved.json", "--out", "page.html")
        assert (ran.status, message in ran.err) == (2, True)


@pytest.mark.parametrize("text", ["[" * 200_000, '{"a":' * 100_000 + "1" + "}" * 100_000], ids="ab")
def test_deeply_nested_json_is_bad_input(cli, text):
    Path("deep.json").write_text(text)
    ran = cli("report", "deep.json", "--out", "page.html")
    assert (ran.status, "recursion limit" in ran.err) == (2, True)


def test_a_full_disk_leaves_the_earlier_page(audited, monkeypatch):
    def half(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError(28, "No space left on device")

    Path("pages").mkdir()
    Path("pages/page.html").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises((OSError, neuralese.NeuraleseError), match="No space"):
        neuralese.report(audited, out="pages/page.html")
    assert [path.read_text() for path in Path("pages").iterdir()] == ["earlier"]


def test_several_results_give_one_table_and_one_overlay(drift, audited, cli):
    short = neuralese.audit(*drift, **LINEAR, history=2, horizon=2)
    frame = compare({1: audited, 2: short}).to_frame()
    assert frame["name", "verdict", "errors", "witness_length"].rows() == [
        ("1", "refuted", 11, 7),
        ("2", "holds", 0, None),
    ]
    for name, result in {"long": audited, "short": short}.items():
        Path(f"{name}.json").write_text(result.model_dump_json(), encoding="utf-8")
    assert cli("report", "long.json", "b=short.json", "--out", "page.html").status == 0
    page = read(Path("page.html"))
    assert "✗ Of 2 results: 1 holds, 1 refuted." in page.text
    assert ["b", "holds", "0"] in [row[:3] for row in page.rows]
    assert (len(page.all("svg")) - len(page.all("li")), len(page.all("polyline"))) == (2, 3)
    assert HOSTILE in page_of({HOSTILE: audited, **dict.fromkeys(range(13), short)}).text
    with pytest.raises(neuralese.InputError, match="of one kind, and are of audit and minimize"):
        compare([audited, neuralese.minimize("parity")])


def test_a_frame_of_any_table(audited):
    assert audited.to_frame()["errors"].sum() == audited.errors
    assert audited.to_frame("lengths")["length"].to_list() == list(range(9))
    with pytest.raises(neuralese.InputError, match=r"no table 'rows'; it has: .*cells"):
        audited.to_frame("rows")


def test_a_thinned_heat_map_keeps_every_error():
    errors = {(h, k): h * k % 2 for h in range(101) for k in range(70)}
    drawn = charts.heat_map("", errors)
    assert sum(cell.errors for _, row in drawn.rows for cell in row) == sum(errors.values())


@pytest.mark.parametrize("task", ["parity", "tomita-3", "dihedral-4", "symmetric-4", "mod-5"])
def test_a_diagram_has_every_state_apart_and_every_arrow(task):
    machine = neuralese.minimize(task).quotient
    drawn = diagrams.diagram(machine, machine["classes"])
    places = np.array([node.at for node in drawn.nodes])
    gaps = np.abs(places[:, None] - places) + 999 * np.eye(len(places))
    assert gaps.min() > 2 * diagrams.RADIUS
    edges = {edge for row in machine["transitions"] for edge in enumerate(row)}
    assert len(drawn.arrows) == len(edges) + len(machine["starts"])


def test_a_large_machine_is_listed_and_says_so():
    assert "Not drawn: it has over 32 states" in page_of(neuralese.minimize("mod-300")).text
