"""Damaged input to each reader that we wrote. Only our own errors may come out."""

import io
import json
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuralese
from neuralese.impl.evidence import tables
from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.gates.references import check_references
from neuralese.impl.evidence.gates.vacuity import check_not_vacuous
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.evidence.shape import check_shape
from neuralese.impl.evidence.store import inventory
from neuralese.impl.evidence.store.canonical import encode
from neuralese.impl.evidence.store.history import parse_entry
from neuralese.impl.machines.load import load_task
from neuralese.spec.claims import Register
from neuralese.spec.contract import Contract
from neuralese.spec.errors import NeuraleseError
from tests.simulator import Project, items

TOKENS = [
    *(bytes([byte]) for byte in b'"\\\n\r,;[]{}<>/|=-.0 \x00\xff'),
    *(b"nan", b"1e999", b"-1", b"9" * 30, b"true", b"null", b'""', b"[]", b"{}", b"\\ud800", b"->"),
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(TOKENS) | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)
DOT = b"""digraph g { __start0 [label="" shape=none]; __start0 -> s0;
s0 [label="s0|x" shape=record]; s1 [label="s1|y"]; s0 -> s1 [label="a"]; s1 -> s0 [label=a]; }"""
TASK = {"alphabet": ["a"], "transitions": [[1, 0]], "observations": [0, 1], "starts": [0]}


def damaged(data, edits):
    for where, cut, inserted in edits:
        at = int(where * len(data))
        data = data[:at] + inserted + data[at + cut :]
    return data


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    """Each reader, by the name of its file, with a sample that it accepts."""
    project = Project(tmp_path_factory.mktemp("fuzz"))
    project.ready()
    project.claim("refuted")
    done = project.finish()
    contract, frame, parquet = done.contract, pl.DataFrame(items()), io.BytesIO()
    frame.write_parquet(parquet)

    def read_contract(path):
        read = read_toml(path, Contract)
        check_references(read)
        check_not_vacuous(read)
        encode(read)

    def read_rows(path):
        judge(contract, ingest(contract, {"items": path}, "evaluation"))

    def read_table(path):
        table = tables.from_bytes(path.read_bytes(), "table")
        check_shape(table, contract.tables["items"], contract)
        judge(contract, {"items": table})

    def read_entry(path):
        parse_entry(inventory.file_digest(path), path.read_bytes())

    return project.root, {
        "contract.toml": (read_contract, (project.path / "contracts/demo.toml").read_bytes()),
        "register.toml": (
            lambda p: read_toml(p, Register),
            (project.path / "register.toml").read_bytes(),
        ),
        "rows.csv": (read_rows, frame.write_csv().encode()),
        "rows.jsonl": (read_rows, frame.write_ndjson().encode()),
        "rows.parquet": (read_rows, parquet.getvalue()),
        "table": (read_table, tables.to_bytes(done.tables["items"])),
        "entry": (read_entry, project.entry("result")[0].read_bytes()),
        "SHA256SUMS": (
            lambda p: neuralese.release_check(p.parent),
            inventory.to_bytes({"a\\": "0" * 64}),
        ),
        "task.dot": (load_task, DOT),
        "task.json": (load_task, json.dumps(TASK).encode()),
    }


@pytest.mark.parametrize(
    "name",
    [
        "contract.toml",
        "register.toml",
        "rows.csv",
        "rows.jsonl",
        "rows.parquet",
        "table",
        "entry",
        "SHA256SUMS",
        "task.dot",
        "task.json",
    ],
)
def test_only_our_errors_come_out(readers, name):
    folder, (read, sample) = readers[0], readers[1][name]
    (folder / name).write_bytes(sample)
    read(folder / name)

    @given(EDITS)
    def survives(edits):
        (folder / name).write_bytes(damaged(sample, edits))
        with suppress(NeuraleseError):
            read(folder / name)

    survives()
