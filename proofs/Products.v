(** Products of matrices along a word: M_w = M_ak … M_a1, and the identity for the empty word. *)

From mathcomp Require Import ssreflect ssrnat seq ssralg matrix.
Local Open Scope ring_scope.

Fixpoint product {R : ringType} {A : Type} {d : nat} (M : A -> 'M[R]_d) (w : seq A) : 'M[R]_d :=
  if w is a :: rest then product M rest *m M a else 1%:M.
