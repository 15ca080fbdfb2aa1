"""The certificate checker. It imports neither torch nor a prover, and trusts neither."""
