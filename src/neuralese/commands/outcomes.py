"""Studies and gates as text."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from neuralese.commands.text import View, table
from neuralese.spec.outcomes import GateOutcome, StudyOutcome
from neuralese.spec.reviews import Replay
from neuralese.spec.terms import Layer, Outcome


def words(term: str) -> str:
    return term.replace("_", " ")


def one_line(prose: str) -> str:
    """Prose that its author wrapped over several lines of a TOML file."""
    return " ".join(prose.split())


def show_replay(replay: Replay) -> View:
    titles = {
        "reported": "Reported studies (their authors' figures)",
        "measured": "Measured studies",
    }
    for provenance, title in titles.items():
        if studies := [study for study in replay.studies if study.provenance == provenance]:
            yield table(
                title, ["Study", "Status", *map(str.title, get_args(Layer))], map(_row, studies)
            )
    if replay.drafts:
        yield f"Not frozen as they stand: {', '.join(replay.drafts)}"
    if replay.reruns:
        rows = ((rerun.study, words(rerun.outcome), rerun.detail) for rerun in replay.reruns)
        yield table("Reruns from stored weights", ["Study", "Outcome", "Detail"], rows)
    bases = Counter(gate.basis for study in replay.studies for gate in study.gates)
    yield (
        f"{replay.entries:,} entries and {replay.objects:,} objects are intact; "
        f"{bases['recomputed']:,} gates recomputed, {bases['reported_only']:,} reported only; "
        f"{replay.history}."
    )


def show_study(study: StudyOutcome) -> View:
    yield f"{study.name}: {one_line(study.title)}"
    yield f"{study.provenance}, {_status(study)}; entry {study.entry[:12]}"
    yield from map(one_line, study.cautions)
    rows = (
        (_id(g, study), g.layer, _outcome(g.standing), one_line(g.says), gate_detail(g))
        for g in study.gates
    )
    yield table("", ["Gate", "Layer", "Outcome", "Asks", "Found"], rows)
    yield "; ".join(f"{part}: {_outcome(outcome)}" for part, outcome in study.success.items())


def gate_detail(gate: GateOutcome) -> str:
    if gate.blocked_by and gate.on_values != "not_evaluated":
        blockers = ", ".join(gate.blocked_by)
        return f"blocked by {blockers}; as a diagnostic only, {gate.on_values}: {gate.detail}"
    return gate.detail


def _id(gate: GateOutcome, study: StudyOutcome) -> str:
    notes = [
        words(mine)
        for mine, usual in ((gate.timing, study.timing), (gate.evidence, study.evidence))
        if mine != usual
    ]
    return f"{gate.id} ({', '.join(notes)})" if notes else gate.id


def _status(study: StudyOutcome) -> str:
    return ", ".join([words(study.status), *study.marks])


def _row(study: StudyOutcome) -> list[str]:
    layers = ([gate for gate in study.gates if gate.layer == layer] for layer in get_args(Layer))
    return [study.name, _status(study), *(_tally(gates, study) for gates in layers)]


def _tally(gates: Sequence[GateOutcome], study: StudyOutcome) -> str:
    counts = Counter(gate.standing for gate in gates if gate.timing == study.timing)
    parts = [
        f"{counts[outcome]} {_outcome(outcome)}" for outcome in get_args(Outcome) if counts[outcome]
    ]
    if later := len(gates) - counts.total():
        parts.append(f"+{later} post hoc")
    return ", ".join(parts) or "-"


def _outcome(outcome: Outcome) -> str:
    return "FAIL" if outcome == "fail" else words(outcome)
