"""Whether a model's answers can depend on anything but its state and its letters."""

import array
import gc
import itertools
import json
import logging
import operator
import random
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from neuralese.impl.code import place_in

LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "scipy", "transformers"} - {"__main__"}
MAX_OBJECTS = 2**20

_VALUES = (int, float, complex, str, bytes, type(None), np.generic, torch.dtype, torch.device)
_CLOCKS = ("time", "now", "perf_counter", "monotonic")
_MODES = ("is_compiling", "is_dynamo_compiling", "is_exporting")


@dataclass
class Watch:
    impurity: str | None = None
    """Set once the block has ended, if the model did more than compute."""
    draws: bool = False
    """Whether a random generator moved. Another thread may have moved it."""
    memory: str | None = None
    """The name of something that the model holds, and that changed."""


@contextmanager
def watching(model: object) -> Iterator[Watch]:
    """Note what the model does within the block besides computing. A profiler is left alone."""
    watch, before = Watch(), _Snapshot(model)

    def profile(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call":
            watch.draws |= function.__name__ == "urandom"
            if function.__name__.removesuffix("_ns") in _CLOCKS:
                note("it reads the clock", frame)
        elif event == "call" and frame.f_code.co_name in _MODES and frame.f_back:
            note("it asks whether it is being exported", frame.f_back)

    def note(impurity: str, caller: FrameType) -> None:
        if caller.f_globals.get("__name__") in before.modules:
            watch.impurity = impurity + place_in([(caller.f_code.co_filename, caller.f_lineno)])

    if calls := sys.getprofile() is None:
        sys.setprofile(profile)
    try:
        yield watch
    finally:
        if calls:
            sys.setprofile(None)
    after = _Snapshot(model)
    watch.draws |= before.generators != after.generators
    pairs = itertools.zip_longest(before.marks, after.marks)
    watch.memory = next(((old or new)[0] for old, new in pairs if old != new), None)
    if watch.memory is not None:
        watch.impurity = f"it keeps memory outside its state: `{watch.memory}` changes when it runs"
    elif watch.draws:
        watch.impurity = "it draws random numbers"
    elif len(before.marks) > MAX_OBJECTS:
        watch.impurity = f"it holds more than {MAX_OBJECTS:,} objects"


class _Snapshot:
    """All that the model can reach: attributes, closures, classes and the globals that it names."""

    def __init__(self, model: object) -> None:
        self.marks: list[tuple[str, object]] = []
        self.generators = [
            _drawn(torch.default_generator),
            random.getstate(),
            _drawn(np.random),
        ]
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            self.generators += map(_drawn, torch.cuda.default_generators)
        self.modules: set[object] = set()
        """Where the user's functions among these are defined."""
        self._thorough = not getattr(model, "black_box", None)
        self._seen: dict[int, int] = {}
        self._kept: list[object] = []
        """So that no id or address is used again."""
        pending: list[tuple[str, object]] = [("the model", model)]
        while pending and len(self.marks) <= MAX_OBJECTS:
            name, value = pending.pop()
            if isinstance(value, _VALUES):
                self.marks.append((name, repr(value)))
            elif id(value) in self._seen:
                self.marks.append((name, self._seen[id(value)]))
            else:
                self._seen[id(value)] = len(self.marks)
                self._kept.append(value)
                self.marks.append((name, self._mark(value)))
                pending.extend(_parts(name, value))

    def _mark(self, value: object) -> object:
        if isinstance(value, torch.Generator | np.random.BitGenerator | np.random.RandomState):
            self.generators.append(_drawn(value))
        elif type(value) is random.Random:
            self.generators.append(value.getstate())
        elif isinstance(value, torch.Tensor):
            version = 0 if value.is_inference() else value._version
            return id(value), version, value.shape, self._thorough and self._contents(value)
        elif isinstance(value, np.ndarray | bytearray | array.array):
            return zlib.crc32(np.asarray(value).tobytes())
        elif isinstance(value, FunctionType | BuiltinFunctionType | type):
            if isinstance(value, FunctionType) and not _in_library(value.__globals__):
                self.modules.add(value.__globals__.get("__name__"))
            return id(value)
        elif isinstance(value, Iterator):
            with suppress(TypeError):
                return (
                    repr(value),
                    operator.length_hint(value),
                    getattr(getattr(value, "gi_frame", None), "f_lasti", 0),
                )
        return type(value)

    def _contents(self, tensor: torch.Tensor) -> object:
        """A write through `.data`, or in inference mode, leaves the version as it was."""
        if tensor.layout != torch.strided or tensor.is_meta or tensor.is_quantized:
            return None
        self._kept.append(tensor := tensor.detach())
        plain = tensor.cpu().resolve_conj().resolve_neg().flatten()
        plain = plain if plain.stride() == (1,) else plain.new_empty(plain.shape).copy_(plain)
        return tensor.data_ptr(), zlib.crc32(plain.view(torch.uint8).numpy().data)


def _drawn(generator: Any) -> object:
    if isinstance(generator, torch.Generator):
        return generator.get_state().numpy().tobytes()
    state = (
        generator.get_state(legacy=False) if hasattr(generator, "get_state") else generator.state
    )
    return json.dumps(state, default=np.ndarray.tolist)


def _in_library(names: dict[str, Any]) -> bool:
    module = str(names.get("__name__"))
    return module.partition(".")[0] in LIBRARIES or module.startswith("neuralese.")


def _parts(name: str, value: Any) -> list[tuple[str, object]]:
    if isinstance(value, ModuleType | logging.Logger | np.ndarray | FrameType):
        return []
    if isinstance(value, torch.Tensor):
        return list(vars(value).items())
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        own: list[tuple[str, object]] = [
            *cells,
            (name, value.__defaults__),
            (name, value.__kwdefaults__),
            (name, vars(value)),
        ]
        return own if _in_library(value.__globals__) else own + _globals(value)
    if isinstance(value, type):
        if _in_library({"__name__": value.__module__}):
            return []
        return [*vars(value).items(), (name, value.__bases__)]
    if isinstance(value, dict):
        return [
            (key if isinstance(key, str) else name, item)
            for pair in list(value.items())
            for key, item in [pair, (name, pair[0])]
        ]
    if isinstance(value, np.random.Generator):
        return [(name, value.bit_generator)]
    if isinstance(value, torch.nn.Module):
        hooks = vars(value).get("_forward_pre_hooks", {}).values()
        if derived := {hook.name for hook in hooks if type(hook) in (WeightNorm, SpectralNorm)}:
            return [(name, type(value)), *(p for p in vars(value).items() if p[0] not in derived)]
    getattr(value, "__dict__", None)  # made now, so that the referents do not change later
    return [(name, part) for part in gc.get_referents(value)]


def _globals(function: FunctionType) -> list[tuple[str, object]]:
    """What a function names, in its module and in the user's modules that it names or imports."""
    names, codes = dict[str, None](), [function.__code__]
    for code in codes:
        names |= dict.fromkeys(code.co_names)
        codes += [part for part in code.co_consts if isinstance(part, CodeType)]
    imported = {name: sys.modules[name] for name in names if name in sys.modules}
    found, spaces = [], [function.__globals__, imported]
    for space in spaces:
        for name in filter(space.__contains__, names):
            found.append((name, value := space[name]))
            fresh = isinstance(value, ModuleType) and all(vars(value) is not s for s in spaces)
            if fresh and not _in_library(vars(value)):
                spaces.append(vars(value))
    return found
