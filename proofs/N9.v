(** N9, "Fixed-kernel isometry obstruction", in any finite-dimensional inner-product space over
    an ordered field, such as the reals. *)

From mathcomp Require Import all_ssreflect ssralg ssrnum vector.
Import GRing.Theory Num.Theory.
Local Open Scope ring_scope.

Section Isometry.
Variables (R : realFieldType) (V : vectType R) (dot : V -> V -> R).
Hypothesis dot_symmetric : forall x y, dot x y = dot y x.
Hypothesis dot_linear : forall c x y z, dot (c *: x + y) z = c * dot x z + dot y z.
Hypothesis dot_positive : forall x, x != 0 -> 0 < dot x x.

(** x ∈ K^⊥ *)
Definition perp (K : {vspace V}) (x : V) : Prop := forall k, k \in K -> dot x k = 0.

Lemma dotD x y z : dot (x + y) z = dot x z + dot y z.
Proof. by rewrite -{1}[x]scale1r dot_linear mul1r. Qed.

Lemma dot0 z : dot 0 z = 0.
Proof. by apply: (addrI (dot 0 z)); rewrite -dotD !addr0. Qed.

Lemma dotZ c x z : dot (c *: x) z = c * dot x z.
Proof. by rewrite -[c *: x]addr0 dot_linear dot0 addr0. Qed.

Lemma dotB x y z : dot (x - y) z = dot x z - dot y z.
Proof. by rewrite dotD -scaleN1r dotZ mulN1r. Qed.

Lemma dot_definite x : dot x x = 0 -> x = 0.
Proof. by move=> null; apply/eqP/negP => /negP /dot_positive /lt0r_neq0 /eqP. Qed.

(** Gram–Schmidt. *)
Lemma project (s : seq V) v : exists2 k, k \in <<s>>%VS & perp <<s>> (v - k).
Proof.
elim: s v => [| a s IH] v.
  exists 0 => [| k]; rewrite ?mem0v // span_nil memv0 => /eqP ->.
  by rewrite dot_symmetric dot0.
have [[kv inside_v perp_v] [ka inside_a perp_a]] := (IH v, IH a).
set b := a - ka in perp_a; pose c := dot (v - kv) b / dot b b.
have old y : y \in <<s>>%VS -> dot (v - kv - c *: b) y = 0.
  by move=> inside; rewrite dotB dotZ perp_v // perp_a // mulr0 subr0.
have new : dot (v - kv - c *: b) b = 0.
  have [/dot_definite -> | /divfK cancel] := eqVneq (dot b b) 0.
    by rewrite dot_symmetric dot0.
  by rewrite dotB dotZ cancel subrr.
rewrite span_cons; exists (kv + c *: b).
  rewrite scalerBr addrCA memv_add ?memvB ?memvZ ?memv_line //.
move=> _ /memv_addP [_ /vlineP [t ->] [y inside ->]].
rewrite opprD addrA dot_symmetric dot_linear -[a](subrK ka) -/b dotD.
by rewrite !(dot_symmetric _ (_ - c *: b)) new !old // addr0 mulr0 addr0.
Qed.

Variable K : {vspace V}.

(** V = K^⊥ ⊕ K *)
Theorem N9_splitting v : exists! k, k \in K /\ perp K (v - k).
Proof.
have [k] := project (vbasis K) v; rewrite (span_basis (vbasisP K)) => inside normal.
exists k; split=> // k' [inside' normal']; apply/subr0_eq/dot_definite.
have {1}-> : k - k' = (v - k') - (v - k) by rewrite opprB [RHS]addrC addrA subrK.
by rewrite dotB normal ?normal' ?subrr // memvB.
Qed.

Variable U : 'End(V).
Hypothesis isometry : forall x, dot (U x) (U x) = dot x x.
Hypothesis invariant : (U @: K <= K)%VS.

Lemma keeps_dot x y : dot (U x) (U y) = dot x y.
Proof.
have square a b : dot (a + b) (a + b) = dot a a + dot b b + dot a b *+ 2.
  by rewrite dotD !(dot_symmetric _ (a + b)) !dotD (dot_symmetric b a) [_ + dot b b]addrC addrACA.
by have := isometry (x + y); rewrite linearD !square !isometry => /addrI /pmulrnI; apply.
Qed.

Lemma one_to_one : lker U == 0%VS.
Proof.
apply/lker0P => x y same; apply/subr0_eq/dot_definite.
by rewrite -isometry linearB /= same subrr dot0.
Qed.

(** U(K) = K *)
Theorem N9_keeps_the_kernel : (U @: K)%VS = K.
Proof. by apply/eqP; rewrite eqEdim invariant limg_dim_eq ?(eqP one_to_one) ?capv0 /=. Qed.

(** U(K^⊥) = K^⊥ *)
Theorem N9_keeps_the_complement y : perp K y <-> exists2 x, perp K x & y = U x.
Proof.
split=> [normal | [x normal ->] k].
  exists (U^-1%VF y) => [k inside |]; last by rewrite lker0_lfunVK ?one_to_one.
  rewrite -keeps_dot lker0_lfunVK ?one_to_one // normal //.
  by rewrite -N9_keeps_the_kernel memv_img.
by rewrite -N9_keeps_the_kernel => /memv_imgP [j inside ->]; rewrite keeps_dot normal.
Qed.

(** U is block diagonal: if v has the part k in K, then U·v has the part U·k there. *)
Theorem N9_block_diagonal v k : k \in K /\ perp K (v - k) -> U k \in K /\ perp K (U v - U k).
Proof.
move=> [inside normal]; split; first by rewrite -N9_keeps_the_kernel memv_img.
by apply/N9_keeps_the_complement; exists (v - k); rewrite ?linearB.
Qed.

End Isometry.
