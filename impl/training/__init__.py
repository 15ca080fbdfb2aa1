"""One family of table-conditioned models, and the trainer that fits many seeds at once."""
