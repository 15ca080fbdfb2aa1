"""Loading a user's factory."""

from pathlib import Path

from neuralese.impl.code import imported, user_code
from neuralese.spec.errors import InputError

PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib")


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
    with imported(source, name, "model") as factory:
        if hasattr(factory, "step") and not isinstance(factory, type):
            return factory
        if not callable(factory):
            raise InputError(f"{reference} is {type(factory).__name__}, not a function")
        with user_code(f"{reference}()"):
            return factory()
