(** N5, "Derivative of normalized dynamics": the Fréchet derivative, in ℝⁿ for every n. *)

From Coq Require Import Reals Psatz.
From Neuralese Require Import Euclid.
Local Open Scope R_scope.

(** F_M(z) = Mz/‖Mz‖ *)
Definition F n (M : matrix) (z : vector) : vector :=
  fun i => times n M z i / norm n (times n M z).

(** (I − u·uᵀ)·M/‖Mz‖, where u = F_M(z) *)
Definition DF n (M : matrix) (z : vector) : matrix :=
  let u := F n M z in
  fun i j => sum n (fun k => (identity i k - u i * u k) * M k j) / norm n (times n M z).

(** ‖f(z + h) − f(z) − D·h‖ = o(‖h‖) *)
Definition has_derivative n (f : vector -> vector) (z : vector) (D : matrix) : Prop :=
  forall epsilon, 0 < epsilon -> exists delta, 0 < delta /\
    forall h, norm n h < delta ->
      norm n (fun i => f (plus z h) i - f z i - times n D h i) <= epsilon * norm n h.

Lemma DF_times n M z h i (x := times n M z) (k := times n M h) (r := norm n x) :
  (i < n)%nat -> times n (DF n M z) h i = (k i - x i / r * (dot n x k / r)) / r.
Proof.
  intro inside. unfold times at 1, DF, F. fold x r.
  assert (scale : forall m v, dot m (fun j => v j / r) h = dot m v h / r).
  { unfold dot. induction m; simpl; intros; [| rewrite IHm]; lra. }
  rewrite scale, dot_times, <- (dot_identity n i k inside). fold k. f_equal.
  generalize n. unfold dot. intro m. induction m; simpl; lra.
Qed.

(** The square of the remainder of x ↦ x/‖x‖, with r = ‖x‖, t = ‖k‖, s = ‖x + k‖ and p = x·k. *)
Lemma remainder r s t p (a := / r * (r / s - 1 + p / (r * r))) (b := / s - / r) :
  0 < r -> 0 <= s -> 0 <= t <= r / 2 -> - (r * t) <= p <= r * t -> s * s = r * r + 2 * p + t * t ->
  a * a * (r * r) + 2 * a * b * p + b * b * (t * t) <= (5 * t * t / (r * r)) ^ 2.
Proof.
  intros positive nonneg small aligned square.
  assert (near : - t <= s - r <= t) by (split; nra).
  assert (close : 0 <= (s - r) * (s - r) <= t * t) by (split; [apply Rle_0_sqr | nra]).
  set (e := t * t / (r * r)). set (g := / (s * r)). set (q := / (r * r)).
  assert (0 < q) by (apply Rinv_0_lt_compat; nra).
  assert (0 < g <= 2 * q).
  { split; [apply Rinv_0_lt_compat; nra |].
    replace (2 * q) with (/ (r / 2 * r)) by (unfold q; field; lra). apply Rinv_le_contravar; nra. }
  assert (e = t * t * q) by reflexivity.
  assert (along : - (3 * e) <= a * r <= 3 * e).
  { replace (a * r) with ((s - r) * (s - r) * g + ((s - r) * (s - r) - t * t) * q / 2); [nra |].
    unfold a, g, q. replace p with ((s * s - r * r - t * t) / 2) by lra. field. lra. }
  assert (across : - (2 * e) <= b * t <= 2 * e).
  { replace (b * t) with ((r - s) * t * g) by (unfold b, g; field; lra).
    assert (- (t * t) <= (r - s) * t <= t * t) by (split; nra). split; nra. }
  replace (5 * t * t / (r * r)) with (5 * e) by (unfold e; lra). clearbody a b e.
  assert (- (6 * e * e) <= a * r * (b * t) <= 6 * e * e) by (split; nra).
  assert (a * b * p <= 6 * e * e) by (destruct (Rle_dec 0 (a * b)); nra).
  assert (a * r * (a * r) <= 9 * e * e) by (clear - along; nra).
  assert (b * t * (b * t) <= 4 * e * e) by (clear - across; nra).
  lra.
Qed.

Lemma quadratic_error n M z h (r := norm n (times n M z)) (t := norm n (times n M h)) :
  0 < r -> t <= r / 2 ->
  norm n (fun i => F n M (plus z h) i - F n M z i - times n (DF n M z) h i) <= 5 * t * t / (r * r).
Proof.
  intros positive small. set (x := times n M z) in *. set (k := times n M h) in *.
  set (s := norm n (times n M (plus z h))). set (p := dot n x k).
  assert (square : s * s = r * r + 2 * p + t * t).
  { unfold s. rewrite (norm_ext _ _ (fun i => 1 * x i + 1 * k i)).
    - unfold r, t, p. rewrite <- !norm_square, dot_combination. ring.
    - intros. unfold x, k, times. rewrite dot_plus. ring. }
  pose proof (dot_bound n x k) as aligned. fold r t p in aligned.
  assert (0 <= s /\ 0 <= t) as [] by (split; apply norm_nonneg).
  assert (s <> 0) by nra.
  rewrite (norm_ext _ _ (fun i => / r * (r / s - 1 + p / (r * r)) * x i + (/ s - / r) * k i)).
  - apply norm_le; [apply Rmult_le_pos; [| left; apply Rinv_0_lt_compat]; nra |].
    rewrite dot_combination, !norm_square. fold r t p.
    eapply Rle_trans; [apply remainder; auto | right; ring].
  - intros i inside. rewrite DF_times by exact inside. unfold F. fold s x k r p.
    replace (times n M (plus z h) i) with (x i + k i) by (symmetry; apply dot_plus). field. lra.
Qed.

Theorem N5_derivative n M z : nonzero n (times n M z) -> has_derivative n (F n M) z (DF n M z).
Proof.
  intros positive%nonzero_norm epsilon tolerance. destruct (bounded n n M) as (c & gain & bound).
  set (r := norm n (times n M z)) in *. set (limit := epsilon * (r * r) / (5 * c)).
  assert (0 < limit) by (apply Rdiv_lt_0_compat; [apply Rmult_lt_0_compat |]; nra).
  exists (Rmin (r / 2) limit / c). split; [apply Rdiv_lt_0_compat; [apply Rmin_pos |]; lra |].
  intros h short. specialize (bound h). pose proof (norm_nonneg n (times n M h)).
  set (t := norm n (times n M h)) in *.
  assert (t <= Rmin (r / 2) limit).
  { replace (Rmin (r / 2) limit) with (c * (Rmin (r / 2) limit / c)) by (field; lra). nra. }
  pose proof (Rmin_l (r / 2) limit). pose proof (Rmin_r (r / 2) limit).
  eapply Rle_trans; [apply quadratic_error; fold r t; lra |]. fold r t.
  replace (epsilon * norm n h) with (5 * limit * (c * norm n h) / (r * r))
    by (unfold limit; field; lra).
  apply Rmult_le_compat_r; [left; apply Rinv_0_lt_compat |]; nra.
Qed.
