"""Whether a model's single output is a logit, to be set against 0, or a probability."""

from typing import Any, Literal

from torch import Tensor
from torch.overrides import TorchFunctionMode

from neuralese.spec.errors import InputError

WAY_ON = "Return its logit, or one output for each class, such as torch.cat([1 - p, p], -1)"

Reading = Literal["logit", "probability"]

_MAKES: dict[str, Reading] = {
    **dict.fromkeys(("linear", "addmm", "matmul", "__matmul__", "mm", "einsum", "conv1d"), "logit"),
    **dict.fromkeys(("sigmoid", "sigmoid_", "special_expit", "softmax"), "probability"),
}
_KEEPS = {
    *("__getitem__", "clone", "contiguous", "detach", "dropout", "flatten", "permute", "reshape"),
    *("squeeze", "stack", "cat", "to", "float", "double", "transpose", "unsqueeze", "view"),
}


class SingleOutput(TorchFunctionMode):
    """Follows each tensor back to what made it, until `two_sided` pads a single output."""

    def __init__(self) -> None:
        super().__init__()
        self._readings: dict[int, tuple[Tensor, Reading]] = {}
        self._single: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "")
        if not isinstance(result, Tensor):
            return result
        first = args[0] if args else None
        first = first[0] if isinstance(first, list | tuple) and first else first
        if name == "two_sided" and isinstance(first, Tensor):
            self._single = first
        inherited = (
            self._readings.pop(id(result), None)
            if result is first
            else self._readings.get(id(first))
        )
        if reading := _MAKES.get(name, inherited[1] if inherited and name in _KEEPS else None):
            self._readings[id(result)] = result, reading
        return result

    def threshold(self) -> float:
        """An output of unknown origin is a logit only if it has shown both signs."""
        if self._single is None:
            return 0.0
        if id(self._single) in self._readings:
            return {"logit": 0.0, "probability": 0.5}[self._readings[id(self._single)][1]]
        if self._single.min() < 0 < self._single.max():
            return 0.0
        raise InputError(
            "the model's one output never changes sign, so it may be a probability, its logarithm "
            f"or a label. {WAY_ON}"
        )
