"""From a proof to a certificate."""

from neuralese.impl.arrays.model import ArrayModel
from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.check import starts_decide
from neuralese.impl.machines.machine import Machine
from neuralese.spec.certificate import Box, Certificate, Depth, Proof


def certificate_of(proof: Proof, depth: Depth, model: ArrayModel, machine: Machine) -> Certificate:
    """Bind a proof to its model and task. The checker has yet to see it."""
    return Certificate(
        dynamics=model.dynamics,
        model=model.digest,
        task=machine.digest,
        proved_depth=depth,
        empty_word=starts_decide(model, machine),
        proof=proof,
    ).sealed()


def written(boxes: Boxes) -> tuple[Box, ...]:
    rows = zip(*(column.tolist() for column in boxes), strict=True)
    return tuple(Box(state=state, low=tuple(low), high=tuple(high)) for state, low, high in rows)
