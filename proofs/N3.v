(** N3, "Observable-kernel recurrence", over any field and any alphabet. States are columns. *)

From Coq Require Import Classical_Prop Classical_Pred_Type.
From mathcomp Require Import all_ssreflect ssralg matrix mxalgebra.
From Neuralese Require Import Products.
Import GRing.Theory.
Local Open Scope ring_scope.

Section Kernels.
Variables (K : fieldType) (A : Type) (d p : nat) (M : A -> 'M[K]_d) (C : 'M[K]_(p, d)).

(** z ∈ N_H *)
Definition N (H : nat) (z : 'cV[K]_d) : Prop :=
  forall w, (size w <= H)%N -> C *m product M w *m z = 0.

(** z ∈ N_∞ *)
Definition N_infinity (z : 'cV[K]_d) : Prop := forall w, C *m product M w *m z = 0.

(** N_{H+1} = N_H *)
Definition repeats (H : nat) : Prop := forall z, N H.+1 z <-> N H z.

Theorem N3_decreasing H z : N H.+1 z -> N H z.
Proof. by move=> hidden w short; apply/hidden/leqW. Qed.

Theorem N3_recurrence H z : N H.+1 z <-> N H z /\ forall a, N H (M a *m z).
Proof.
split=> [hidden | [now later] [_ | a w short]]; last 2 first.
- exact: now.
- by rewrite /= mulmxA -mulmxA; apply: later.
split=> [| a w short]; first exact: N3_decreasing.
by rewrite -(hidden (a :: w) short) /= !mulmxA.
Qed.

Theorem N3_repeat_is_invariant H : repeats H -> forall a z, N H z -> N H (M a *m z).
Proof. by move=> same a z /same /N3_recurrence [_]. Qed.

Theorem N3_repeat_is_final H : repeats H -> forall z, N H z <-> N_infinity z.
Proof.
move=> same z; split=> [hidden w | hidden w _]; last exact: hidden.
elim: w z hidden => [| a w IH] z hidden; first exact: hidden.
by rewrite /= mulmxA -mulmxA; apply/IH/N3_repeat_is_invariant.
Qed.

Lemma N_span H (B : 'M[K]_d) (z : 'rV[K]_d) :
  (forall v : 'rV_d, (v <= B)%MS -> N H v^T) -> N H z^T ->
  forall v : 'rV_d, (v <= B + z)%MS -> N H v^T.
Proof.
move=> old new v /sub_addsmxP [[x c] -> /=] w short.
rewrite linearD /= mulmxDr (old _ (submxMl x B)) // add0r.
by rewrite trmx_mul mulmxA new // mul0mx.
Qed.

(** After k strict drops from N_H, it holds a subspace of dimension k. *)
Lemma drops_need_room k H :
  (forall j, (H <= j < H + k)%N -> ~ repeats j) ->
  exists2 B : 'M[K]_d, (k <= \rank B)%N & forall v : 'rV_d, (v <= B)%MS -> N H v^T.
Proof.
elim: k H => [| k IH] H strict.
  by exists 0 => // v /submx0null -> w _; rewrite trmx0 mulmx0.
have [| B room inside] := IH H.+1.
  by move=> j /andP [/ltnW low high]; apply: strict; rewrite low -addSnnS.
have /not_all_ex_not [z differs] : ~ repeats H.
  by apply: strict; rewrite leqnn addnS ltnS leq_addr.
have [now later] : N H z /\ ~ N H.+1 z by have := N3_decreasing H z; tauto.
exists (B + z^T)%MS; last first.
  by apply: N_span => [v /inside /N3_decreasing |]; rewrite ?trmxK.
apply: leq_ltn_trans room (rank_ltmx _).
rewrite ltmxE addsmxSl addsmx_sub submx_refl /=.
by apply/negP => /inside; rewrite trmxK.
Qed.

(** A repeat comes after at most d strict drops. *)
Theorem N3_stabilises : exists2 H, (H <= d)%N & repeats H.
Proof.
apply: NNPP => never; have [| B room _] := drops_need_room d.+1 0.
  by move=> j /andP [_ early] same; apply: never; exists j.
by have := leq_trans room (rank_leq_col B); rewrite ltnn.
Qed.

End Kernels.
