"""Running a user's model without trusting it and without changing it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuralese.impl.code import user_code
from neuralese.impl.models.interface import State
from neuralese.impl.models.states import leaves, map_state
from neuralese.spec.errors import InputError


class Guarded:
    """A user's model in evaluation mode, with checked shapes and named failures.

    Training flags are restored after every call. Gradients flow only from a state that asks for
    them. With `copies`, no state is shared with the model, which may then write in place.
    """

    def __init__(self, inner: Any, device: torch.device | None = None) -> None:
        methods = ("initial", "step", "readout")
        if missing := [name for name in methods if not callable(getattr(inner, name, None))]:
            raise InputError(
                f"the model ({type(inner).__name__}) has no method {', '.join(missing)}. Add "
                "them, or wrap it with neuralese.from_recurrent or neuralese.from_sequence"
            )
        self.inner: Any = inner if device is None else _on_device(inner, device)
        self.device = device
        self.copies = True
        self.impurity: str | None = "it has not been watched"
        """What the model does besides computing, once `check_behaviour` has run."""
        self._classes = 0
        self.modules = [part for root in _held(self.inner, nn.Module) for part in root.modules()]
        _require_finite(self.inner)

    def initial(self) -> State:
        with self.calling("initial()", gradients=False):
            state = self.inner.initial()
        parts = leaves(state)
        if not parts or any(part.ndim == 0 for part in parts):
            raise InputError("initial() must return tensors whose first axis is the batch")
        _require_rows("initial()", state, len(parts[0]))
        return map_state(lambda part: part.detach().to(self.device, copy=True), state)

    def step(self, state: State, actions: Tensor) -> State:
        parts = leaves(state)
        actions = actions.to(parts[0].device, copy=self.copies)
        with self.calling("step()", gradients=any(part.requires_grad for part in parts)):
            after = self.inner.step(self._lend(state), actions)
        if after is None:
            raise InputError("step() returned None; it must return the next state")
        after = _in_order_of(state, after)
        _require_rows("step()", after, len(actions))
        return map_state(Tensor.clone, after) if self.copies else after

    def readout(self, state: State) -> Tensor:
        parts = leaves(state)
        with self.calling("readout()", gradients=any(part.requires_grad for part in parts)):
            logits = self.inner.readout(self._lend(state))
        if not isinstance(logits, Tensor):
            raise InputError(f"readout() must return a tensor, not {type(logits).__name__}")
        if logits.ndim != 2 or len(logits) != len(parts[0]) or logits.is_complex():
            raise InputError(
                f"readout() returned shape {list(logits.shape)}; expected real logits of shape "
                f"[{len(parts[0])}, classes]"
            )
        self._classes = self._classes or logits.shape[1]
        if logits.shape[1] != self._classes:
            raise InputError(f"readout() gave {self._classes} logits, and later {logits.shape[1]}")
        return logits if logits.is_floating_point() else logits.double()

    def tensor_names(self) -> dict[Tensor, str]:
        """The tensors that the model holds. Those of a module have their keys in its state dict."""
        found: dict[Tensor, str] = {}
        holders = [("", self.inner)] + [
            (f"{name}.{place}." if item is not value else f"{name}.", item)
            for name, value in _attributes(self.inner).items()
            for place, item in enumerate(_items(value))
        ]
        for prefix, holder in holders:
            if isinstance(holder, nn.Module):
                for name, tensor in (*holder.named_parameters(), *holder.named_buffers()):
                    found.setdefault(tensor, prefix + name)
            elif isinstance(holder, Tensor):
                found.setdefault(holder, prefix.removesuffix("."))
        return found

    def _lend(self, state: State) -> State:
        return map_state(Tensor.clone if self.copies else Tensor.contiguous, state)

    @contextmanager
    def calling(self, method: str, *, gradients: bool) -> Iterator[None]:
        """The conditions under which the user's code runs."""
        with (
            evaluating(self.modules),
            _full_precision(),
            torch.set_grad_enabled(gradients),
            user_code(f"the model's {method}"),
        ):
            yield


@contextmanager
def _full_precision() -> Iterator[None]:
    """Turn off TF32 and its like, which cuDNN's recurrent layers use by default, and restore them.

    torch keeps cuDNN's setting twice, and refuses to read it if the two disagree.
    """
    backends: Any = torch.backends
    cudnn = [backends.cudnn.conv, backends.cudnn.rnn]
    others = [
        backends.cuda.matmul,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
        backends.mkldnn.rnn,
    ]
    before = [(part, part.fp32_precision) for part in cudnn + others]
    lowered = [(part, was) for part, was in before if was not in ("none", "ieee")]
    by_flag = all(was == "tf32" for _, was in before[:2])
    if by_flag:
        backends.cudnn.allow_tf32 = False
    for part, _ in lowered:
        part.fp32_precision = "ieee"
    try:
        yield
    finally:
        if by_flag:
            backends.cudnn.allow_tf32 = True
        for part, was in lowered:
            part.fp32_precision = was


@contextmanager
def evaluating(modules: list[nn.Module]) -> Iterator[None]:
    """Switch exactly these modules out of training mode, and back afterwards."""
    training = [module for module in modules if module.training]
    _set_training(training, False)
    try:
        yield
    finally:
        _set_training(training, True)


def _set_training(modules: list[nn.Module], flag: bool) -> None:
    for module in modules:
        if "training" in vars(module):  # far faster than a module's __setattr__
            vars(module)["training"] = flag
        else:
            module.training = flag


def find_device(name: str) -> torch.device:
    """The device of that name, if it can hold a tensor here."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"the device {name!r} is not available: {reason}") from None
    return device


def _attributes(model: object) -> dict[str, Any]:
    return dict(getattr(model, "__dict__", {}))


def _items(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [value]


def _held(model: object, kind: type) -> list[Any]:
    """The model, its attributes and the items of its containers, where they are of that kind."""
    found = [model, *(item for value in _attributes(model).values() for item in _items(value))]
    found.extend([item.__self__ for item in found if isinstance(item, MethodType)])
    return [item for item in found if isinstance(item, kind)]


def _on_device(model: object, device: torch.device) -> object:
    """The model itself if it is there already, else a moved copy."""
    tensors = _held(model, Tensor) + [
        tensor for root in _held(model, nn.Module) for tensor in root.state_dict().values()
    ]
    if all(tensor.device == torch.empty(0, device=device).device for tensor in tensors):
        return model
    with user_code(f"copying the model to {device}"):
        moved = copy.deepcopy(model)
        for root in _held(moved, nn.Module):
            root.to(device)
        for name, value in _attributes(moved).items():
            if isinstance(value, Tensor):
                vars(moved)[name] = value.to(device)
    return moved


def _require_finite(model: object) -> None:
    """Parameters must be finite. Other tensors may hold infinities, as attention masks do."""
    others = [
        (name, torch.tensor(item.flatten()) if isinstance(item, np.ndarray) else item)
        for name, value in _attributes(model).items()
        for item in _items(value)
        if isinstance(item, Tensor) or (isinstance(item, np.ndarray) and item.dtype.kind == "f")
    ]
    for root in _held(model, nn.Module):
        others.extend([*root.named_parameters(), *root.named_buffers()])
    for name, tensor in others:
        if tensor.isnan().any():
            raise InputError(f"the model's weight {name} holds NaN")
        if isinstance(tensor, nn.Parameter) and tensor.detach().isinf().any():
            raise InputError(f"the model's weight {name} holds an infinite value")


def _in_order_of(state: State, after: State) -> State:
    """A step may return a dict with its keys in another order, which would move its coordinates."""
    if isinstance(state, dict) and isinstance(after, dict) and state.keys() == after.keys():
        return {key: _in_order_of(state[key], after[key]) for key in state}
    if (
        type(after) in (list, tuple)
        and isinstance(state, list | tuple)
        and len(state) == len(after)
    ):
        return type(after)(map(_in_order_of, state, after))
    return after


def _require_rows(method: str, state: State, rows: int) -> None:
    for part in leaves(state):
        if not isinstance(part, Tensor):
            raise InputError(f"{method} returned a {type(part).__name__} in its state; use tensors")
        if part.shape[:1] != (rows,):
            raise InputError(
                f"{method} returned a tensor of shape {list(part.shape)} for {rows} rows; "
                "every tensor of a state has the batch as its first axis"
            )
