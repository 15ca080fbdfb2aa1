"""The array form that a proof speaks of."""

from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.models.subject import Subject


def provable_arrays(subject: Subject) -> ArrayModel | None:
    """An array model, or the arrays of code that only wraps stock layers; None for a black box.

    Code is always traced: what a model says about itself is no ground for a proof.
    """
    if subject.code is None:
        return subject.arrays
    from neuralese.impl.models.tracing import traced_arrays

    return traced_arrays(subject.code, subject.machine.letters)
