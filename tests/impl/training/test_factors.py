import pytest
import torch

from neuralese.impl.training.encoder import encode
from neuralese.impl.training.factors import polar_factor, product, qr_factor


def lapack_qr(matrices):
    q, r = torch.linalg.qr(matrices)
    return q * r.diagonal(dim1=-2, dim2=-1).sign().unsqueeze(-2)


def lapack_polar(matrices):
    left, _, right = torch.linalg.svd(matrices)
    return left @ right


FACTORS = [(qr_factor, lapack_qr), (polar_factor, lapack_polar)]


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def assert_same_function(ours, reference, *inputs):
    inputs = [tensor.requires_grad_() for tensor in inputs]
    found, expected = ours(*inputs), reference(*inputs)
    torch.testing.assert_close(found, expected)
    upstream = normal(*found.shape, seed=9)
    gradients = (torch.autograd.grad(value, inputs, upstream) for value in (found, expected))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("size", [1, 4, 8, 12])
@pytest.mark.parametrize(("ours", "lapack"), FACTORS)
def test_a_factor_and_its_gradient_are_lapacks(ours, lapack, size):
    def reference(matrices):
        return lapack(matrices.movedim(-1, 1)).movedim(1, -1)

    assert_same_function(ours, reference, normal(2, size, size, 5))


@pytest.mark.parametrize("ours", [qr_factor, polar_factor])
@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e6])
def test_a_factor_is_orthogonal_in_float32_however_ill_conditioned(ours, condition):
    spectrum = condition ** torch.linspace(0, -1, 8, dtype=torch.float64)
    matrices = lapack_qr(normal(64, 8, 8)) * spectrum @ lapack_qr(normal(64, 8, 8, seed=1))
    factor = ours(matrices.float().movedim(0, -1)[None])[0].movedim(-1, 0)
    assert (factor.mT @ factor - torch.eye(8)).abs().max() < 2e-6


def test_the_polar_gradient_is_right_at_equal_singular_values():
    orthogonal = lapack_qr(normal(4, 4))[None, :, :, None].requires_grad_()
    assert torch.autograd.gradcheck(polar_factor, orthogonal)


def test_product_is_matrix_multiplication():
    def reference(left, right):
        return torch.einsum("cijn,cjkn->cikn", left, right)

    assert_same_function(product, reference, normal(2, 3, 4, 5), normal(2, 4, 6, 5, seed=1))


@pytest.mark.parametrize(("cells", "count"), [(1, 1), (1, 7), (3, 1), (3, 40)])
def test_the_encoder_is_linear_in_the_one_hot_table(cells, count):
    tables = normal(cells, count, 5).argsort(-1)
    one_hot = torch.nn.functional.one_hot(tables, 5).double()
    assert_same_function(
        lambda entries: encode(entries, tables),
        lambda entries: torch.einsum("cstij,cnst->cijn", entries, one_hot),
        normal(cells, 5, 5, 3, 3),
    )
