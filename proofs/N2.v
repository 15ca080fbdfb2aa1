(** N2, "Refinement and diagonal action". Letters, states and outputs are any types. *)

From Coq Require Import Lia List.
From Neuralese Require Import Words.

Section Surface.
Variables (A Z Y : Type) (F : A -> Z -> Z) (O : Z -> Y) (I : Z -> Prop).

(** z ∈ R_{≤L} *)
Definition reached (L : nat) (z : Z) : Prop :=
  exists start w, I start /\ length w <= L /\ z = run F w start.

(** z ∼_H z' *)
Definition alike (H : nat) (z z' : Z) : Prop :=
  forall w, length w <= H -> O (run F w z) = O (run F w z').

(** [z], an element of Q_{L,H}, as the set of its members. *)
Definition class (L H : nat) (z : Z) : Z -> Prop := fun z' => reached L z' /\ alike H z z'.

Definition same (X X' : Z -> Prop) : Prop := forall z, X z <-> X' z.

Theorem N2_refinement H H' z z' : H <= H' -> alike H' z z' -> alike H z z'.
Proof. intros longer agree w short. apply agree. lia. Qed.

Lemma reached_step a L z : reached L z -> reached (L + 1) (F a z).
Proof.
  intros (start & w & initial & short & ->). exists start, (w ++ a :: nil).
  rewrite app_length, run_app. simpl. repeat split; auto. lia.
Qed.

Lemma alike_step a H z z' : alike (H + 1) z z' -> alike H (F a z) (F a z').
Proof. intros agree w short. apply (agree (a :: w)). simpl. lia. Qed.

(** One function of the class alone sends [z] ∈ Q_{L,H+1} to [F_a(z)] ∈ Q_{L+1,H}. *)
Theorem N2_diagonal_action a L H :
  exists f : (Z -> Prop) -> (Z -> Prop),
    forall z X, reached L z -> same X (class L (H + 1) z) ->
      reached (L + 1) (F a z) /\ same (f X) (class (L + 1) H (F a z)).
Proof.
  exists (fun X y => exists x, X x /\ class (L + 1) H (F a x) y).
  intros z X inside members. split; [now apply reached_step |]. intro y. split.
  - intros (x & member & near & agree). apply members in member as [_ member].
    split; [exact near |]. intros w short. rewrite (alike_step a H z x member); auto.
  - intro member. exists z. split; [| exact member]. apply members. now split.
Qed.

End Surface.
