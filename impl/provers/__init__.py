"""Searches for proofs and for failing words. Nothing here needs to be trusted."""
