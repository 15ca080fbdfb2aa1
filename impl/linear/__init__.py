"""The linear algebra of recurrent latent states, without torch.

States are columns, and the first letter of a word acts first: M_w = M_ak … M_a1.
"""
