"""Whether a model's answers can depend on anything but its state and its letters."""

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
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "scipy", "transformers"} - {"__main__"}
MAX_OBJECTS = 2**20
SMALL = 256

_VALUES = (int, float, complex, str, bytes, type(None), np.generic, torch.dtype, torch.device)
_OUTSIDE = {
    "time": "the clock",
    "now": "the clock",
    "perf_counter": "the clock",
    "monotonic": "the clock",
}


@dataclass
class Watch:
    impurity: str | None = None
    """Set once the block has ended, if the model did more than compute."""
    draws: bool = False
    """Whether a random generator moved. Another thread may have moved it."""
    called: set[str] = field(default_factory=set)


@contextmanager
def watching(model: object) -> Iterator[Watch]:
    """Note what the model does within the block besides computing. A profiler is left alone."""
    watch, before = Watch(), _Snapshot(model)

    def profile(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and (
            function.__name__ == "urandom" or frame.f_globals.get("__name__") in before.modules
        ):
            watch.called.add(function.__name__.removesuffix("_ns"))

    if calls := sys.getprofile() is None:
        sys.setprofile(profile)
    try:
        yield watch
    finally:
        if calls:
            sys.setprofile(None)
    after = _Snapshot(model)
    watch.draws = before.generators != after.generators or "urandom" in watch.called
    if watch.draws:
        watch.impurity = "it draws random numbers"
    elif outside := sorted(watch.called & _OUTSIDE.keys()):
        watch.impurity = f"it reads {_OUTSIDE[outside[0]]}"
    elif len(before.marks) > MAX_OBJECTS:
        watch.impurity = f"it holds more than {MAX_OBJECTS:,} objects"
    elif before.marks != after.marks:
        pairs = itertools.zip_longest(before.marks, after.marks)
        name = next((old or new)[0] for old, new in pairs if old != new)
        watch.impurity = f"it keeps memory outside its state: `{name}` changes when it runs"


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
        self._seen: dict[int, object] = {}
        pending: list[tuple[str, object]] = [("the model", model)]
        while pending and len(self.marks) <= MAX_OBJECTS:
            name, value = pending.pop()
            if isinstance(value, _VALUES):
                self.marks.append((name, repr(value)))
            elif id(value) not in self._seen:
                self._seen[id(value)] = value  # kept, so that its id stays its own
                self.marks.append((name, self._mark(value)))
                pending.extend(_parts(name, value))

    def _mark(self, value: object) -> object:
        if isinstance(value, torch.Generator | np.random.BitGenerator | np.random.RandomState):
            self.generators.append(_drawn(value))
        elif type(value) is random.Random:
            self.generators.append(value.getstate())
        elif isinstance(value, torch.Tensor):
            # A write through `.data` leaves the version as it was.
            small = repr(value.tolist()) if value.numel() <= SMALL else None
            return id(value), 0 if value.is_inference() else value._version, value.shape, small
        elif isinstance(value, np.ndarray | bytearray):
            return zlib.crc32(np.asarray(value).tobytes())
        elif isinstance(value, FunctionType) and not _in_library(value.__globals__):
            self.modules.add(value.__globals__.get("__name__"))
        elif isinstance(value, Iterator):
            with suppress(TypeError):
                return (
                    repr(value),
                    operator.length_hint(value),
                    getattr(getattr(value, "gi_frame", None), "f_lasti", 0),
                )
        return type(value)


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
    if isinstance(value, ModuleType | logging.Logger | torch.Tensor | np.ndarray | FrameType):
        return []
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
    getattr(value, "__dict__", None)  # made now, so that the referents do not change later
    return [(name, part) for part in gc.get_referents(value)]


def _globals(function: FunctionType) -> list[tuple[str, object]]:
    """What a function names, in its own module and in the user's modules that it names."""
    names, codes = dict[str, None](), [function.__code__]
    for code in codes:
        names |= dict.fromkeys(code.co_names)
        codes += [part for part in code.co_consts if isinstance(part, CodeType)]
    found, spaces = [], [function.__globals__]
    for space in spaces:
        for name in filter(space.__contains__, names):
            found.append((name, value := space[name]))
            fresh = isinstance(value, ModuleType) and all(vars(value) is not s for s in spaces)
            if fresh and not _in_library(vars(value)):
                spaces.append(vars(value))
    return found
