"""Diagnostics for the trajectories of a map that is applied again and again, without torch."""
