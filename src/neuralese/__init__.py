"""Shortest failing words, checkable proofs and an evidence ledger for recurrent models.

Names load on first use, so that `import neuralese` costs nothing and never imports torch.
"""

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    from neuralese.spec.errors import needing_torch

    with needing_torch():
        return _load(name)
