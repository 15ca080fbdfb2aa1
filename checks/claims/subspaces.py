"""Exact subspaces and inverses, on which N3 and N4 rest, against ranks found by sympy."""

from neuralese.checks.claims.building import Linear, exact, linear_systems, reference_rank
from neuralese.checks.claims.comparison import comparing, expect, expect_equal
from neuralese.impl.linear.exact import Subspace, pseudoinverse, rank


@comparing("`Subspace`, `rank` and `pseudoinverse`", Linear, linear_systems(), "kept", "moved")
def subspaces(case: Linear) -> str:
    rows, readout, operator = exact(case.rows), exact(case.readout), exact(case.operators[-1])
    size, known = len(operator), reference_rank(rows)
    kernel, other = Subspace.kernel(rows), Subspace.kernel(readout)
    basis, together = kernel.basis, reference_rank(rows, readout)
    expect("`rank`", rank(rows) == rank(rows.astype(float) / 4) == known == size - kernel.dimension)
    expect("`basis`", len(basis) == reference_rank(basis) == size - known)
    expect("the kernel", not (rows @ basis.T).any() and all(vector in kernel for vector in basis))
    expect("`span`", Subspace.span(basis) == kernel == Subspace.span(rows).complement())
    expect("`in`", all((v in kernel) != (rows @ v).any() for v in (*readout, *other.basis)))
    expect("`&`", (kernel & other).dimension == size - together)
    expect("`<=`", (kernel <= other) == (together == known))
    expect("`preimage`", kernel.preimage(operator) == Subspace.kernel(rows @ operator))
    invariant = [reference_rank(rows, rows @ each) == known for each in exact(case.operators)]
    expect_equal("`is_invariant`", [*map(kernel.is_invariant, case.operators)], invariant)

    inverse = pseudoinverse(rows)
    for first, second in ((rows, inverse), (inverse, rows)):
        expect_equal("`pseudoinverse`", first @ second @ first, first)
        expect_equal("`pseudoinverse`", first @ second, (first @ second).T)
    return "kept" if all(invariant) else "moved"
