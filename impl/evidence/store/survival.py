"""Whether every earlier entry survives. A deleted or rewritten history still hashes correctly."""

import subprocess
import tempfile
from pathlib import Path

from neuralese.impl.evidence.documents import read_json
from neuralese.impl.evidence.store.history import History
from neuralese.spec.entries import FORMAT_VERSION, SignedHeads
from neuralese.spec.errors import EvidenceError, InputError

_NAMESPACE = "neuralese-heads"


def check_survival(history: History, ledger: Path, since: str, signers: Path | None) -> str:
    """`since` is a git ref, or a file of signed heads. Returns what was established."""
    if signers or Path(since).is_file():
        earlier, signer = _signed_heads(Path(since), signers)
        found = f"the {len(earlier)} heads signed by {signer} survive, with all before them"
    else:
        earlier = _entries_at(ledger, since)
        found = f"the {len(earlier)} entries at {since} survive"
    if lost := sorted(set(earlier) - history.entries.keys()):
        raise EvidenceError(
            f"history was deleted or rewritten: {len(lost)} of the entries at {since} "
            f"are gone, among them {lost[0]}"
        )
    return found


def sign_heads(history: History, key: Path) -> SignedHeads:
    if not history.ancestry.heads:
        raise InputError("the ledger has no entries to sign")
    command = ["ssh-keygen", "-Y", "sign", "-n", _NAMESPACE, "-f", str(key)]
    signed = _run(command, _message(history.ancestry.heads))
    if signed.returncode:
        raise InputError(f"ssh-keygen cannot sign with {key}: {signed.stderr.strip()}")
    return SignedHeads(
        version=FORMAT_VERSION, heads=history.ancestry.heads, signature=signed.stdout
    )


def _entries_at(ledger: Path, ref: str) -> tuple[str, ...]:
    git = ["git", "-C", str(ledger)]
    commit = _run([*git, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"])
    listing = commit
    if not commit.returncode:
        listing = _run([*git, "ls-tree", "-rz", "--name-only", commit.stdout.strip(), "entries"])
    if listing.returncode:
        raise InputError(
            f"--since {ref} is neither a file of signed heads nor a git ref here: "
            f"{listing.stderr.strip()}"
        )
    paths = [Path(name) for name in listing.stdout.split("\0")]
    return tuple(path.stem for path in paths if path.suffix == ".json")


def _signed_heads(path: Path, signers: Path | None) -> tuple[tuple[str, ...], str]:
    signed = read_json(path, SignedHeads)
    if signers is None or not signers.is_file():
        raise InputError(f"{path} is signed: give the keys that you trust with --signers FILE")
    with tempfile.TemporaryDirectory() as folder:
        signature = Path(folder, "signature")
        signature.write_text(signed.signature, encoding="utf-8")
        files = ["-f", str(signers), "-s", str(signature)]
        found = _run(["ssh-keygen", "-Y", "find-principals", *files])
        if found.returncode:
            raise EvidenceError(
                f"{path} is not signed by a key in {signers}, whose lines must read "
                "`NAME KEY-TYPE KEY`"
            )
        signer = found.stdout.splitlines()[0]
        verify = ["ssh-keygen", "-Y", "verify", "-n", _NAMESPACE, "-I", signer, *files]
        if _run(verify, _message(signed.heads)).returncode:
            raise EvidenceError(f"the signature in {path} does not match its heads")
    return signed.heads, signer


def _message(heads: tuple[str, ...]) -> str:
    return "".join(f"{head}\n" for head in heads)


def _run(command: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
