"""Results of several seeds or checkpoints, as one table and as curves on shared axes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from neuralese.reporting.fields import Row, flatten, listing, telling_columns
from neuralese.reporting.findings import findings_of
from neuralese.reporting.shapes import Findings, Plot
from neuralese.spec.base import Result
from neuralese.spec.words import word_text

_VERDICTS = {"pass": "holds", "fail": "refuted", "indeterminate": "undecided"}


def table_of(results: Mapping[str, Result]) -> list[Row]:
    """One row for each result: its single values, with its witness as text."""
    return [_row(name, result) for name, result in results.items()]


def overlay(results: Mapping[str, Result]) -> Findings:
    found = {name: findings_of(result) for name, result in results.items()}
    first, *_ = each = list(found.values())
    plots: dict[str, Plot] = {}
    for name, findings in found.items():
        for plot in (plot for plot in findings.plots if plot.overlaid):
            shared = plots.setdefault(plot.title, replace(plot, series=dict.fromkeys(found, ())))
            own = next(iter(plot.series.values()), ())
            plots[plot.title] = replace(shared, series={**shared.series, name: own})
    headlines = {name: findings.headline for name, findings in found.items()}
    tones = [findings.tone for findings in each]
    tally = [f"{tones.count(tone)} {word}" for tone, word in _VERDICTS.items() if tone in tones]
    return Findings(
        title=f"{first.title}: {len(results)} results",
        tone=next(tone for tone in ("fail", "indeterminate", "pass") if tone in tones),
        headline=f"Of {len(results)} results: {', '.join(tally)}.",
        subject={
            k: v for k, v in first.subject.items() if all(f.subject.get(k) == v for f in each)
        },
        limits=[f"{name}: {limit}" for name, f in found.items() for limit in f.limits],
        tables=[listing("", telling_columns(table_of(results)))],
        plots=list(plots.values()),
        maps=[
            replace(map_, title=f"Errors of {name}") for name, f in found.items() for map_ in f.maps
        ],
        facts=headlines if len(set(headlines.values())) > 1 else {"each": first.headline},
    )


def _row(name: str, result: Result) -> Row:
    findings = findings_of(result)
    row: dict[str, Any] = {"name": name, "verdict": _VERDICTS[findings.tone]}
    if hasattr(result, "witness"):
        row |= {"witness_length": None, "witness": None}
    for failure in findings.failures[:1]:
        word = failure.witness.word
        row |= {"witness_length": len(word), "witness": word_text(word, 40), **failure.answers}
    values, tables = flatten(result.model_dump(mode="json", warnings=False))
    for key, value in values.items():
        if not isinstance(value, list) and key.partition(".")[0] not in ("kind", "witness", "name"):
            row[key] = value
    row |= {f"accuracy_at_{r['depth']}": r["accuracy.value"] for r in tables.get("depths", ())}
    row |= {f"gate.{gate['id']}": gate["outcome"] for gate in tables.get("gates", ())}
    for table in (table for table in tables if table.endswith("arms")):
        row |= {f"{table}.{arm['arm']}": arm["value"] for arm in tables[table]}
    return row
