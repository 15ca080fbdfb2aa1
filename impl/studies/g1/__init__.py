"""The studies of a workspace on a frozen language model."""
