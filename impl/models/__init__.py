"""Models that run in torch."""
