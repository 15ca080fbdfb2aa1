"""A ledger's bytes and their order: on disk, in git, and what they bind."""
