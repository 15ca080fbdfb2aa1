"""Finite machines: the tasks that a model should implement."""
