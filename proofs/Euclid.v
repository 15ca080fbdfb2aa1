(** Euclidean space of any dimension n. A vector is its coordinates, of which the first n count. *)

From Coq Require Import Reals Psatz.
Local Open Scope R_scope.

Definition vector := nat -> R.
Definition matrix := nat -> nat -> R.

(** f 0 + … + f (n − 1) *)
Fixpoint sum (n : nat) (f : nat -> R) : R :=
  match n with O => 0 | S m => sum m f + f m end.

Definition dot n (x y : vector) : R := sum n (fun i => x i * y i).
Definition norm n (x : vector) : R := sqrt (dot n x x).
Definition plus (x y : vector) : vector := fun i => x i + y i.
Definition times n (M : matrix) (x : vector) : vector := fun i => dot n (M i) x.
Definition identity : matrix := fun i j => if Nat.eqb i j then 1 else 0.
Definition nonzero n (x : vector) : Prop := exists i, (i < n)%nat /\ x i <> 0.

Lemma sum_ext n f g : (forall i, (i < n)%nat -> f i = g i) -> sum n f = sum n g.
Proof. induction n; simpl; intro same; [| rewrite IHn, same]; auto. Qed.

Lemma norm_ext n x y : (forall i, (i < n)%nat -> x i = y i) -> norm n x = norm n y.
Proof. intro same. unfold norm. f_equal. apply sum_ext. intros. now rewrite same. Qed.

Lemma dot_plus n x y z : dot n x (plus y z) = dot n x y + dot n x z.
Proof. unfold dot, plus. induction n; simpl; lra. Qed.

Lemma dot_combination n a b x y (v := fun i => a * x i + b * y i) :
  dot n v v = a * a * dot n x x + 2 * a * b * dot n x y + b * b * dot n y y.
Proof. unfold dot, v. induction n; simpl; [| rewrite IHn]; ring. Qed.

Lemma dot_identity n i x : (i < n)%nat -> dot n (identity i) x = x i.
Proof.
  enough (dot n (identity i) x = if Nat.ltb i n then x i else 0) as ->.
  { intro inside. now apply Nat.ltb_lt in inside as ->. }
  unfold dot, identity. induction n; simpl sum; [reflexivity | rewrite IHn].
  destruct (Nat.ltb_spec i n), (Nat.ltb_spec i (S n)), (Nat.eqb_spec i n); subst; lia || lra.
Qed.

(** (vᵀ·M)·x = vᵀ·(M·x) *)
Lemma dot_times n m v (M : matrix) x :
  dot m (fun j => sum n (fun k => v k * M k j)) x = dot n v (times m M x).
Proof.
  unfold times, dot. induction n; simpl.
  - induction m; simpl; lra.
  - rewrite <- IHn. clear IHn. induction m; simpl; lra.
Qed.

Lemma dot_nonneg n x : 0 <= dot n x x.
Proof. unfold dot. induction n; simpl; nra. Qed.

Lemma norm_nonneg n x : 0 <= norm n x.
Proof. apply sqrt_pos. Qed.

Lemma norm_square n x : dot n x x = norm n x * norm n x.
Proof. symmetry. apply sqrt_sqrt, dot_nonneg. Qed.

Lemma nonzero_norm n x : nonzero n x <-> 0 < norm n x.
Proof.
  enough (nonzero n x <-> 0 < dot n x x) as ->.
  { rewrite norm_square. pose proof (norm_nonneg n x). split; nra. }
  unfold nonzero. induction n as [| n IH].
  - unfold dot; simpl. split; [intros (i & ? & _); lia | lra].
  - change (dot (S n) x x) with (dot n x x + x n * x n). pose proof (dot_nonneg n x). split.
    + intros (i & inside & seen). destruct (Nat.eq_dec i n) as [-> |]; [nra |].
      enough (0 < dot n x x) by nra. apply IH. exists i. split; [lia | auto].
    + intro positive. destruct (Req_dec (x n) 0) as [zero |]; [| exists n; auto].
      destruct (proj2 IH) as (i & ? & ?); [nra | exists i; auto].
Qed.

Lemma cauchy_schwarz n x y : dot n x y * dot n x y <= dot n x x * dot n y y.
Proof.
  assert (form : forall a b, 0 <= a * a * dot n x x + 2 * a * b * dot n x y + b * b * dot n y y).
  { intros. rewrite <- dot_combination. apply dot_nonneg. }
  destruct (dot_nonneg n x) as [positive | zero].
  - specialize (form (dot n x y) (- dot n x x)). apply Rmult_le_reg_l with (dot n x x); lra.
  - specialize (form (dot n y y + 1) (- dot n x y)). pose proof (dot_nonneg n y).
    rewrite <- zero in *. nra.
Qed.

Lemma dot_bound n x y : - (norm n x * norm n y) <= dot n x y <= norm n x * norm n y.
Proof.
  pose proof (cauchy_schwarz n x y) as bound. rewrite !norm_square in bound.
  pose proof (Rmult_le_pos _ _ (norm_nonneg n x) (norm_nonneg n y)). split; nra.
Qed.

Lemma norm_le n x bound : 0 <= bound -> dot n x x <= bound * bound -> norm n x <= bound.
Proof. rewrite norm_square. nra. Qed.

(** Every matrix is a bounded operator. *)
Lemma bounded n m M : exists c, 0 < c /\ forall x, norm n (times m M x) <= c * norm m x.
Proof.
  assert (exists c, 0 <= c /\ forall x, dot n (times m M x) (times m M x) <= c * dot m x x)
    as (c & nonneg & bound).
  { induction n as [| n (c & nonneg & bound)].
    - exists 0. split; intros; unfold dot at 1 || idtac; simpl; lra.
    - exists (c + dot m (M n) (M n)). pose proof (dot_nonneg m (M n)). split; [lra | intro x].
      specialize (bound x). pose proof (cauchy_schwarz m (M n) x).
      unfold dot at 1 in bound. unfold dot at 1. simpl. unfold times at 3 4. lra. }
  exists (c + 1). split; [lra | intro x]. pose proof (norm_nonneg m x). apply norm_le; [nra |].
  eapply Rle_trans; [apply bound |]. rewrite norm_square.
  assert (0 <= norm m x * norm m x) by nra. assert (c <= (c + 1) * (c + 1)) by nra. nra.
Qed.
