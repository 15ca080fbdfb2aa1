"""Writing a file so that nobody ever sees half of it."""

import secrets
from pathlib import Path


def replace_file(path: Path, data: bytes) -> None:
    """Whatever was at `path` stays until all of `data` is written. Nothing is synced."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
