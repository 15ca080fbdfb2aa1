"""A small recurrent workspace on a frozen language model."""
