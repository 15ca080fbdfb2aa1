"""The linear maps of N3, N4 and N9 must fit one another. A misfit is refused, by its name."""

from collections.abc import Callable
from functools import partial

import numpy as np

from neuralese.checks.claims.building import Linear, exact, linear_systems
from neuralese.checks.claims.comparison import comparing, expect_refusal
from neuralese.impl.linear.anchors import AnchorChart
from neuralese.impl.linear.curved import block_system
from neuralese.impl.linear.exact import Subspace, rank
from neuralese.impl.linear.intertwining import discrepancies
from neuralese.impl.linear.isometry import projector, split
from neuralese.impl.linear.kernels import observable_kernels
from neuralese.impl.linear.quotients import linear_quotient
from neuralese.impl.linear.ranks import observable_ranks, reachable_ranks


@comparing("arrays that do not fit are refused by name", Linear, linear_systems(), "refused")
def misfits(case: Linear) -> str:
    operators, rows = exact(case.operators), exact(case.readout)
    operator, state, narrow, kernel = operators[0], rows[0], rows[:, 1:], Subspace.kernel(rows)
    identity = np.eye(len(state), dtype=int)
    named: dict[str, list[Callable[[], object]]] = {
        "operators": [
            partial(observable_kernels, bad, rows)
            for bad in (operator, operators[:0], operators[:, 1:])
        ],
        "readout": [
            partial(observable_kernels, operators, narrow),
            partial(observable_ranks, operators, narrow),
            partial(linear_quotient, identity, operators, narrow),
        ],
        "quotient": [
            partial(linear_quotient, narrow, operators),
            partial(discrepancies, narrow, operators, operators, state, []),
        ],
        "matrix": [
            partial(kernel.preimage, operator[1:]),
            *(partial(rank, bad) for bad in ([[1], []], [[np.nan, 1]], [[1j]])),
        ],
        "finite": [partial(rank, exact([[None]]))],
        "dimensions": [partial(kernel.__and__, Subspace.kernel(narrow))],
        "vector": [partial(kernel.__contains__, state[1:])],
        "initial": [partial(reachable_ranks, operators, narrow)],
        "state": [partial(discrepancies, identity, operators, operators, state[1:], [])],
        "operator": [partial(split, operator[1:], rows)],
        "hidden": [partial(split, operator, narrow)],
        f"vectors has shape [{len(state)}]; expected [any, any]": [partial(projector, state)],
        "anchors": [partial(AnchorChart.of, operator[1:])],
        "permutations": [partial(block_system, [[0]] * (len(operators) + 1), operators)],
    }
    for name, calls in named.items():
        expect_refusal("a misfit", *calls, naming=name)
    return "refused"
