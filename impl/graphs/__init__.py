"""The one model form: its operations, builders, folding and files. Nothing here imports torch."""
