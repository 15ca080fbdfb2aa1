(** N1, "Semantic continuation". Letters, states, meanings and outputs are any types. *)

From Neuralese Require Import Words.

Theorem N1_semantic_continuation
    (A Z S Y : Type) (F : A -> Z -> Z) (O : Z -> Y) (G : A -> S -> S) (Obar : S -> Y)
    (q : Z -> S) (D : Z -> Prop) :
  (forall a z, D z -> D (F a z)) ->
  (forall a z, D z -> q (F a z) = G a (q z)) ->
  (forall z, D z -> O z = Obar (q z)) ->
  forall w z, D z -> O (run F w z) = Obar (run G w (q z)).
Proof.
  intros invariant compatible factors w.
  induction w as [| a w IH]; intros z inside; simpl.
  - auto.
  - rewrite <- compatible; auto.
Qed.
