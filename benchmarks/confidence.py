"""Coverage of the confidence bounds, and the time and memory to record a million rows with one.

Run it from the project's root: python -m benchmarks.confidence coverage, or record.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import neuralese
from tests.impl.evidence.simulated import LEAD, SCENARIOS, bound, hard_items, value_of

CONTRACT = """
study = "large"
title = "A million rows"
[tables.rows]
rows = 1_000_000
key = ["arm", "item"]
columns = {{ arm = ["a", "b"], item = "count", x = "{kind}" }}
[[gates]]
id = "lead"
layer = "scientific"
says = "The lead is more than noise"
check.value.lower_bound.difference = [
  {{ {value}, where = {{ arm = "a" }} }},
  {{ {value}, where = {{ arm = "b" }} }},
]
check.value.units = ["item"]
check.above = 0
"""
CASES = [
    ("boolean", 'mean = "x"', "csv"),
    ("boolean", 'mean = "x"', "jsonl"),
    ("number", 'mean = "x"', "csv"),
    ("number", 'quantile = "x", q = 0.5', "parquet"),
]


def coverage(studies):
    for name, scenario in SCENARIOS.items():
        print("| {} | {:.1%} | {:.1%} |".format(name, *scenario.coverage(studies, seed=1)))
    shape = (studies, 500, 2, 1)
    columns = dict(zip(("study", "item", "arm"), np.indices(shape, sparse=True), strict=False))
    columns |= hard_items(1, 1)(np.random.default_rng(1), shape)
    plain, lower = (value_of(value, **columns) for value in (LEAD, bound("lower", LEAD)))
    print(
        f"No true lead, 500 items: {np.mean(plain >= 0.02):.1%} clear two points; "
        f"{np.mean(lower >= 0.02):.2%} of lower bounds do, and {np.mean(lower > 0):.1%} clear zero"
    )


def record():
    rng, item = np.random.default_rng(0), np.tile(np.arange(500_000), 2)
    x, arm = rng.normal(size=1_000_000), np.repeat(["a", "b"], 500_000)
    for kind, value, suffix in CASES:
        with tempfile.TemporaryDirectory() as folder:
            ledger, rows = Path(folder, "ledger"), Path(folder, f"rows.{suffix}")
            frame = pl.DataFrame({"arm": arm, "item": item, "x": x if kind == "number" else x > 0})
            getattr(frame, f"write_{suffix.replace('jsonl', 'ndjson')}")(rows)
            contract = ledger / "contracts" / "large.toml"
            contract.parent.mkdir(parents=True)
            contract.write_text(CONTRACT.format(kind=kind, value=value), encoding="utf-8")
            neuralese.freeze("large", ledger=ledger)
            neuralese.spend("large", ledger=ledger)
            command = [sys.executable, "-m", "neuralese", "record", "large", rows]
            child = subprocess.Popen([*command, "--ledger", ledger], stdout=subprocess.DEVNULL)
            _, status, used = os.wait4(child.pid, 0)
            assert status == 0
            seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
            print(f"{kind}, {value}, {suffix}: {seconds:.1f} CPU s, {megabytes:.0f} MB")
    start, leads = time.process_time(), x[:500_000] - x[500_000:]
    stats.bootstrap((leads,), np.mean, n_resamples=200, batch=20, method="percentile")
    seconds = (time.process_time() - start) * 9999 / 200
    print(f"scipy.stats.bootstrap of the mean lead, scaled to its 9,999 resamples: {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "record"])
    parser.add_argument("--studies", type=int, default=4000)
    arguments = parser.parse_args()
    coverage(arguments.studies) if arguments.part == "coverage" else record()
