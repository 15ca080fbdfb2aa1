"""Nested fields, parts, other tools' logs, and files that were once refused or misread.

`logs/` holds the output of lm-evaluation-harness 0.4.13 (its dummy model) and of Inspect 0.3.299
(its mock model; the events are left out of the JSON log). The expected scores are those that the
two programs printed.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from neuralese.commands.observations import table_files
from neuralese.impl.evidence.gates.references import check_references
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError

LOGS = Path(__file__).parent / "logs"
GATE = {"id": "g", "layer": "assay", "says": "?", "check": {"value": {"count": "rows"}, "above": 0}}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contract(rows, columns, gates=(GATE,), **spec):
    tables = {"t": {"rows": rows, "columns": columns} | spec}
    fields = {"study": "s", "title": "t", "seeds": [1, 2], "tables": tables, "gates": gates}
    return Contract.model_validate_json(json.dumps(fields))


def read(data, rows, columns, **spec):
    table = ingest(contract(rows, columns, **spec), {"t": data}, "evaluation")["t"]
    return {name: column.values.tolist() for name, column in table.items()}


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def lines(name, rows):
    return saved(name, "".join(json.dumps(row) + "\n" for row in rows))


def test_nested_fields_are_read_by_path():
    rows = [{"doc": {"id": i, "a.b": {"c": 2 * i}}, "out": [["x", "y" * i]]} for i in (1, 2)]
    pl.DataFrame(rows).write_parquet("a.parquet")
    columns = {"doc.id": "count", "double": "count", "last": "text"}
    paths = {"double": "doc.a.b.c", "last": "out.0.-1"}
    for data in (rows, lines("a.jsonl", rows), "a.parquet", pl.DataFrame(rows)):
        found = read(data, 2, columns, paths=paths)
        assert found == {"doc.id": [1, 2], "double": [2, 4], "last": ["y", "yy"]}
    with pytest.raises(InputError, match=r"has no column 'doc\.idd'; it has 'doc', 'out'"):
        read(rows, 2, {"doc.idd": "count"})
    with pytest.raises(InputError, match="row 2, column 'x': the cell is missing"):
        read([{"a": {"x": 0.5}}, {"a": {}}], 2, {"x": "number"}, paths={"x": "a.x"})


ARMS = {"seed": "seed", "arm": ["a", "b"], "x": "count"}


def test_one_part_for_each_arm_and_seed():
    files = {(a, s): saved(f"{a}{s}.csv", f"x\n{s}\n") for a in "ab" for s in (1, 2)}
    expected = {"seed": [1, 2, 1, 2], "arm": ["a", "a", "b", "b"], "x": [1, 2, 1, 2]}
    nested = {arm: {seed: files[arm, seed] for seed in (1, 2)} for arm in "ab"}
    typed = table_files(*(f"t@{a}@{s}={file}" for (a, s), file in files.items()))["t"]
    for data in (files, nested, typed):
        assert read(data, 4, ARMS) == expected
    named = table_files("t@arm:p q=a1.csv", "t@arm:r=a2.csv")["t"]
    assert read(named, 2, {"arm": "text", "x": "count"})["arm"] == ["p q", "r"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({("a", 1): "x.csv", ("a", 2): "x.csv"}, "x.csv is given for both seed 1 and 2"),
        ({("a", 1): "x.csv", ("b", 1): "./x.csv"}, "is given for both arm a and b"),
        ({"a": "x.csv", "c": "x.csv"}, "the label 'c' is neither a seed"),
        ({("a", "b"): "x.csv"}, "two values of 'arm'"),
        ({("a", 1): [{"arm": "b", "x": 1}]}, "it was given for arm a, but says 'b'"),
    ],
)
def test_wrong_labels(data, message):
    saved("x.csv", "x\n1\n")
    with pytest.raises(InputError, match=message):
        read(data, 4, ARMS)


def test_samples_of_lm_evaluation_harness():
    choice, free = sorted(LOGS.glob("samples_*.jsonl"))
    columns = {"task": "text", "doc_id": "count", "acc": "boolean", "doc.meta.level": [0, 1]}
    found = read(choice, 6, columns)
    assert (set(found["task"]), round(np.mean(found["acc"]), 4)) == ({"sums_choice"}, 0.1667)
    columns = {"filter": ["strict", "loose"], "exact_match": "fraction", "resps.0.0": "text"}
    scores = pl.DataFrame(read(free, 12, columns)).drop("resps.0.0").group_by("filter").mean()
    assert dict(scores["filter", "exact_match"].rows()) == {"strict": 0, "loose": 1 / 3}


@pytest.mark.parametrize("name", ["one_scorer.eval", "one_scorer.json"])
def test_logs_of_inspect(name):
    columns = {"id": "count", "epoch": [1, 2], "model": "text", "score": "boolean", "said": "text"}
    found = read(LOGS / name, 8, columns, key=["id", "epoch"], paths={"said": "output.completion"})
    assert (np.mean(found["score"]), set(found["model"])) == (0.625, {"mockllm/model"})
    assert sorted(found["said"]) == ["", "1", "1", "3", "5", "7", "9", "x 3 y"]


def test_each_scorer_of_inspect_is_a_column():
    found = read(LOGS / "two_scorers.eval", 8, {"includes": "boolean", "f1": "fraction"})
    assert (np.mean(found["includes"]), np.mean(found["f1"])) == (0.75, 0.6875)


def test_a_failed_or_damaged_log_is_refused():
    log = json.loads((LOGS / "one_scorer.json").read_text(encoding="utf-8"))
    with pytest.raises(InputError, match="the status 'error'"):
        read(saved("a.json", json.dumps(log | {"status": "error"})), 8, {"score": "boolean"})
    whole = (LOGS / "one_scorer.eval").read_bytes()
    for damaged in (whole[:5000], whole[:3000] + bytes(3000) + whole[6000:]):
        Path("a.eval").write_bytes(damaged)
        with pytest.raises(InputError, match="cannot be read as an Inspect log"):
            read("a.eval", 8, {"score": "boolean"})


def test_empty_generations_and_nan_are_stored_from_any_form():
    rows = [{"i": 1, "said": "", "x": float("nan")}, {"i": 2, "said": "no", "x": 0.5}]
    columns = {"i": "count", "said": "text", "x": "number"}
    for data in (
        rows,
        pl.DataFrame(rows),
        saved("polars.csv", pl.DataFrame(rows).write_csv()),
        saved("pandas.csv", "i,said,x\n1,,\n2,no,0.5\n"),
        saved("r.csv", '"i","said","x"\n1,"",NA\n2,"no",0.5\n'),
        lines("a.jsonl", rows),
        lines("null.jsonl", [{"i": 1, "said": None, "x": None}, rows[1]]),
    ):
        assert str(read(data, 2, columns)) == "{'i': [1, 2], 'said': ['', 'no'], 'x': [nan, 0.5]}"
    with pytest.raises(InputError, match="row 1, column 'said': the cell is empty"):
        read(rows, 2, columns, key=["said"])
    with pytest.raises(InputError, match="row 3, column 'x': the cell is missing"):
        read(saved("cut.csv", "i,said,x\n1,a,0.5\n2,b"), 2, columns)


def test_low_precision_tensors():
    import torch

    for dtype in (torch.bfloat16, torch.float16, torch.float8_e4m3fn):
        x = torch.tensor([0.5, -3.0], requires_grad=True).to(dtype)
        for data in ({"x": x}, {"x": list(x)}, [{"x": one} for one in x]):
            assert read(data, 2, {"x": "number"}) == {"x": [0.5, -3.0]}


SAID = {"i": "count", "said": "text"}


@pytest.mark.parametrize("separator", "\t,")
def test_stray_quotes_never_merge_rows(separator):
    said = ['"an opening', "plain", 'a closing"', 'a 5" nail']
    text = f"i{separator}said\n" + "".join(f"{i}{separator}{s}\n" for i, s in enumerate(said))
    assert read(saved("a.tsv", text), 4, SAID)["said"] == said
    quoted = f'4{separator}"two\nlines, ""quoted"""\n'
    with pytest.raises(InputError, match=r"row 2 has a stray quote \(it runs over 3 lines"):
        read(saved("a.tsv", text + quoted.replace(",", "")), 5, SAID)


@pytest.mark.parametrize("separator", "\t,;")
def test_properly_quoted_cells_keep_their_text(separator):
    said = ["two\nlines", 'say "no"', "a,b\tc;d", '"', "one\n\nand, two\nthree"]
    text = pl.DataFrame({"i": range(5), "said": said}).write_csv(separator=separator)
    assert read(saved("a.csv", text), 5, SAID)["said"] == said


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "text",
    ['{"x": 1, "x": 0}', '{"x": 1, "\\u0078": 0}', '{"a": {"x": 1, "x": 0}, "x": 1}'],
)
def test_a_repeated_key_is_refused(name, text):
    with pytest.raises(InputError, match="the key 'x' occurs twice"):
        read(saved(name, text), 1, {"x": "count"})


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_deep_nesting_is_refused(name):
    with pytest.raises(InputError, match="nested too deeply"):
        read(saved(name, '{"x": ' + "[" * 100_000 + "]" * 100_000 + "}"), 1, {"x": "count"})


def test_a_kind_decides_what_a_row_is():
    row = {"kind": "survey", "witness": None, "entry_errors": 0, "proved_depth": "all"}
    assert read([row], 1, {"proved_depth": "text"}) == {"proved_depth": ["all"]}


def test_every_problem_of_a_file_is_reported_at_once():
    text = "i,arm,ok,p\n1,a,yes,0.5\n1,c,maybe,1.5\n2,a,no,high\n"
    columns = {"i": "count", "arm": ["a", "b"], "ok": "boolean", "p": "fraction", "n": "count"}
    with pytest.raises(InputError) as error:
        read(saved("a.csv", text), 4, columns, key=["i"])
    assert [line.removeprefix("table t: ") for line in str(error.value).splitlines()] == [
        "a.csv has no column 'n'; it has 'i', 'arm', 'ok', 'p'",
        "a.csv, row 3, column 'arm': 'c' is not one of a, b",
        "a.csv, row 3, column 'ok': 'maybe' is not true or false, 1 or 0",
        "a.csv, row 4, column 'p': 'high' is not a number",
        "a.csv, row 3, column 'p': 1.5 is not a fraction, from 0 to 1",
        "a.csv, row 3 duplicates a.csv, row 2: i=1",
        "it has 3 rows and the contract froze 4: rows are missing",
    ]


def test_every_problem_of_the_gates_is_reported_at_once():
    value = {"mean": "y", "where": {"arm": "c"}}
    gates = [GATE | {"check": {"value": value, "above": 0}}, GATE | {"id": "h", "requires": ["k"]}]
    with pytest.raises(InputError, match=r"column 'y'.*\n.*arm 'c'.*\n.*prerequisite 'k'"):
        check_references(contract(4, ARMS, gates))


@pytest.mark.parametrize("level", ["caf\u00e9", "cafe\u0301"])
def test_an_accent_may_be_composed_or_not(level):
    rows = [{"arm": "caf\u00e9"}, {"arm": "cafe\u0301"}]
    assert read(rows, 2, {"arm": [level]}) == {"arm": [level] * 2}
