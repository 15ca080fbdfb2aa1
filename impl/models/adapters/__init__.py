"""One-line adapters for torch's recurrent layers and for whole-sequence models.

An adapter holds the user's modules by reference, checks itself when it is made, and changes
nothing in them.
"""
