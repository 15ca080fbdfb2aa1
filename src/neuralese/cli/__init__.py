"""The command line: parses arguments, calls the Python function, prints its result."""
