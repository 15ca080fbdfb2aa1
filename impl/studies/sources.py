"""Where a run finds its contract and the checkpoints of earlier studies.

The ledger in use comes first, and then the one that ships with the package.
"""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.studies.imports import PACKAGE, imported_source
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError, ProtocolError


def study_ledger(path: Path, name: str) -> Ledger:
    """A ledger in which a built-in study binds all the code that it imports; created if need be."""
    return Ledger(path, root=PACKAGE, source=lambda *_: imported_source(name), create=True)


def find_contract(name: str, ledger: Path) -> Contract:
    places = [
        folder / "contracts" / "measured" / f"{name}.toml"
        for folder in (ledger, PACKAGE / "ledger")
    ]
    path = next((place for place in places if place.is_file()), places[-1])
    contract = read_toml(path, Contract)
    if (contract.study, contract.provenance) != (name, "measured"):
        raise InputError(f"{path} is not the measured contract of {name}")
    return contract


def find_inputs(needs: Mapping[str, Sequence[str]], ledger: Path) -> dict[str, bytes]:
    """The earlier objects that match, named `study.name`. Each is checked against its digest."""
    inputs: dict[str, bytes] = {}
    for study, patterns in needs.items():
        source = _holder(study, ledger)
        earlier = source.study(study)
        blobs = {**earlier.weights, **earlier.artifacts}
        if bank := getattr(earlier.run.entry, "bank", None):
            blobs["bank"] = bank
        for pattern in patterns:
            names = [name for name in blobs if fnmatchcase(name, pattern)]
            if not names:
                raise InputError(f"{study} in {source.path} stores nothing named {pattern!r}")
            inputs |= {f"{study}.{name}": source.fetch(blobs[name]) for name in names}
    return inputs


def _holder(study: str, ledger: Path) -> Ledger:
    for path in (ledger, PACKAGE / "ledger"):
        if (path / "entries").is_dir():
            source = Ledger(path)
            if source.history().named(study, "measured") and source.study(study).weights:
                return source
    raise ProtocolError(f"this study reads the weights of {study}: run that one first")
