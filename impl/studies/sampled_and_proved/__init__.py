"""The study `sampled-and-proved`: what sampled accuracy says about a model, and what it hides."""
