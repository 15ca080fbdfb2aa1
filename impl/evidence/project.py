"""A ledger with the files that people edit around it, and whether those are still as frozen."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.store.bindings import (
    has_digest,
    matching,
    source_changes,
    source_inventory,
)
from neuralese.impl.evidence.store.disk import Store, refuse_link
from neuralese.impl.evidence.store.history import Lifecycle
from neuralese.impl.evidence.store.lines import lines_digest
from neuralese.spec.claims import Register
from neuralese.spec.contract import Contract
from neuralese.spec.entries import FreezeEntry
from neuralese.spec.errors import InputError, ProtocolError


class Project(Store):
    """`root` is where a contract's `source` and `bank` are found: by default, beside the ledger.

    `source` takes the inventory of a study's code; by default, of the files its contract lists.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        root: Path | None = None,
        source: Callable[[Contract, Path], bytes] = source_inventory,
        create: bool = False,
    ) -> None:
        super().__init__(path, create=create)
        self.root = root or self.path.absolute().parent
        self.source = source

    def contract_files(self) -> dict[Path, Contract]:
        """The contracts as they stand in `contracts/` now, frozen or not."""
        paths = map(refuse_link, sorted(refuse_link(self.path / "contracts").rglob("*")))
        return {path: read_toml(path, Contract) for path in paths if path.suffix == ".toml"}

    def register(self) -> Register:
        return read_toml(refuse_link(self.path / "register.toml"), Register)

    def _source_to_freeze(self, contract: Contract) -> bytes:
        """A pattern without a match is a slip now, and later only a file that is missing."""
        for pattern in contract.source if self.source is source_inventory else ():
            if not matching(pattern, self.root):
                raise InputError(f"source {pattern!r} matches no file in {self.root}")
        return self.source(contract, self.root)

    def _is_frozen_as(self, run: Lifecycle, fields: Mapping[str, Any], source: bytes) -> bool:
        """Whether a freeze with these fields would bind what the run's does."""
        if not isinstance(run.entry, FreezeEntry):
            return bool(run.entry.contract == fields["contract"])
        exact = ["contract", "inputs", *([] if _bank_file(run) else ["bank"])]
        same = all(getattr(run.entry, name) == fields[name] for name in exact)
        return same and not self._changes(run, source)

    def _changes(self, run: Lifecycle, source: bytes, *, outputs: bool = False) -> list[str]:
        """How `source` and the bank file differ from what the freeze binds."""
        freeze = run.freeze
        changes = source_changes(self.fetch(freeze.source), source, self.root, outputs=outputs)
        bank = _bank_file(run)
        if bank and freeze.bank and not has_digest(self.root / bank, freeze.bank.digest):
            changes.append(
                f"the bank {bank} {'differs' if (self.root / bank).exists() else 'is gone'}"
            )
        return changes

    def _require_frozen_files(self, run: Lifecycle) -> None:
        study = run.contract.study
        remedy = "restore it" if run.started else "restore it, or freeze again"
        if changes := self._changes(run, self.source(run.contract, self.root)):
            raise ProtocolError(f"{study} is not as it was frozen: {', '.join(changes)}; {remedy}")
        for path, contract in self.contract_files().items():
            if contract.study == study and not contract.reported and contract != run.contract:
                raise ProtocolError(f"{path} differs from its freeze; {remedy}")

    def _stated_change(self, run: Lifecycle, reason: str | None) -> dict[str, Any] | None:
        changes = self._changes(run, self.source(run.contract, self.root), outputs=True)
        if reason is not None:
            if not reason.strip():
                raise InputError("--changed needs the reason for the change")
            bank = self.root / (_bank_file(run) or "")
            lines = lines_digest(bank.open("rb")) if bank.is_file() else None
            return {"reason": reason.strip(), "files": tuple(changes), "bank_lines": lines}
        if changes:
            raise ProtocolError(
                f"{run.contract.study} is not as it was frozen: {', '.join(changes)}. Restore it "
                "and evaluate again, or record the result as post hoc with --changed REASON"
            )
        return None


def _bank_file(run: Lifecycle) -> str | None:
    """The name of the run's bank, unless it has none or the ledger stores it."""
    bank = run.freeze.bank
    return run.contract.bank if bank and not bank.stored else None
