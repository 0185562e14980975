"""PyTorch on the CPU, with fused Adam."""

import common
import torch
from torch import nn
from torch.nn import functional


def sa_bfgs(X, y, budget):
    X, y = torch.tensor(X, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)
    layer = nn.Linear(X.shape[1], y.shape[1])
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.05, fused=True)
    for _ in range(budget):
        optimizer.zero_grad()
        loss = functional.cross_entropy(layer(X), y, reduction="sum")
        (loss + common.SA_ALPHA / 2 * layer.weight.square().sum()).backward()
        optimizer.step()
    return lambda: [part.detach().double().numpy() for part in (layer.weight, layer.bias)]


def ldl_ldml(X, y, budget):
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    X, y = torch.tensor(X, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)
    best, top = y.topk(3, dim=1).values, y.argmax(dim=1)
    margin = best[:, 1] - best[:, 2]
    network = nn.Sequential(nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, y.shape[1]))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01, fused=True)
    for _ in range(budget):
        for rows in torch.randperm(len(X)).split(64):
            optimizer.zero_grad()
            scores = network(X[rows])
            distance = (scores.softmax(dim=1) - y[rows]).abs().sum(dim=1)
            ldml = (distance * (distance > margin[rows])).mean()
            (functional.cross_entropy(scores, top[rows]) + ldml).backward()
            optimizer.step()
    return lambda: (network(X).softmax(dim=1).detach().double().numpy(),)


common.run({"sa-bfgs": sa_bfgs, "ldl-ldml": ldl_ldml})
