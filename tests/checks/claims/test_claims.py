"""The nine checks pass on the library, and stop passing when a fault is planted in it."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
import z3
from hypothesis import strategies as st

from neuralese.checks.claims import check, n1, n3, n4, n5, n6, n7, n9, solvers
from neuralese.checks.claims.check import check_claim, conclude, load_claim
from neuralese.checks.claims.search import Search, of_claim, of_comparison, replay, scratch_storage
from neuralese.checks.claims.solvers import (
    CrossHairProof,
    Identity,
    SympyProof,
    Theorem,
    Trial,
    Z3Proof,
)
from neuralese.checks.claims.store import BUNDLED, read_store
from neuralese.impl.linear import anchors, isometry, kernels
from neuralese.impl.linear.rotation import Flip
from neuralese.impl.semantics import surface, system


def searched(claim, dropped=None, cases=100):
    search = Search(of_claim(claim, dropped))
    with scratch_storage():
        search.run(cases, Random(0), shrink=False)
    return search.finding()


def test_a_check_says_what_it_ran_and_needs_every_qualification(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(check, "CASES", 30)
    found = check_claim("N9")
    assert found.status == "holds", found.summary
    assert "sympy: the trace lemma ‖write‖ = ‖leak‖, proved in any dimension" in found.summary
    refuted = {(e.method, e.dropped) for e in found.evidence if e.status == "refuted"}
    names = n9.CLAIM.qualifications
    assert refuted == {(method, q) for method in ("hypothesis", "replay") for q in names}
    assert not list(tmp_path.iterdir())


def test_a_comparison_that_meets_only_one_side_does_not_pass():
    search = Search(of_comparison(replace(n1.defects, cases=n1.cases(None))))
    with scratch_storage():
        search.run(20, Random(0), shrink=False)
    assert search.finding().status == "undecided"
    assert "0 broken" in search.finding().strength


def reversed_run(self, state, word):
    for letter in list(word)[::-1]:
        state = self.step(state, letter)
    return state


def first_letter_only(kernel, operators):
    return kernel & kernel.preimage(operators[0])


FAULTS = [
    ("N1", system.System, "run", reversed_run),
    ("N2", surface, "_outlook", lambda _, classes, state: classes[state]),
    ("N3", kernels, "refine", first_letter_only),
    ("N3", n3, "observable_kernels", lambda m, c: kernels.observable_kernels(m, c)[:2]),
    ("N4", n4, "linear_quotient", lambda *_: 1 / 0),
    ("N5", n5, "projective_derivative", lambda m, z: m / np.linalg.norm(m @ z)),
    ("N6", n6, "first_flip_of_turns", lambda turns: Flip(-(-1 // (4 * turns)), False)),
    ("N7", n7, "protects", lambda logits, size: True),
    ("N7", n7, "safe_radius", lambda logits: 0.0 / 0),
    ("N8", anchors, "permutation_matrix", lambda images: np.eye(len(images), dtype=int)[images]),
    ("N9", isometry, "projector", lambda rows: rows.T @ rows),
]


@pytest.mark.parametrize(("name", "owner", "attribute", "fault"), FAULTS)
def test_a_planted_fault_is_found(name, owner, attribute, fault, monkeypatch):
    monkeypatch.setattr(owner, attribute, fault)
    finding = searched(load_claim(name), cases=check.CASES)
    assert finding.status == "refuted"
    assert conclude(name, [finding]).status == "refuted"


def test_the_derivative_matches_autograd():
    import torch

    operator, state = torch.randn(5, 5, dtype=torch.float64), torch.ones(5, dtype=torch.float64)
    jacobian = torch.func.jacrev(lambda z: operator @ z / (operator @ z).norm())(state)
    assert np.allclose(n5.projective_derivative(operator.numpy(), state.numpy()), jacobian.numpy())


@pytest.mark.parametrize(
    "change",
    [
        {"nontrivial": lambda case: False},
        {"violated": lambda case: {"anything": True}},
        {"cases": lambda dropped: st.integers().filter(lambda n: False)},
    ],
)
def test_a_vacuous_search_does_not_pass(change):
    finding = searched(replace(n5.CLAIM, **change), cases=20)
    assert (finding.status, finding.strength[:7]) == ("undecided", "vacuous")


def test_a_false_variant_that_survives_or_only_crashes_does_not_pass():
    for concludes in (lambda case: True, lambda case: 1 / 0):
        finding = searched(replace(n5.CLAIM, concludes=concludes), "nonzero-image", 20)
        assert conclude("N5", [finding]).status == "undecided"


def test_a_stored_case_is_judged_afresh():
    stored = next(case for case in read_store(BUNDLED) if case.dropped == "forward-invariance")
    assert replay(n1.CLAIM, stored).status == "refuted"
    harmless = stored.model_copy(update={"case": stored.case | {"word": []}})
    assert replay(n1.CLAIM, harmless).status == "holds"
    mislabelled = stored.model_copy(update={"dropped": "output-factorisation"})
    assert replay(n1.CLAIM, mislabelled).status == "undecided"


def test_a_lost_counterexample_does_not_pass(monkeypatch):
    monkeypatch.setattr(check, "read_store", lambda path: [])
    assert conclude("N5", [check.parts("N5")["stored nonzero-image"]()]).status == "undecided"


X = z3.Real("x")


@pytest.mark.parametrize(
    ("theorem", "status"),
    [
        (Theorem([], [X > 1], X > 0), "holds"),
        (Theorem([], [X > 0], X > 1), "refuted"),
        (Theorem([X < 0], [X > 1], X > 0), "undecided"),
        (Theorem([X > 1], [X > 2], X > 0), "undecided"),
        (Theorem([X > 1], [], X > 0), "undecided"),
    ],
)
def test_z3_must_need_consistent_premises(theorem, status):
    assert Z3Proof(about="", covers="", theorem=lambda: theorem).run().status == status


def test_a_solver_out_of_steps_does_not_pass(monkeypatch):
    monkeypatch.setattr(solvers, "Z3_STEPS", 1)
    monkeypatch.setattr(solvers, "CROSSHAIR_PATHS", 1)
    assert [proof.run().status for proof in n7.CLAIM.proofs] == ["undecided"] * 2


@pytest.mark.parametrize("identity", [Identity([1], 1), Identity([0], 0), Identity([], 1)])
def test_sympy_must_reduce_the_right_side_only(identity):
    assert SympyProof(about="", covers="", identity=lambda: identity).run().status == "undecided"


def false_contract(n: int) -> Trial:
    """
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    return Trial(n > 0, n > 1)


def vacuous_contract(n: int) -> Trial:
    """
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    return Trial(n < n, n > 1)


def misspelt_contract(n: int) -> Trial:
    """psot: _.concluded"""
    return Trial(n > 0, n > 1)


def test_crosshair_must_confirm_by_name():
    contracts = (false_contract, vacuous_contract, misspelt_contract)
    found = [CrossHairProof(about="", covers="", contract=c).run().status for c in contracts]
    assert found == ["refuted", "undecided", "undecided"]


def test_the_proofs_run_the_shipped_code(monkeypatch):
    monkeypatch.setattr(n9, "blocks", lambda u, p: isometry.Blocks(u, p @ u, u @ p - p @ u @ p, u))
    assert [proof.run().status for proof in n9.CLAIM.proofs] == ["undecided"]
