"""A ledger's heads under an SSH signature."""

import os
import subprocess
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from neuralese.impl.evidence.documents import read_json
from neuralese.impl.evidence.store.history import History
from neuralese.spec.entries import FORMAT_VERSION, SignedHeads
from neuralese.spec.errors import EvidenceError, InputError

_NAMESPACE = "neuralese-heads"


def sign_heads(history: History, key: Path) -> SignedHeads:
    heads = history.ancestry.heads
    if not heads:
        raise InputError("the ledger has no entries to sign")
    signed = _keygen("sign", "-n", _NAMESPACE, "-f", key, stdin=_message(heads))
    if signed.returncode:
        raise InputError(f"ssh-keygen cannot sign with {key}: {os.fsdecode(signed.stderr).strip()}")
    signature = signed.stdout.decode().replace("\r\n", "\n")
    return SignedHeads(version=FORMAT_VERSION, heads=heads, signature=signature)


def signed_heads(path: Path, signers: Path | None) -> tuple[tuple[str, ...], str]:
    """The heads in the file, and the name under which `signers` trusts their key."""
    signed = read_json(path, SignedHeads)
    if signers is None or not signers.is_file():
        raise InputError(f"{path} is signed: give the keys that you trust with --signers FILE")
    # Heads that version 0.1.0 signed on Windows were given to ssh-keygen with CRLF.
    messages = [_message(signed.heads, ending) for ending in ("\n", "\r\n")]
    refusal = (
        f"{path} is not signed by a key in {signers}, whose lines must read `NAME KEY-TYPE KEY`"
    )
    with tempfile.TemporaryDirectory() as folder:
        signature, allowed = Path(folder, "signature"), Path(folder, "signers")
        signature.write_bytes(signed.signature.replace("\r\n", "\n").encode())
        for signer in _principals(signers, allowed, signature):
            verify = ["verify", "-n", _NAMESPACE, "-I", signer, "-f", allowed, "-s", signature]
            if any(_keygen(*verify, stdin=message).returncode == 0 for message in messages):
                return signed.heads, signer
            refusal = (
                f"the signature in {path} does not match its heads, "
                f"or {signers} does not allow its key the namespace {_NAMESPACE}"
            )
    raise EvidenceError(refusal)


def _principals(signers: Path, allowed: Path, signature: Path) -> Iterator[str]:
    """Each name for the signing key, while `allowed` holds its line alone.

    ssh-keygen stops at the first line with the key, which may allow it for another use only.
    """
    for line in signers.read_bytes().removeprefix(BOM_UTF8).splitlines():
        allowed.write_bytes(line + b"\n")
        found = _keygen("find-principals", "-f", allowed, "-s", signature)
        yield from map(os.fsdecode, found.stdout.splitlines())


def _message(heads: tuple[str, ...], ending: str = "\n") -> bytes:
    return "".join(head + ending for head in heads).encode()


def _keygen(*arguments: object, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    command = ["ssh-keygen", "-Y", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)
