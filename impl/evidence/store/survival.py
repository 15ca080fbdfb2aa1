"""Whether every earlier entry survives. A deleted or rewritten history still hashes correctly."""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from neuralese.impl.evidence.store.git import Repository
from neuralese.impl.evidence.store.history import History
from neuralese.impl.evidence.store.signatures import signed_heads
from neuralese.spec.errors import EvidenceError, InputError, UnavailableError

_ENTRY = re.compile(r"(?:(.+)/)?entries/([0-9a-f]{64})\.json", re.DOTALL)
"""Matched here, since git takes up to a hundred times as long with wildcards in a pathspec."""
_TRUNKS = ("main", "master")

Committed = dict[str, tuple[str, str]]
"""For each entry, a commit that has it and the ledger's folder there."""


@dataclass(frozen=True)
class Survival:
    established: str
    shallow: bool = False


def check_survival(
    history: History, ledger: Path, *, since: str | None, signers: Path | None, unasked: bool
) -> Survival:
    """`since` is a git ref, or a file of signed heads. `unasked` adds the history of HEAD."""
    if since is None and not unasked:
        return Survival("history not checked")
    repository, found = Repository.around(ledger), []
    past = repository and _Past(repository, ledger, history.entries.keys())
    if since is not None and (signers or Path(since).is_file()):
        found.append(_since_signed(history, Path(since), signers))
    elif since is not None:
        if not past or not (commit := past.repository.commit(since)):
            raise InputError(
                f"--since {since} is neither a file of signed heads nor a git ref here"
            )
        found.append(past.since(since, commit))
    if not unasked:
        return Survival("; ".join(found))
    if not past:
        return Survival("; ".join(found) or "history not checked, outside a git repository")
    found.append(past.at_head())
    if shallow := past.repository.shallow:
        found[-1] = "the clone is too shallow to tell whether every committed entry survives"
    return Survival("; ".join(found), shallow)


def _since_signed(history: History, path: Path, signers: Path | None) -> str:
    heads, signer = signed_heads(path, signers)
    if lost := sorted(set(heads) - history.entries.keys()):
        raise EvidenceError(
            f"history was deleted or rewritten: {len(lost)} of the entries at {path} "
            f"are gone, among them {lost[0]}"
        )
    return f"the {len(heads)} heads signed by {signer} survive, with all before them"


class _Past:
    """One ledger in its repository, which may hold others, and may have held it elsewhere."""

    def __init__(self, repository: Repository, ledger: Path, entries: Set[str]) -> None:
        self.repository, self.entries = repository, entries
        self.folder = ledger.resolve().relative_to(repository.top).as_posix()
        self.head = repository.commit("HEAD")
        self.in_head = self._committed([self.head]) if self.head else {}

    def at_head(self) -> str:
        if not self.in_head:
            return "no entry of this ledger has been committed yet"
        self._require(self.in_head, "in the history of HEAD")
        return f"the {len(self.in_head):,} entries in the history of HEAD survive"

    def since(self, ref: str, commit: str) -> str:
        earlier = self.in_head if commit == self.head else self._committed([commit])
        unmerged = earlier.keys() - self.entries - self.in_head.keys()
        if not unmerged or not (branch := self._ahead(ref, commit)):
            self._require(earlier, f"at {ref}")
            if not earlier:
                return f"this ledger had no entries yet at {ref}"
            return f"the {len(earlier):,} entries at {ref} survive"
        shared = {name: place for name, place in earlier.items() if name not in unmerged}
        self._require(shared, f"at {ref}")
        behind = f"this branch is behind {ref}, which has {len(unmerged):,} more"
        if branch == self._branch("HEAD"):
            raise UnavailableError(f"{behind} entries; merge it, then check again")
        return f"the {len(shared):,} entries shared with {ref} survive; {behind}"

    def _ahead(self, ref: str, commit: str) -> str | None:
        """The branch that still holds `ref`, and with it the entries that HEAD never had.

        A bare commit must be on another branch that is a trunk: what a forced push replaces may
        well linger on an old side branch.
        """
        if not self.head or not self.repository.ask("merge-base", self.head, commit):
            return None
        if named := self._branch(ref):
            return named
        holders = self.repository.ask("for-each-ref", "--format=%(refname)", "--contains", commit)
        trunks = set(map(_branch_name, holders.splitlines())).intersection(_TRUNKS)
        return None if self._branch("HEAD") in _TRUNKS else min(trunks, default=None)

    def _branch(self, ref: str) -> str:
        options = ["-q", "--verify", "--symbolic-full-name", "--end-of-options"]
        return _branch_name(self.repository.ask("rev-parse", *options, ref))

    def _require(self, earlier: Committed, when: str) -> None:
        lost = [name for name in earlier if name not in self.entries]
        if not lost:
            return
        commit, folder = earlier[lost[0]]
        parts = (posixpath.normpath(f"{folder}/{part}") for part in ("entries", "objects"))
        restore = shlex.join(["git", "checkout", commit[:12], "--", *parts])
        remedy = f"At the top of the repository, `{restore}` brings them back"
        if folder != self.folder:
            raise EvidenceError(
                f"history had a ledger at {folder}, and now there is none: {len(lost):,} of the "
                f"entries {when} are gone, among them {lost[0]}. {remedy}; if that ledger has "
                "moved, move them after it"
            )
        raise EvidenceError(
            f"history was deleted or rewritten: {len(lost):,} of the entries {when} are gone, "
            f"among them {lost[0]}. {remedy}"
        )

    def _committed(self, revisions: list[str]) -> Committed:
        """What this ledger answers for: its own folder, and each that a ledger has vanished from.

        A ledger that moved whole to a third folder is not its concern.
        """
        folders: dict[str, Committed] = defaultdict(dict)
        for commit, _, path in self.repository.committed(revisions):
            if entry := _ENTRY.fullmatch(path):
                folder = entry[1] or "."
                folders[folder].setdefault(entry[2], (commit, folder))
        mine = folders.pop(self.folder, {})
        present = self._present() if folders else {}
        for folder, entries in folders.items():
            if not entries.keys().isdisjoint(present.get(folder, ())):
                continue
            kept = any(held >= entries.keys() for held in present.values())
            if entries.keys() <= self.entries or not kept:
                mine = entries | mine
        return mine

    def _present(self) -> dict[str, set[str]]:
        """The entries of every ledger in the work tree, or left out of a sparse checkout."""
        options = ["-z", "-t", "--cached", "--others", "--exclude-standard"]
        listing = self.repository.run("ls-files", *options, "--", "*.json")
        present = defaultdict(set)
        for line in os.fsdecode(listing).split("\0")[:-1]:
            tag, path = line.split(" ", 1)
            entry = _ENTRY.fullmatch(path)
            if entry and (tag == "S" or (self.repository.top / path).exists()):
                present[entry[1] or "."].add(entry[2])
        return present


def _branch_name(ref: str) -> str:
    """`main` for refs/heads/main and for refs/remotes/origin/main; nothing for other refs."""
    if ref.startswith("refs/remotes/"):
        return ref.split("/", 3)[-1]
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""
