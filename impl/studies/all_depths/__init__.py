"""The study `all-depths`: a learned model that is proved right on every word."""
