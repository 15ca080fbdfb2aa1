"""The evidence store: ledger bytes, their order, their gates, and writing. No torch."""
