(** N7, "Readout margin bound", for real logits over any set of classes. *)

From Coq Require Import Reals Psatz.
Local Open Scope R_scope.

(** The maximum of f over the classes in P is m. *)
Definition is_max {Class : Type} (P : Class -> Prop) (f : Class -> R) (m : R) : Prop :=
  (exists j, P j /\ f j = m) /\ forall j, P j -> f j <= m.

(** [rival] is max_{j≠i} ℓ_j, so the margin is ℓ_i − rival, and [size] is ‖Δℓ‖∞. That the margin is
    positive follows from the bound on [size]. *)
Theorem N7_margin_bound (Class : Type) (l delta : Class -> R) (i : Class) (rival size : R) :
  is_max (fun j => j <> i) l rival ->
  is_max (fun _ => True) (fun j => Rabs (delta j)) size ->
  size < (l i - rival) / 2 ->
  forall j, j <> i -> l j + delta j < l i + delta i.
Proof.
  intros [_ below] [_ within] small j other.
  generalize (below j other), (within i I), (within j I). split_Rabs; lra.
Qed.
