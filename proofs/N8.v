(** N8, "Exact finite realization", over any field. The anchors are the columns of B. *)

From mathcomp Require Import all_ssreflect fingroup perm ssralg matrix.
From Neuralese Require Import Words Products.
Import GRing.Theory.
Local Open Scope ring_scope.

Section Anchors.
Variables (K : fieldType) (n : nat) (A : Type) (action : A -> {perm 'I_n}) (B : 'M[K]_n).

(** P_g, which sends the unit vector e_i to e_{g(i)}. *)
Definition P (g : A) : 'M[K]_n := (perm_mx (action g))^T.
Definition M (g : A) : 'M[K]_n := B *m P g *m invmx B.
Definition G : 'M[K]_n := (invmx B)^T *m invmx B.

Theorem N8_canonical_chart g : B = 1%:M -> M g = P g.
Proof. by rewrite /M => ->; rewrite invmx1 mulmx1 mul1mx. Qed.

Hypothesis invertible : B \in unitmx.

Theorem N8_anchor_equation g : M g *m B = B *m P g.
Proof. exact: mulmxKV. Qed.

(** Every word moves every anchor as the supplied action does. *)
Theorem N8_implements w i : product M w *m col i B = col (run (fun g => action g) w i) B.
Proof.
elim: w i => [| g w IH] i /=; first exact: mul1mx.
rewrite -IH -mulmxA; congr (_ *m _).
rewrite colE mulmxA N8_anchor_equation -colE /P tr_perm_mx -col_permE.
by apply/matrixP => j k; rewrite !mxE.
Qed.

Theorem N8_metric g : (M g)^T *m G *m M g = G.
Proof.
have turned : invmx B *m M g = P g *m invmx B by rewrite /M -mulmxA mulKmx.
rewrite /G (mulmxA (M g)^T) -trmx_mul -mulmxA turned trmx_mul mulmxA -(mulmxA _ _ (P g)).
by rewrite /P trmxK tr_perm_mx -perm_mxM mulgV perm_mx1 mulmx1.
Qed.

Theorem N8_keeps_the_norm g (z : 'cV[K]_n) : (M g *m z)^T *m G *m (M g *m z) = z^T *m G *m z.
Proof. by rewrite -[in RHS](N8_metric g) trmx_mul !mulmxA. Qed.

Lemma telescope w : product M w = B *m product P w *m invmx B.
Proof.
elim: w => [| g w /= ->]; first by rewrite /= mulmx1 mulmxV.
by rewrite /M !mulmxA mulmxKV.
Qed.

(** Every relation among the permutations holds among the operators. *)
Theorem N8_relations v w : product P v = product P w -> product M v = product M w.
Proof. by rewrite !telescope => ->. Qed.

End Anchors.
