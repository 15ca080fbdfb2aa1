(** N4, "Quotient-kernel criterion", for spaces of any dimension, finite or not. *)

From mathcomp Require Import all_ssreflect ssralg.
Import GRing.Theory.
Local Open Scope ring_scope.

Section Quotient.
Variables (K : fieldType) (Z S : lmodType K) (Q : {linear Z -> S}).
Hypothesis surjective : forall s, exists z, Q z = s.

Lemma factors (Y : lmodType K) (f : {linear Z -> Y}) :
  (forall z, Q z = 0 -> f z = 0) -> {g : {linear S -> Y} | forall z, f z = g (Q z)}.
Proof.
move=> vanishes; pose lift s := sval (sig_eqW (surjective s)).
have liftK s : Q (lift s) = s by rewrite /lift; case: sig_eqW.
have agree x y : Q x = Q y -> f x = f y.
  by move=> same; apply/eqP; rewrite -subr_eq0 -linearB vanishes // linearB same subrr.
have is_linear : linear (f \o lift).
  by move=> c s t /=; rewrite -linearP; apply: agree; rewrite linearP !liftK.
by exists (Linear is_linear) => z; apply: agree; rewrite liftK.
Qed.

Variables (Letter : Type) (M : Letter -> {linear Z -> Z}).

(** Q·M_a = A_a·Q for every letter. *)
Definition intertwines (A : Letter -> {linear S -> S}) : Prop :=
  forall a z, Q (M a z) = A a (Q z).

Theorem N4_criterion : (exists A, intertwines A) <-> (forall a z, Q z = 0 -> Q (M a z) = 0).
Proof.
split=> [[A equation] a z hidden | invariant]; first by rewrite equation hidden linear0.
pose found a := factors S [linear of Q \o M a] (invariant a).
by exists (fun a => sval (found a)) => a; apply: (svalP (found a)).
Qed.

Theorem N4_unique A A' : intertwines A -> intertwines A' -> forall a s, A a s = A' a s.
Proof. by move=> one other a s; have [z <-] := surjective s; rewrite -one -other. Qed.

(** The remark after the proposition: the outputs are kept exactly when ker Q ⊆ ker C. *)
Theorem N4_outputs (Y : lmodType K) (C : {linear Z -> Y}) :
  (exists Cbar : {linear S -> Y}, forall z, C z = Cbar (Q z)) <-> (forall z, Q z = 0 -> C z = 0).
Proof.
split=> [[Cbar equation] z hidden | /factors [Cbar equation]]; last by exists Cbar.
by rewrite equation hidden linear0.
Qed.

End Quotient.
