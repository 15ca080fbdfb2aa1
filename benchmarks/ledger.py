"""The ledger at scale: ten thousand entries, and a million rows. `--scale 10` multiplies both."""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.canonical import digest_of, encode
from neuralese.impl.evidence.store.disk import blob_of
from neuralese.impl.evidence.store.history import new_entry
from neuralese.spec.contract import Contract


def contract(study, rows):
    def accuracy(mode):
        return {"mean": "correct", "where": {"mode": mode, "split": "ood"}, "by": ["seed"]}

    checks = {
        "accuracy": {"value": accuracy("full"), "at_least": "0.7", "k_of_n": [4, 5]},
        "lead": {"value": {"difference": [accuracy("full"), accuracy("shuffled")]}, "above": 0},
        "margin": {"value": {"mean": "margin"}, "above": 0},
        "tail": {"value": {"quantile": "margin", "q": "0.1", "by": ["seed"]}, "above": 0},
    }
    gates = [{"id": i, "layer": "scientific", "says": i, "check": c} for i, c in checks.items()]
    columns = {"seed": "seed", "mode": ["full", "shuffled"], "split": ["iid", "ood"]}
    columns |= {"item": "count", "correct": "boolean", "margin": "number"}
    table = {"rows": rows, "key": ["seed", "mode", "split", "item"], "columns": columns}
    fields = {"study": study, "title": study, "seeds": list(range(5)), "gates": gates}
    return Contract.model_validate_json(json.dumps(fields | {"tables": {"items": table}}))


def observations(rows):
    index, margin = np.arange(rows), np.random.default_rng(0).normal(1, 1, rows)
    design = {
        "seed": index % 5,
        "mode": np.array(["full", "shuffled"])[index // 5 % 2],
        "split": np.array(["iid", "ood"])[index // 10 % 2],
        "item": index // 20,
    }
    return pl.DataFrame(design | {"correct": margin > 0, "margin": margin})


def spent(path, rows):
    ledger = Ledger(path, create=True)
    ledger.freeze(contract("study", rows))
    ledger.spend("study")
    return ledger


def many_entries(path, entries):
    """One real study, then copies under other names, written without the writer's checks."""
    ledger = spent(path, 100)
    ledger.record("study", {"items": observations(100)})
    history = ledger.history()
    freeze, spend, result = (dict(history.entries[name]) for name in history.ancestry.order)
    head = history.ancestry.order[-1]
    for index in range(1, -(-entries // 3)):
        data = encode(contract(f"study-{index}", 100))
        (path / "objects" / digest_of(data)).write_bytes(data)
        head = put(path, freeze | {"contract": blob_of(data)}, head)
        head = put(path, spend | {"freeze": head, "nonce": secrets.token_hex(16)}, head)
        head = put(path, result | {"spend": head}, head)


def put(path, fields, parent):
    data = encode(new_entry(fields | {"parents": (parent,)}))
    (path / "entries" / f"{digest_of(data)}.json").write_bytes(data)
    return digest_of(data)


def timed(label, *arguments):
    """Time a command in a process started by a small one, so that its peak memory is its own."""
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "neuralese"]
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output([*command, *map(os.fspath, arguments)]))
    print(f"| {label} | {time.perf_counter() - start:.1f} | {kilobytes / 1024:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    scale = parser.parse_args().scale
    entries, rows = 10_000 * scale, 1_000_000 * scale
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    timed("`replay --bundled`", "replay", "--bundled")
    with tempfile.TemporaryDirectory() as folder:
        root, frame = Path(folder), observations(rows)
        many_entries(root / "many", entries)
        timed(f"`replay`, {entries:,} entries", "replay", root / "many")
        writers = {
            "csv": frame.write_csv,
            "jsonl": frame.write_ndjson,
            "parquet": frame.write_parquet,
        }
        for suffix, write in writers.items():
            write(file := root / f"items.{suffix}")
            ledger = spent(root / suffix, rows).path
            timed(
                f"`record`, {rows:,} rows, .{suffix}", "record", "study", file, "--ledger", ledger
            )
        timed(f"`replay`, {rows:,} rows", "replay", ledger)


if __name__ == "__main__":
    main()
