"""Models whose first failure is known, and a plain oracle that shares no code with `certify`."""

import numpy as np
import torch

from neuralese.impl.graphs.model import array_model
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine
from tests.reference import torch_model

SECRET = np.random.default_rng(30).integers(2, size=30)
D4 = load_task("d4")


def constant_task(letters=1):
    return Machine(tuple("abc"[:letters]), np.zeros((letters, 1), int), [0], [0])


def build(dynamics, dtype="float32", **arrays):
    return array_model(dynamics, {name: np.asarray(a, dtype=dtype) for name, a in arrays.items()})


def permutation_matrices(machine):
    return np.eye(machine.states)[machine.transitions].transpose(0, 2, 1)


def compiled(dynamics, machine=D4, dtype="float32", gain=1.0):
    one_hot = np.eye(machine.states)
    readout = np.eye(len(machine.classes))[machine.observations].T
    arrays = {"readout": readout, "initial": one_hot[machine.starts], "anchors": one_hot}
    return build(dynamics, dtype, operators=gain * permutation_matrices(machine), **arrays)


def conjugated(dynamics, seed, noise=0.0, dtype="float32", machine=D4, spare=0):
    """Permutation matrices in a random basis, with `spare` dimensions that only noise reaches."""
    rng, n = np.random.default_rng(seed), machine.states
    basis = np.linalg.qr(rng.normal(size=(n + spare,) * 2)).Q * rng.uniform(0.7, 1.4, n + spare)
    enter, leave = basis[:, :n], np.linalg.inv(basis)[:n]
    operators = enter @ permutation_matrices(machine) @ leave
    operators += noise * rng.normal(size=operators.shape)
    readout = np.eye(len(machine.classes))[machine.observations].T @ leave
    return build(
        dynamics, dtype, operators=operators, readout=readout, initial=enter.T[machine.starts]
    )


def slow_rotation(dynamics, first_failure, dtype="float64"):
    """For `constant_task`: the sign of x is lost between that letter and the one before."""
    angle = np.pi / 2 / (first_failure - 0.5)
    turn = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return build(dynamics, dtype, operators=[turn], readout=[[1, 0], [-1, 0]], initial=[[1, 0]])


def trapdoor(dynamics):
    """For `constant_task(2)`: wrong only on `SECRET`, with no hint in the logits before its end."""
    size = len(SECRET) + 2
    gain = 8 if dynamics == "tanh" else 1
    operators, readout = np.zeros((2, size, size)), np.zeros((2, size))
    operators[:, -1, -1] = gain
    operators[SECRET, np.arange(1, size - 1), np.arange(size - 2)] = gain
    readout[0, -1], readout[1, -2] = 1, 2
    initial = np.eye(size)[[0]] + np.eye(size)[[-1]]
    return build(dynamics, operators=operators, readout=readout, initial=initial)


def parity_cell(kind, layers=1, leak=-8.0):
    """A stock torch cell, built by hand, with one unit for each pair of old parity and letter.

    `leak` is the bias of the gate that keeps the old state: near 0, stale units linger.
    """
    cell, head = kind(2, 4, layers), torch.nn.Linear(4, 2)
    odd, rows = torch.tensor([-1.0, 1, 1, -1]), {"GRU": 8, "LSTM": 8, "RNN": 0}[kind.__name__]
    new = slice(rows, rows + 4)
    with torch.no_grad():
        for weight in cell.parameters():
            weight.zero_()
        cell.weight_hh_l0[new] = 4 * torch.outer(torch.tensor([-1.0, -1, 1, 1]), odd)
        cell.weight_ih_l0[new] = 20 * (torch.eye(2).repeat(2, 1) - 1)
        cell.bias_ih_l0[new] = torch.tensor([3.0, 3, -3, -3])
        for layer in range(layers):
            bias = getattr(cell, f"bias_ih_l{layer}")
            if layer:
                getattr(cell, f"weight_ih_l{layer}")[new] = 4 * torch.eye(4)
            if rows:
                bias[:4], bias[4:8], bias[12:] = 8, leak, 8
        head.weight[:], head.bias[:] = torch.stack([-odd, odd]), torch.tensor([0.1, 0])
    return cell, head


def parity_arrays(kind, leak=-8.0):
    """The array file of a `parity_cell` of one layer."""
    cell, head = parity_cell(kind, leak=leak)
    arrays = {name: weight.numpy() for name, weight in cell.state_dict().items()}
    arrays |= {"readout": head.weight.detach(), "readout_bias": head.bias.detach()}
    initial = np.zeros((1, 8 if kind is torch.nn.LSTM else 4))
    return build(kind.__name__.lower(), inputs=np.eye(2), initial=initial, **arrays)


def is_wrong(model, machine, start, word):
    """Whether the torch form of an array model errs at the end of a word of letter names."""
    runner = torch_model(model)
    state = runner.initial()[[machine.starts.tolist().index(start)]]
    for letter in machine.encode(word):
        state = runner.step(state, torch.tensor([letter]))
        start = machine.transitions[letter, start]
    return bool(_wrong(runner.readout(state), machine.observations[[start]])[0])


def first_failure(model, machine, longest, width=4096):
    """The length of a wrong word, or None. Exhaustive while `width` lasts, then worst first."""
    runner = torch_model(model)
    latents, states = runner.initial(), machine.starts
    for length in range(1, longest + 1):
        letters, rows = np.nonzero(machine.transitions[:, states] >= 0)
        latents = runner.step(latents[rows], torch.tensor(letters))
        states = machine.transitions[letters, states[rows]]
        logits = runner.readout(latents)
        if _wrong(logits, machine.observations[states]).any():
            return length
        best = logits.double().topk(2).values.numpy()
        kept = np.argsort((best[:, 0] - best[:, 1]) / np.abs(best).sum(axis=1))[:width]
        latents, states = latents[kept], states[kept]
    return None


def _wrong(logits, classes):
    values = logits.double().numpy()
    reached = (values >= values[np.arange(len(values)), classes][:, None]).sum(axis=1)
    return ((reached != 1) | ~np.isfinite(values).all(axis=1)) & (classes >= 0)
