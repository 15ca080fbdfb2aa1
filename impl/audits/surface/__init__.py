"""The completion surface: every start, history and suffix, each distinct word decided once."""
