"""The mathematics, models, audits, provers, studies and the evidence store."""
