"""Loading a user's factory, and reporting what goes wrong in a user's code."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pathlib import Path
from types import ModuleType

from neuralese.spec.errors import InputError, NeuraleseError

PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib")


@contextmanager
def user_code(what: str) -> Iterator[None]:
    """Turn an exception into an `InputError`, and keep prints out of the result's stream."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except NeuraleseError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{what} raised {type(error).__name__}: {error}{_place(error)}") from error


def build_model(reference: str) -> object:
    """Call the factory that `file.py:factory` or `module:factory` names."""
    source, _, name = reference.rpartition(":")
    if Path(reference).suffix.lower() in PICKLES:
        raise InputError(
            f"{reference} is a pickle, and none is ever loaded. Save the arrays as .npz or "
            ".safetensors, or build the model in a factory and pass file.py:factory"
        )
    if not source or not name:
        raise InputError(
            f"the model {reference} is none of file.npz, file.safetensors, file.py:factory "
            "and module:factory"
        )
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise InputError(f"the model file {source} does not exist")
    with _importable(Path(source).resolve().parent if is_file else Path.cwd()):
        with user_code(f"importing {source}"):
            module = _run_file(Path(source)) if is_file else importlib.import_module(source)
        try:
            factory: object = reduce(getattr, name.split("."), module)
        except AttributeError:
            raise InputError(f"{source} has no factory named {name!r}") from None
        if hasattr(factory, "step") and not isinstance(factory, type):
            return factory
        if not callable(factory):
            raise InputError(f"{reference} is {type(factory).__name__}, not a function")
        with user_code(f"{reference}()"):
            return factory()


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """Let the user's code import its neighbours, as it could when run as a script."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _run_file(path: Path) -> ModuleType:
    name = f"_neuralese_model_{path.stem}"
    specification = importlib.util.spec_from_file_location(name, path.resolve())
    assert specification is not None
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    # Compiled from source, because cached bytecode misses an edit within the same second.
    try:
        exec(compile(path.read_bytes(), path.resolve(), "exec"), vars(module))
    finally:
        del sys.modules[name]  # so that a cluster is sent the code, not a name that it lacks
    return module


def _place(error: BaseException) -> str:
    """The innermost line that belongs neither to a library nor to this package."""
    foreign = ("site-packages", "<frozen", "contextlib.py", "importlib", str(Path(__file__).parent))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not any(part in frame.filename for part in foreign):
            return f" ({Path(frame.filename).name}, line {frame.lineno})"
    return ""
