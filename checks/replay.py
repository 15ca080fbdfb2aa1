"""Replay: every hash, every ordering rule and every gate of a ledger. No torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from neuralese.impl.evidence.judging import Judged, judge_run
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.history import History, Lifecycle
from neuralese.impl.evidence.store.survival import check_survival
from neuralese.spec.contract import Contract
from neuralese.spec.errors import EvidenceError, InputError
from neuralese.spec.reviews import Replay


@dataclass(frozen=True)
class Replayed:
    result: Replay
    studies: list[Judged]
    drafts: list[Contract]
    shallow: bool


def replay_ledger(
    ledger: Ledger,
    *,
    since: str | None = None,
    signers: Path | None = None,
    committed: bool = False,
) -> Replayed:
    """Raise `EvidenceError` at the first sign that the ledger is not what was recorded.

    With `committed`, every entry in the history of git's HEAD must survive.
    """
    if signers and since is None:
        raise InputError("--signers needs --since, with the file of signed heads")
    history = ledger.history()
    objects = ledger.check_objects(history)
    survival = check_survival(history, ledger.path, since=since, signers=signers, unasked=committed)
    if history.unacknowledged:
        raise EvidenceError(
            f"{history.unacknowledged[0].what} on branches that were merged, so both results "
            "are void; accept that with `neuralese acknowledge REASON`"
        )
    order = by_attempt({name: _followed(history, run) for name, run in history.runs.items()})
    studies = [judged for name in order for judged in judge_run(history, history.runs[name])]
    drafts = _drafts(ledger, history)
    result = Replay(
        studies=tuple(judged.outcome for judged in studies),
        drafts=tuple(contract.study for contract in drafts),
        entries=len(history.entries),
        objects=objects,
        heads=history.ancestry.heads,
        history=survival.established,
    )
    return Replayed(result, studies, drafts, survival.shallow)


def by_attempt(follows: Mapping[str, str | None]) -> list[str]:
    """The keys in their order, except that each stands with the earlier one that it follows."""
    places: dict[str | None, int] = {}
    for place, (key, earlier) in enumerate(follows.items()):
        places[key] = places.get(earlier, place)
    return sorted(follows, key=places.__getitem__)


def _followed(history: History, run: Lifecycle) -> str | None:
    """The measured run that this one follows. Reported runs are listed apart."""
    earlier = history.named(run.contract.follows or "")
    return earlier[-1].id if earlier else None


def _drafts(ledger: Ledger, history: History) -> list[Contract]:
    """The contract files that may still change. The others must read as they were frozen."""
    drafts = []
    for path, contract in ledger.contract_files().items():
        runs = history.named(contract.study, contract.provenance)
        started = [run for run in runs if run.started]
        if any(run.contract == contract for run in started or runs[-1:]):
            continue
        if started:
            raise EvidenceError(
                f"{path} was changed after its outcome was seen, in "
                f"{_change(started[-1].contract, contract)}; restore it, and use `amend`"
            )
        drafts.append(contract)
    return drafts


def _change(frozen: Contract, edited: Contract) -> str:
    gates = [gate for gate in frozen.gates if gate not in edited.gates]
    gates += [gate for gate in edited.gates if gate not in frozen.gates]
    if gates:
        return f"gate {gates[0].id}"
    return next(name for name, value in frozen if value != getattr(edited, name))
