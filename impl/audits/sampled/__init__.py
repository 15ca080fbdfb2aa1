"""The audits that draw their own cases for any model and task, and state their scope."""
