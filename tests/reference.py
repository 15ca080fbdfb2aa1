"""Array models written directly in torch: an oracle that shares nothing with the graph."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from neuralese.impl.graphs.model import ArrayModel, CellArrays, OperatorArrays
from neuralese.impl.machines.groups import all_permutations

FEW_LETTERS = 8
"""Up to here, applying every operator to every row beats gathering one operator per row."""

ROWS_PER_LETTER = 16
"""From here on, so does sorting the rows by letter."""

GATHERED_NUMBERS = 2**22


class OperatorModel:
    """z ← f(M z), on tensors that may carry gradients."""

    def __init__(
        self,
        dynamics: str,
        operators: Tensor,
        readout: Tensor,
        initial: Tensor,
        anchors: Tensor | None = None,
    ) -> None:
        self.dynamics = dynamics
        self.operators = operators
        self.decoder = readout
        self.starts = initial
        self.anchors = anchors

    def initial(self) -> Tensor:
        return self.starts.clone()

    def step(self, state: Tensor, actions: Tensor) -> Tensor:
        return self.settle(self.image(state, actions.to(state.device)))

    def readout(self, state: Tensor) -> Tensor:
        return linear(state, self.decoder)

    def matrices(self, actions: Tensor) -> Tensor:
        """One operator per action."""
        return self.operators[actions]

    def image(self, state: Tensor, actions: Tensor) -> Tensor:
        """M z for each row, before the dynamics act on it."""
        if self.operators.ndim == 3 and len(self.operators) <= FEW_LETTERS:
            every = linear(state, self.operators.flatten(0, 1)).view(-1, state.shape[1])
            first = torch.arange(len(state), device=state.device) * len(self.operators)
            return every.index_select(0, first + actions)
        if self.operators.ndim == 3 and len(state) >= ROWS_PER_LETTER * len(self.operators):
            order, sizes = actions.argsort(), actions.bincount(minlength=len(self.operators))
            groups = zip(torch.split(state[order], sizes.tolist()), self.operators, strict=True)
            return torch.cat([linear(z, matrix) for z, matrix in groups])[order.argsort()]
        rows = max(1, GATHERED_NUMBERS // state.shape[1] ** 2)
        pieces = zip(torch.split(state, rows), torch.split(actions, rows), strict=True)
        return torch.cat([(self.matrices(a) * z.unsqueeze(1)).sum(-1) for z, a in pieces])

    def settle(self, image: Tensor) -> Tensor:
        """The dynamics' map from M z to the next state. A zero image has no ray and gives NaN."""
        if self.dynamics == "projective":
            norms: Tensor = torch.linalg.vector_norm(image, dim=-1, keepdim=True)
            return image / norms
        if self.dynamics == "tanh":
            return image.tanh()
        if self.dynamics == "retract":
            assert self.anchors is not None
            return self.anchors[self.readout(image).argmax(-1)]
        return image


class EntryModel(OperatorModel):
    """A model over all permutations, whose `operators` are its `entries[n, n, d, d]`."""

    def matrices(self, actions: Tensor) -> Tensor:
        images = all_permutations(len(self.operators))[actions.cpu().numpy()]
        columns = torch.tensor(images, device=self.operators.device).unbind(-1)
        total = self.operators[0, columns[0]]
        for point in range(1, len(columns)):
            total = total + self.operators[point, columns[point]]
        return total


class CellModel:
    """Stacked RNN, GRU or LSTM cells, with the state laid out as `CellArrays` describes."""

    def __init__(self, arrays: CellArrays, device: torch.device | str) -> None:
        self.arrays = arrays
        self.tensors = _tensors(arrays, device)
        self.layers = [[torch.tensor(w, device=device) for w in layer] for layer in arrays.layers]

    def initial(self) -> Tensor:
        return self.tensors["initial"].clone()

    def step(self, state: Tensor, actions: Tensor) -> Tensor:
        parts = list(torch.split(state, self.arrays.hidden, dim=1))
        signal = self.tensors["inputs"][actions.to(state.device)]
        for index, weights in enumerate(self.layers):
            if self.arrays.dynamics == "lstm":
                memory = index + len(self.layers)
                signal, parts[memory] = torch.lstm_cell(
                    signal, (parts[index], parts[memory]), *weights
                )
            else:
                signal = _CELLS[self.arrays.dynamics](signal, parts[index], *weights)
            parts[index] = signal
        return torch.cat(parts, dim=1)

    def readout(self, state: Tensor) -> Tensor:
        top = state[:, self.arrays.top]
        return linear(top, self.tensors["readout"], self.tensors["readout_bias"])


_CELLS = {"rnn": torch.rnn_tanh_cell, "rnn-relu": torch.rnn_relu_cell, "gru": torch.gru_cell}


def torch_model(
    arrays: ArrayModel, device: torch.device | str = "cpu"
) -> OperatorModel | CellModel:
    """The torch model that an array model describes, in the arrays' dtype."""
    if not isinstance(arrays, OperatorArrays):
        return CellModel(arrays, device)
    tensors = _tensors(arrays, device)
    if "entries" in tensors:
        return EntryModel(arrays.dynamics, tensors.pop("entries"), **tensors)
    return OperatorModel(arrays.dynamics, **tensors)


def _tensors(arrays: ArrayModel, device: torch.device | str) -> dict[str, Tensor]:
    return {name: torch.tensor(array, device=device) for name, array in arrays.named().items()}


def in_torch(subject):
    """The user's code, or the oracle of an array file."""
    return subject.code or torch_model(subject.arrays)
