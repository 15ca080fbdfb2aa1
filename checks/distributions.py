"""Whether this project's sdist and wheel, unpacked, hold exactly its tracked files.

`nox -s release` runs this as a module, with the archives as arguments.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from neuralese.checks.release import compare, contents
from neuralese.impl.evidence.store.inventory import Inventory, take_inventory
from neuralese.spec.reviews import ReleaseCheck

_INSTALLED_AS = {
    "src/neuralese/": "neuralese/",
    **{f"{folder}/": f"neuralese/{folder}/" for folder in ("spec", "impl", "checks", "ledger")},
}


def tracked_files(checkout: Path) -> Inventory:
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=checkout, text=True)
    paths = (checkout / name for name in listed.split("\0") if name)
    return take_inventory(checkout, (path for path in paths if not path.is_symlink()))


def check_sdist(archive: Path, tracked: Inventory) -> ReleaseCheck:
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(archive, folder, filter="data")
        (top,) = Path(folder).iterdir()
        found = contents(top)
    found.pop("PKG-INFO", None)
    return compare(tracked, found, archive.name)


def check_wheel(archive: Path, tracked: Inventory) -> ReleaseCheck:
    expected = {
        installed + name.removeprefix(prefix): digest
        for name, digest in tracked.items()
        for prefix, installed in _INSTALLED_AS.items()
        if name.startswith(prefix)
    }
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(archive, folder, format="zip")
        found = {name: d for name, d in contents(Path(folder)).items() if ".dist-info/" not in name}
    return compare(expected, found, archive.name)


def check_archives(checkout: Path, archives: list[Path]) -> Iterator[ReleaseCheck]:
    tracked = tracked_files(checkout)
    for archive in archives:
        yield (check_wheel if archive.suffix == ".whl" else check_sdist)(archive, tracked)


if __name__ == "__main__":
    results = list(check_archives(Path.cwd(), [Path(name) for name in sys.argv[1:]]))
    print(*(result.model_dump_json() for result in results), sep="\n")
    sys.exit(max(result.exit_status for result in results))
