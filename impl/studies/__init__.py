"""The studies. Each is a contract and a short composition of shared models and audits."""
