"""How any step of the bridge declines to go on."""

from neuralese.spec.checkpoint import Cause


class Withheld(Exception):
    """The input is well formed, but nothing verifies this use of it. It is reported as a result."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause: Cause = cause
