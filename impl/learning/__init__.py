"""Finding the machine that a model follows."""
