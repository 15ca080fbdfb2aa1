"""What a verdict is about."""

from neuralese.spec.base import Schema


class About(Schema):
    """The model and the task as the user named them, and what limits a verdict on them."""

    model: str
    task: str
    missing_transitions: int = 0
    """Words that leave a partial task are never judged."""
    black_box: str | None = None
    """Why the model's code could not be captured, and so can get no certificate."""
    forward_compared: int | None = None
    """The length up to which the user's `forward=` gave the logits of stepping, on trial words."""
