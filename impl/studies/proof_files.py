"""How a study stores a proof, so that `verify` can recheck it. Nothing here imports torch.

A row with the columns `arm`, `seed`, `task` and `certified` speaks of the stored objects
`ARM.SEED.safetensors` and `ARM.SEED.certificate`.
"""

from neuralese.spec.certificate import Certificate

MODEL, CERTIFICATE = ".safetensors", ".certificate"
COLUMNS = ("arm", "seed", "task", "certified")


def stem_of(arm: object, seed: object) -> str:
    return f"{arm}.{seed}"


def is_total(certificate: Certificate) -> bool:
    """What `certified` means: the claim covers every word of every length, the empty one too."""
    return certificate.proved_depth == "all" and certificate.empty_word
