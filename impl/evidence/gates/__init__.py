"""The one gate evaluator, used both to record and to replay."""
