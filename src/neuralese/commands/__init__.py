"""One module per command, holding its Python function and the text `view` of its result.

The command line is made from the function's signature and docstring: see `neuralese.cli`.
"""
