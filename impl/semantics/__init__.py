"""Exact semantics of controlled systems: realisations and the two-index completion surface."""
