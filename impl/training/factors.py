"""Products and orthogonal factors of many small matrices, laid out as `[cells, rows, columns, N]`.

With the N matrices innermost, each arithmetic step is one long vector operation, which for
8 × 8 matrices is several times faster than one BLAS or LAPACK call per matrix.
"""

from typing import Any

import torch
from torch import Tensor

_WELL_CONDITIONED = 1e3


def transposed(matrices: Tensor) -> Tensor:
    return matrices.transpose(1, 2)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Matrix by matrix, `left @ right`."""
    result: Tensor = _Product.apply(left, right)  # type: ignore[no-untyped-call]
    return result


def qr_factor(matrices: Tensor) -> Tensor:
    """Q of each matrix, with signs that make the diagonal of R positive. Assumes full rank."""
    result: Tensor = _GramSchmidt.apply(matrices)  # type: ignore[no-untyped-call]
    return result


def polar_factor(matrices: Tensor) -> Tensor:
    """U Vᵀ from each matrix's singular value decomposition, whatever its determinant."""
    result: Tensor = _Polar.apply(matrices.movedim(-1, 1))  # type: ignore[no-untyped-call]
    return result.movedim(1, -1).contiguous()


def _decomposition(matrices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """An SVD, taken at half the cost from the eigenvectors of MᵀM wherever that is accurate.

    Squaring the matrix squares its condition number, so the error is about 1e-16 × that square.
    """
    squares, vectors = torch.linalg.eigh(matrices.mT @ matrices)
    values = squares.sqrt()
    left, right = matrices @ vectors / values.unsqueeze(-2), vectors.mT
    hard = ~(values[..., 0] * _WELL_CONDITIONED > values[..., -1])
    if hard.any():
        left[hard], values[hard], right[hard] = torch.linalg.svd(matrices[hard])
    return left, values, right


def _multiply(left: Tensor, right: Tensor) -> Tensor:
    columns, rows = left.unsqueeze(3).unbind(2), right.unsqueeze(1).unbind(2)
    total = columns[0] * rows[0]
    for column, row in zip(columns[1:], rows[1:], strict=True):
        total.addcmul_(column, row)
    return total


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        context.save_for_backward(left, right)
        return _multiply(left, right)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        left, right = context.saved_tensors
        return _multiply(gradient, transposed(right)), _multiply(transposed(left), gradient)


class _GramSchmidt(torch.autograd.Function):
    """Each column is orthogonalised twice, which leaves Q orthogonal to rounding error."""

    @staticmethod
    def forward(context: Any, matrices: Tensor) -> Tensor:
        columns = transposed(matrices).clone(memory_format=torch.contiguous_format)
        for index, column in enumerate(columns.unbind(1)):
            earlier = columns[:, :index]
            for _ in range(2 if index else 0):
                overlaps = (earlier * column.unsqueeze(1)).sum(2, keepdim=True)
                column -= (earlier * overlaps).sum(1)
            column /= column.square().sum(1, keepdim=True).sqrt()
        factor = transposed(columns).contiguous()
        context.save_for_backward(matrices, factor)
        return factor

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        """Q L R⁻ᵀ, where L is the strictly lower triangle of QᵀG − GᵀQ."""
        matrices, factor = context.saved_tensors
        triangle = _multiply(transposed(factor), matrices)
        inner = _multiply(transposed(factor), gradient)
        lower = inner.new_ones(inner.shape[1:3]).tril(-1).unsqueeze(-1)
        solved = (inner - transposed(inner)) * lower
        for index in reversed(range(len(lower))):
            column = solved[:, :, index : index + 1]
            column /= triangle[:, index, index, None, None]
            solved[:, :, :index].addcmul_(column, triangle[:, None, :index, index], value=-1)
        return _multiply(factor, solved)


class _Polar(torch.autograd.Function):
    """On `[..., d, d]`. Unlike that of an SVD, its gradient is finite at equal singular values."""

    @staticmethod
    def forward(context: Any, matrices: Tensor) -> Tensor:
        left, values, right = _decomposition(matrices.double().contiguous())
        context.save_for_backward(*(part.to(matrices.dtype) for part in (left, values, right)))
        return (left @ right).to(matrices.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        left, values, right = context.saved_tensors
        inner = left.mT @ gradient @ right.mT
        turn = (inner - inner.mT) / (values.unsqueeze(-1) + values.unsqueeze(-2))
        result: Tensor = left @ turn @ right
        return result
