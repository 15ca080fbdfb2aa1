"""Training a model on its whole task until the checker accepts a certificate for all depths."""
