"""Importing from a user's code, and reporting what goes wrong in it."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pathlib import Path
from types import ModuleType

from neuralese.spec.errors import InputError, NeuraleseError, needing_torch


@contextmanager
def user_code(what: str) -> Iterator[None]:
    """Turn an exception into an `InputError`, and keep prints out of the result's stream."""
    try:
        with redirect_stdout(sys.stderr), needing_torch():
            yield
    except NeuraleseError:
        raise
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        place = place_in((frame.filename, frame.lineno or 0) for frame in frames)
        raise InputError(f"{what} raised {type(error).__name__}: {error}{place}") from error


def place_in(frames: Iterable[tuple[str, int]]) -> str:
    """Of files and lines, innermost first, the first that is neither a library's nor ours."""
    foreign = ("site-packages", "<frozen", "contextlib.py", "importlib", str(Path(__file__).parent))
    for file, line in frames:
        if not any(part in file for part in foreign):
            return f" ({Path(file).name}, line {line})"
    return ""


@contextmanager
def imported(source: str, name: str, role: str) -> Iterator[object]:
    """What `name` is in a file or module. Meanwhile its code can import its neighbours."""
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise InputError(f"the {role} file {source} does not exist")
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    sys.path.insert(0, folder)
    try:
        with user_code(f"importing {source}"):
            module = _run_file(Path(source), role) if is_file else importlib.import_module(source)
        try:
            found: object = reduce(getattr, name.split("."), module)
        except AttributeError:
            raise InputError(f"{source} has no factory named {name!r}") from None
        yield found
    finally:
        sys.path.remove(folder)


def _run_file(path: Path, role: str) -> ModuleType:
    name = f"_neuralese_{role}_{path.stem}"
    specification = importlib.util.spec_from_file_location(name, path.resolve())
    assert specification is not None
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    # Compiled from source, because cached bytecode misses an edit within the same second.
    try:
        exec(compile(path.read_bytes(), path.resolve(), "exec"), vars(module))
    finally:
        del sys.modules[name]  # so that a cluster is sent the code, not a name that it lacks
    return module
