"""Models as plain arrays. Nothing here imports torch."""
