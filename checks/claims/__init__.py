"""Searches and proofs for the paper's mathematical claims N1–N9, run on the shipped library."""
