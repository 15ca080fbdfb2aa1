"""Exact observable kernels of a switched linear system (claim N3).

N_H holds the directions that no word of at most H letters shows to the readout. For weights that
were rounded, use `ranks`: rounding almost always makes the exact kernel zero.
"""

from numpy.typing import ArrayLike

from neuralese.impl.linear.exact import Subspace
from neuralese.impl.linear.matrices import operator_stack, rows_for


def refine(kernel: Subspace, operators: ArrayLike) -> Subspace:
    """N_{H+1} from N_H: what is hidden now and stays hidden after any one letter."""
    refined = kernel
    for operator in operator_stack(operators):
        refined &= kernel.preimage(operator)
    return refined


def observable_kernels(operators: ArrayLike, readout: ArrayLike) -> list[Subspace]:
    """N_0, N_1, … through the first repeat. The last is hidden from every word."""
    stack = operator_stack(operators)
    kernels = [Subspace.kernel(rows_for(stack, "readout", readout))]
    while (refined := refine(kernels[-1], stack)) != kernels[-1]:
        kernels.append(refined)
    return [*kernels, refined]
