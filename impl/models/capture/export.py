"""Capturing `step` and `readout` with `torch.export`, whose tensors have shapes but no values.

Code that reads a value cannot be exported, so what is exported has no branch that a trial could
miss. It is exported for one row: a verdict is about a word that is run alone.
"""

import logging
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch._subclasses import FakeTensor
from torch.overrides import TorchFunctionMode

from neuralese.impl.code import place_in
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import Floats
from neuralese.impl.graphs.running import GraphModel, largest_integer
from neuralese.impl.models.capture.lowering import Lowering, Traced, is_whole
from neuralese.impl.models.capture.terms import Circuit, Term, Uncaptured
from neuralese.impl.models.guard import Guarded, evaluating
from neuralese.impl.models.interface import Model, State
from neuralese.impl.models.selfcheck import agree
from neuralese.impl.models.states import leaves, map_state, take
from neuralese.spec.errors import InputError

MAX_WEIGHTS = 2**27
TRIALS = ((1, 2), (7, 6), (300, 2))
"""Rows and letters of the words on which the graph is compared with the code."""

_READS = {
    *("item", "tolist", "numpy", "data_ptr", "equal", "allclose", "is_nonzero", "__array__"),
    *("__bool__", "__int__", "__float__", "__complex__", "__index__", "__contains__", "__dlpack__"),
}


@dataclass(frozen=True)
class Captured:
    graph: Graph
    tensors: dict[str, Tensor]
    """The user's own tensor behind each named weight."""


def capture(model: Model, letters: int) -> Captured | str:
    """The graph of a guarded and checked model, or why it is a black box."""
    if not isinstance(model, Guarded):
        return "its behaviour has not been checked"
    try:
        return _capture(model, letters)
    except Uncaptured as refusal:
        return str(refusal)


def _capture(model: Guarded, letters: int) -> Captured:
    initial = model.initial()
    if reason := getattr(model.inner, "black_box", None) or model.impurity:
        raise Uncaptured(str(reason))
    if any(torch.is_autocast_enabled(part.device.type) for part in leaves(initial)):
        raise Uncaptured("it runs under autocast, which rounds in another dtype")
    names = model.tensor_names()
    if sum(tensor.numel() for tensor in names) > MAX_WEIGHTS:
        raise Uncaptured(f"it has more than {MAX_WEIGHTS:,} weights")
    dtype = _dtype(initial, model.readout(initial))
    if max(
        letters, *(p.abs().max().item() for p in leaves(initial) if is_whole(p)), 0
    ) >= largest_integer(dtype):
        raise Uncaptured(f"its letters or integers are too large for {dtype}")
    first = take(initial, np.zeros(1, dtype=np.int64))
    example = [*leaves(first), torch.zeros(1, dtype=torch.int64, device=leaves(first)[0].device)]
    with _between_real_steps(model, first, example[-1]):
        program = _exported(model, first, example)
    circuit = Circuit(flat(initial, dtype))
    lowering, tensors, constants = Lowering(circuit), {}, list[Traced]()
    by_address = {_address(tensor): (name, tensor) for tensor, name in names.items()}
    specs = program.graph_signature.input_specs[: -len(example)]
    for spec, node in zip(specs, program.graph.nodes, strict=False):
        tensor = {**program.constants, **program.state_dict}[spec.target]
        name, tensor = by_address.get(_address(tensor), (f"#{len(constants)}", tensor))
        name = "#initial" if name == "initial" else name
        tensors[name] = tensor
        constants.append(lowering.constant(tensor, name, node))
    with torch.no_grad():
        *after, logits = lowering.run(
            program.graph_module, [*constants, *_inputs(circuit, example)]
        )
    if [(t.example.shape, t.example.dtype) for t in after] != [
        (p.shape, p.dtype) for p in example[:-1]
    ]:
        raise Uncaptured("a step changes the shape or dtype of its state")
    parts = [torch.view_as_real(t.term.wires) if t.term.is_complex else t.term.wires for t in after]
    step = Term(circuit, torch.cat([part.flatten() for part in parts]))
    graph = circuit.graph(letters, step.place, logits.term.place)
    _compare(model, graph)
    return Captured(graph, {name: t for name, t in tensors.items() if name in graph.weights})


def flat(state: State, dtype: np.dtype[Any]) -> Floats:
    """A state as the graph holds it: every tensor in turn, complex ones as pairs."""
    parts = [torch.view_as_real(p.resolve_conj()) if p.is_complex() else p for p in leaves(state)]
    return np.hstack([p.detach().cpu().reshape(len(p), -1).numpy().astype(dtype) for p in parts])


def _address(tensor: Tensor) -> object:
    """Equal only for tensors that are sure to be equal."""
    if tensor.layout != torch.strided:
        return id(tensor)
    flags = tensor.dtype, tensor.is_conj(), tensor.is_neg()
    return tensor.data_ptr(), tensor.shape, tensor.stride(), flags


def _dtype(initial: State, logits: Tensor) -> np.dtype[Any]:
    found = {part.dtype.to_real() for part in leaves(initial) if not is_whole(part)} or {
        logits.dtype
    }
    if len(found) > 1 or not found <= {torch.float16, torch.float32, torch.float64}:
        kinds = " and ".join(sorted(map(str, found)))
        raise Uncaptured(
            f"its state is in {kinds}; a graph has one of float16, float32 and float64"
        )
    if not all(part.isfinite().all() and part.numel() for part in leaves(initial)):
        raise Uncaptured("a part of its initial state is empty or infinite")
    return np.dtype(str(found.pop()).removeprefix("torch."))


def _inputs(circuit: Circuit, example: list[Tensor]) -> Iterator[Traced]:
    end = 0
    for part in example[:-1]:
        first, end = end, end + part.numel() * (1 + part.is_complex())
        wires = circuit.wires(
            circuit.take(np.arange(first, end), circuit.state, whole=is_whole(part))
        )
        wires = torch.view_as_complex(wires.view(-1, 2)) if part.is_complex() else wires
        yield Traced(Term(circuit, wires.view(part.shape), whole=is_whole(part)), part.clone())
    yield Traced(Term(circuit, circuit.wires(circuit.letter), whole=True), example[-1].clone())


class _Function(nn.Module):
    """The user's modules are not registered, so export treats every weight alike."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *tensors: Tensor) -> Any:
        return self.function(*tensors)


class _Placing(TorchFunctionMode):
    """Marks each exported node with the user's line, and notes a read that `try` may hide."""

    def __init__(self) -> None:
        super().__init__()
        self.read: str | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        place = place_in(_lines(traceback.walk_stack(None)))
        if getattr(func, "__name__", "") in _READS and isinstance(args[0], FakeTensor):
            self.read = f"a tensor's value reaches Python, which may branch on it{place}"
            raise Uncaptured(self.read)
        with torch.fx.traceback.preserve_node_meta(), torch.fx.traceback.annotate({"place": place}):
            return func(*args, **(kwargs or {}))


def _lines(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int]]:
    return [(frame.f_code.co_filename, line) for frame, line in frames]


@contextmanager
def _between_real_steps(model: Guarded, state: State, letter: Tensor) -> Iterator[None]:
    """So that no tensor without values stays in a cache, or where weight norm keeps its weight."""
    try:
        model.readout(model.step(state, letter))
    except InputError as error:
        raise Uncaptured(f"on a single row, {error}") from error
    try:
        yield
    finally:
        model.readout(model.step(state, letter))


def _exported(model: Guarded, like: State, example: list[Tensor]) -> Any:
    placing = _Placing()

    def rebuilt(tensors: tuple[Tensor, ...]) -> State:
        parts = iter(tensors)
        return map_state(lambda _: next(parts).clone(), like)

    def both(*tensors: Tensor) -> list[Tensor]:
        with placing:
            after = model.inner.step(rebuilt(tensors), tensors[-1].clone())
            ordered = leaves(map_state(lambda _, part: part.clone(), like, after))
            if len(ordered) != len(leaves(after)):
                raise Uncaptured("a step changes the parts of its state")
            return [*ordered, model.inner.readout(rebuilt(tensors))]

    try:
        with evaluating(model.modules), torch.no_grad(), _silenced():
            program = torch.export.export(_Function(both), tuple(example), strict=False)
    except Exception as error:
        place = place_in(reversed(_lines(traceback.walk_tb(error.__traceback__))))
        first_line = str(error).strip().partition("\n")[0][:160]
        raise Uncaptured(placing.read or f"torch.export refuses it: {first_line}{place}") from error
    if placing.read:
        raise Uncaptured(placing.read)
    return program


@contextmanager
def _silenced() -> Iterator[None]:
    """A refusal is an answer here, but torch prints a report of it."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(StringIO()),
            redirect_stderr(StringIO()),
        ):
            yield
    finally:
        logging.disable(level)


def _compare(model: Guarded, graph: Graph) -> None:
    """A second line of defence, against code that acts otherwise under export or in a batch."""
    rng, twin = np.random.default_rng(0), GraphModel(graph)
    for rows, length in TRIALS:
        state = take(model.initial(), np.arange(rows) % len(graph.initial))
        for letters in rng.integers(graph.letters, size=(length, rows)):
            before, logits = flat(state, graph.dtype), model.readout(state).clone()
            state = model.step(state, torch.tensor(letters))
            try:
                with np.errstate(all="ignore"):
                    ours = twin.readout(before), twin.step(before, letters)
            except (InputError, IndexError) as error:
                raise Uncaptured(f"its graph cannot be run: {error}") from error
            theirs = logits.cpu(), torch.tensor(flat(state, graph.dtype))
            if not all(agree(b, torch.tensor(a)) for a, b in zip(ours, theirs, strict=True)):
                raise Uncaptured(f"on {rows} rows it does not compute what was exported for one")
