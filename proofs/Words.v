(** Words, and how they act. The first letter acts first: F_w = F_ak ∘ … ∘ F_a1. *)

Fixpoint run {A Z : Type} (F : A -> Z -> Z) (w : list A) (z : Z) : Z :=
  match w with
  | nil => z
  | cons a rest => run F rest (F a z)
  end.

Lemma run_app {A Z : Type} (F : A -> Z -> Z) v w z : run F (v ++ w) z = run F w (run F v z).
Proof. revert z; induction v; simpl; auto. Qed.
