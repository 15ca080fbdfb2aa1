"""Observations, from the files that people bring to tables of the frozen shape."""
