"""The check of the Coq proofs refuses whatever falls short of a whole proof."""

import shutil

import pytest

from neuralese.checks.claims.coq import check_proofs
from neuralese.spec.errors import EvidenceError, UnavailableError

needs_coq = pytest.mark.skipif(shutil.which("coqc") is None, reason="Coq is not installed")
TRUE = "Theorem N1_true : True. Proof. exact I. Qed.\n"
FALSE = "Theorem N1_false : False. Proof. {} Qed.\n"


@needs_coq
def test_a_theorem_is_shown_with_its_premises_and_axioms(tmp_path):
    (tmp_path / "N1.v").write_text(
        "From Coq Require Import Classical_Prop.\n"
        "Section S. Variable P : Prop. Hypothesis hidden : ~ ~ P.\n"
        "Theorem N1_p : P. Proof. exact (NNPP P hidden). Qed. End S.\n"
    )
    (found,) = check_proofs(tmp_path, ["N1"])
    assert found.axioms == ["Classical_Prop.classic"]
    assert "~ ~ P -> P" in found.statements


@needs_coq
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Theorem N1_false : False. Admitted.", "admitted.*N1_false"),
        (TRUE + "Lemma unused : False. Admitted.", "admitted.*unused"),
        ("Axiom magic : False.\n" + FALSE.format("exact magic."), "admitted.*magic"),
        (
            "Unset Guard Checking. Fixpoint loop (n : nat) : False := loop n.\n"
            + FALSE.format("exact (loop 0)."),
            "not fully checked.*loop",
        ),
        (
            "From Coq Require Import Eqdep.\n"
            "Theorem N1_k : True. Proof. pose proof eq_rect_eq. exact I. Qed.",
            "N1 assumes .*eq_rect_eq",
        ),
        (FALSE.format("exact I."), "coqc failed"),
        ("Theorem N1_false : False. Abort.", "coqc failed"),
        ("Lemma small : True. Proof. exact I. Qed.", "states no theorem"),
    ],
)
def test_a_gap_is_refused(tmp_path, text, message):
    (tmp_path / "N1.v").write_text(text)
    with pytest.raises(EvidenceError, match=message):
        check_proofs(tmp_path, ["N1"])


def test_missing_coq_is_named(tmp_path, monkeypatch):
    (tmp_path / "N1.v").write_text(TRUE)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="install coq"):
        check_proofs(tmp_path, ["N1"])
