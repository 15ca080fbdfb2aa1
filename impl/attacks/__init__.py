"""Searches for a word on which a model is wrong. Finding none proves nothing."""
