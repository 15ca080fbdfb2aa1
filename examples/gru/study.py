"""Train a GRU on short words of the dihedral group, then audit every longer word."""

import torch
from safetensors.torch import save
from torch import nn

import neuralese

STUDY, SEEDS = "gru-dihedral", (1, 2)
task = neuralese.load_task("dihedral-4")


def train(seed):
    torch.manual_seed(seed)
    model = nn.ModuleDict({"gru": nn.GRU(2, 32, batch_first=True), "head": nn.Linear(32, 8)})
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for step in range(700):
        words = torch.randint(2, (128, step % 7))  # lengths 0 to 6
        answers = task.observations[task.run(task.starts.repeat(128), words.numpy())]
        state = model["gru"](torch.eye(2)[words])[1][0] if words.numel() else torch.zeros(128, 32)
        loss = nn.functional.cross_entropy(model["head"](state), torch.tensor(answers))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return model


neuralese.freeze(STUDY)
models = {seed: train(seed) for seed in SEEDS}
neuralese.spend(STUDY, weights={f"seed-{s}": save(m.state_dict()) for s, m in models.items()})

audits = {"short": {}, "long": {}}
for seed, model in models.items():
    adapted = neuralese.from_recurrent(model["gru"], model["head"])
    audits["short"][seed] = neuralese.audit(adapted, task, history=3, horizon=3)
    audits["long"][seed] = neuralese.audit(adapted, task, history=8, horizon=8)
    print(f"seed {seed}, shortest failing word: {audits['long'][seed].witness}")

drawn = {f"seed-{s}.json": audit.model_dump_json().encode() for s, audit in audits["long"].items()}
for gate in neuralese.record(STUDY, audits, artifacts=drawn).gates:
    print(f"{gate.id}: {gate.outcome}, {gate.detail}")
neuralese.report(out="report.html")
