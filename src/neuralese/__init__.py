"""Shortest failing words, checkable proofs and an evidence ledger for recurrent models.

Names load on first use, so that `import neuralese` costs nothing and never imports torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
