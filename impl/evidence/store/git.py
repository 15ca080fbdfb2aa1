"""The git repository around a path, read with plumbing, which ignores the user's settings."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from neuralese.spec.errors import UnavailableError

_SET_IN_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
"""With GIT_DIR alone, git takes whichever folder it runs in for the top of the work tree."""


@dataclass(frozen=True)
class Repository:
    top: Path
    options: tuple[str, ...] = ()

    @classmethod
    def around(cls, path: Path) -> Self | None:
        path = path.resolve()
        folder, tree = os.environ.get("GIT_DIR"), os.environ.get("GIT_WORK_TREE")
        if folder and tree and path.is_relative_to(top := Path(tree).resolve()):
            return cls(top, (f"--git-dir={Path(folder).resolve()}", f"--work-tree={top}"))
        tops = (above for above in (path, *path.parents) if (above / ".git").exists())
        return next(map(cls, tops), None)

    def run(self, *arguments: str, stdin: bytes = b"", may_find_nothing: bool = False) -> bytes:
        """What git prints. A query that `may_find_nothing` prints nothing when it exits with 1."""
        command = ["git", "--no-replace-objects", "-C", str(self.top), *self.options, *arguments]
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in _SET_IN_HOOKS and not name.endswith("_PATHSPECS")
        }
        try:
            ran = subprocess.run(
                command, input=stdin, env=environment, capture_output=True, check=False
            )
        except FileNotFoundError as error:
            raise UnavailableError(f"{self.top} is a git repository, and git is missing") from error
        if ran.returncode > may_find_nothing or ran.returncode < 0:
            cause = " ".join(os.fsdecode(ran.stderr).split())
            raise UnavailableError(f"git cannot read the history of {self.top}: {cause}")
        return ran.stdout

    def ask(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments, may_find_nothing=True)).strip()

    def commit(self, ref: str) -> str:
        """The commit that `ref` names, or nothing."""
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    @property
    def shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def committed(self, revisions: list[str], *pathspecs: str) -> list[tuple[str, str, str]]:
        """The commit, blob and path of each file that was written, latest first.

        Every parent of a merge is followed, even one of which the merge kept nothing.
        """
        commits = self.run("rev-list", *revisions, "--")
        options = ["--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-renames", "--no-abbrev"]
        listing = self.run("diff-tree", *options, "--", *pathspecs, stdin=commits)
        fields, found, commit = iter(os.fsdecode(listing).split("\0")), [], ""
        for field in fields:
            if field.startswith(":"):
                blob, path = field.split()[-2], next(fields)
                if blob.strip("0"):
                    found.append((commit, blob, path))
            else:
                commit = field
        return found
