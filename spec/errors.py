"""The errors that neuralese raises on purpose. A failed gate is a result, never one of these."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from pydantic import ValidationError

from neuralese.spec.base import Exit


class NeuraleseError(Exception):
    """The root. Its message names the cause and is all that the command line prints."""

    exit_status: ClassVar[Exit] = Exit.BAD_INPUT


class InputError(NeuraleseError):
    """A file, argument or model that cannot be used as it stands."""


class TooLargeError(InputError):
    """A request past a stated limit, refused before any work is done."""


class ProtocolError(InputError):
    """A step that the order freeze, calibrate, spend, record does not allow now."""


class MissingExtraError(InputError, ImportError):
    """Work that needs a package which a light install leaves out."""


class EvidenceError(NeuraleseError):
    """Stored evidence that is damaged, altered or out of order."""

    exit_status = Exit.REFUTED


class UnavailableError(EvidenceError):
    """Evidence that cannot be read here, such as a Git LFS pointer."""

    exit_status = Exit.UNDECIDED


@contextmanager
def needing_torch() -> Iterator[None]:
    """Say which extra to install if the block cannot import torch."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "torch":
            raise
        raise MissingExtraError("this needs torch: pip install 'neuralese[torch]'") from error


def first_problem(error: ValidationError) -> str:
    """The first complaint of a failed validation, as `path.to.field: message`."""
    problem = error.errors(include_url=False)[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        message = "unknown field"
    return f"{place}: {message}" if place else message
