(** N6, "Small phase error accumulates", in the real plane. *)

From Coq Require Import Reals Psatz.
Local Open Scope R_scope.

(** R_ε·z *)
Definition rotate (epsilon : R) (z : R * R) : R * R :=
  (cos epsilon * fst z - sin epsilon * snd z, sin epsilon * fst z + cos epsilon * snd z).

Definition norm (z : R * R) : R := sqrt (fst z ^ 2 + snd z ^ 2).

(** The state after k steps from (1, 0). *)
Definition after (epsilon : R) (k : nat) : R * R := Nat.iter k (rotate epsilon) (1, 0).

Theorem N6_keeps_the_norm epsilon z : norm (rotate epsilon z) = norm z.
Proof.
  unfold norm, rotate. cbn [fst snd]. f_equal.
  rewrite <- (Rmult_1_l (fst z ^ 2 + snd z ^ 2)), <- (sin2_cos2 epsilon). unfold Rsqr. ring.
Qed.

Theorem N6_angles_add epsilon k : after epsilon k = (cos (INR k * epsilon), sin (INR k * epsilon)).
Proof.
  induction k as [| k IH].
  - simpl. now rewrite Rmult_0_l, cos_0, sin_0.
  - change (after epsilon (S k)) with (rotate epsilon (after epsilon k)).
    rewrite IH, S_INR, Rmult_plus_distr_r, Rmult_1_l, cos_plus, sin_plus.
    unfold rotate. simpl. f_equal; ring.
Qed.

(** The class changes, and it first does so at step k + 1, where k = ⌊π/2ε⌋. *)
Theorem N6_changes_class epsilon : 0 < epsilon < PI / 2 ->
  exists k, INR k * epsilon <= PI / 2 < INR (S k) * epsilon /\
    (forall j, (j <= k)%nat -> 0 <= fst (after epsilon j)) /\ fst (after epsilon (S k)) < 0.
Proof.
  intros [positive small].
  assert (exists k, INR k * epsilon <= PI / 2 < INR (S k) * epsilon) as (k & before & past).
  { destruct (archimed_cor1 (epsilon / (PI / 2))) as (n & slow & some%lt_0_INR).
    { apply Rdiv_lt_0_compat; lra. }
    assert (far : PI / 2 < INR n * epsilon).
    { apply (Rmult_lt_compat_r (INR n * (PI / 2))) in slow; [| nra]. field_simplify in slow; lra. }
    clear slow some.
    induction n as [| n IH]; [simpl in far; lra |].
    destruct (Rle_lt_dec (INR n * epsilon) (PI / 2)); [exists n |]; auto. }
  exists k. repeat split; auto.
  - intros j early%le_INR. rewrite N6_angles_add. pose proof (pos_INR j). apply cos_ge_0; nra.
  - rewrite N6_angles_add. apply cos_lt_0; [exact past | rewrite S_INR; lra].
Qed.
