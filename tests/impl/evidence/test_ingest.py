"""Observations as people really save them give the clean file's table, or name the cause."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import neuralese
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.evidence.tables import to_bytes
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError
from tests.simulator import items

FRAME = pl.DataFrame(items())
CLEAN = FRAME.write_csv()


@pytest.fixture
def stored(project):
    contract = project.draft()
    return lambda data: to_bytes(ingest(contract, {"items": data}, "evaluation")["items"])


def saved(text, name="items.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Results, "run 3",,,\n,,,,\n' + CLEAN,
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("true", "1").replace("false", "0.0").replace("0.25", "25%"),
        FRAME.write_csv(quote_style="always"),
        FRAME.with_row_index("").select(reversed(["", *FRAME.columns])).write_csv(),
    ],
)
def test_saved_forms(stored, text):
    assert stored(saved(text)) == stored(items())


def test_other_containers(stored):
    FRAME.with_columns(pl.col("margin").cast(pl.Float32)).write_parquet("[a].parquet")
    halves = [saved(half.write_csv(), f"{i}.csv") for i, half in enumerate(FRAME.iter_slices(4))]
    for data in (
        "[a].parquet",
        saved(FRAME.write_ndjson().replace("\n", "\r\n\r\n"), "a.JSONL"),
        saved(FRAME.write_json(), "a.json"),
        halves,
        FRAME,
        FRAME.to_dict(as_series=False),
        {name: column.to_numpy() for name, column in FRAME.to_dict().items()},
        [
            row | {"margin": np.float32(row["margin"]), "seed": np.int64(row["seed"])}
            for row in items()
        ],
        {seed: FRAME.filter(seed=seed).drop("seed") for seed in (1, 2)},
    ):
        assert stored(data) == stored(items())


LINES = CLEAN.splitlines(keepends=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(LINES[:5]), "column 'seed' has no rows for seed 2"),
        ("".join(LINES[:-1]), "seed 2 has 3 rows and seed 1 has 4"),
        (
            CLEAN + LINES[2],
            "items.csv, row 10 duplicates items.csv, row 3: seed=1, mode=full, item=1",
        ),
        (
            "title\n\n" + CLEAN.replace("1,true", "1,", 1),
            "row 5, column 'correct': the cell is empty",
        ),
        (CLEAN.replace("2,full,0", "3,full,0"), "row 6, column 'seed': 3 is not one of 1, 2"),
        (CLEAN.replace("shuffled", "shufled", 1), "row 4, column 'mode': 'shufled' is not one of"),
        (
            CLEAN.replace("true", "maybe", 1),
            "row 2, column 'correct': 'maybe' is not true or false",
        ),
        (CLEAN.replace("0.25", "#N/A", 1), "row 2, column 'margin': '#N/A' is not a number"),
        (CLEAN.replace("full,1", "full,1.5", 1), "'1.5' is not a whole number"),
        (CLEAN.replace("full,1", "full,1.000", 1), "thousands separator"),
        (CLEAN.replace("full,1", "full,-1", 1), "-1 is not a count"),
        (CLEAN.replace(",", ";").replace("0.25", "1,250").replace("0.5", "2"), "or a thousands"),
        (CLEAN.replace("0.25", '"0,25"'), "among decimal commas"),
        (CLEAN.replace("0.5", "0,5"), "row 6 has 6 cells, and the header 5"),
        (CLEAN.replace("correct", "right"), "has no column 'correct'; it has 'seed', 'mode'"),
        (CLEAN.replace("margin", "margin,Margin"), "2 columns named 'margin'"),
        (LINES[0], "has no rows"),
        ("", "has no column"),
    ],
)
def test_faults_name_the_row_and_the_column(stored, text, message):
    with pytest.raises(InputError) as error:
        stored(saved(text))
    assert message in str(error.value)


def test_other_encodings_and_formats_name_the_cause(stored):
    for name, message in [
        (saved(CLEAN, encoding="utf-16"), "not UTF-8"),
        (saved(CLEAN, "a.xlsx"), "save it as .csv"),
        (saved(CLEAN, "a.parquet"), "cannot be read"),
        (saved(FRAME.write_ndjson() + "{", "a.jsonl"), "row 9 is not one JSON value"),
        ("absent.csv", "no such file"),
    ]:
        with pytest.raises(InputError, match=message):
            stored(name)


def test_a_refused_file_can_be_mended_and_recorded(project, cli):
    project.ready()
    assert cli("spend", "demo", "--weights", "train.py").status == 0
    assert cli("record", "demo", saved(CLEAN + LINES[2])).status == 2
    halves = [f"items@{s}={saved(FRAME.filter(seed=s).write_csv(), f'{s}.csv')}" for s in (1, 2)]
    ran = cli("record", "demo", *halves, "--json")
    assert (ran.status, [g["outcome"] for g in ran.json["gates"]]) == (0, ["pass", "fail", "pass"])


def test_a_file_given_for_the_wrong_seed_is_refused(stored):
    with pytest.raises(
        InputError, match="row 1, column 'seed': it was given for seed 1, but says '2'"
    ):
        stored({1: FRAME.filter(seed=2), 2: FRAME.filter(seed=1)})


def test_results_of_certify_become_rows(project):
    columns = {
        "seed": "seed",
        "proved_depth": "count",
        "all_depths": "boolean",
        "witness_length": "count",
    }
    check = {"value": {"min": "proved_depth"}, "at_least": 30}
    gates = [{"id": "deep", "layer": "scientific", "says": "?", "check": check}]
    fields = {"study": "s", "title": "t", "seeds": [1, 2], "gates": gates}
    tables = {"proofs": {"rows": 2, "columns": columns}}
    neuralese.freeze(Contract.model_validate_json(json.dumps(fields | {"tables": tables})))
    neuralese.spend("s")
    broken = {"proved_depth": 30, "entry_errors": 0, "witness": {"start": 0, "word": ["a"] * 48}}
    proved = {"kind": "repair", "proved_depth": "all"}
    files = {1: saved(json.dumps(broken), "1.json"), 2: saved(json.dumps(proved), "2.json")}
    assert neuralese.record("s", files).gates[0].outcome == "pass"
    table = project.ledger.study("s").tables["proofs"]
    assert table["witness_length"].values.tolist() == [48, 0]
    assert table["all_depths"].values.tolist() == [False, True]
