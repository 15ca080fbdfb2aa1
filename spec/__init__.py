"""Frozen, strict schemas for everything that neuralese stores or reports."""
