from .spec.errors import EvidenceError as EvidenceError
from .spec.errors import InputError as InputError
from .spec.errors import NeuraleseError as NeuraleseError
