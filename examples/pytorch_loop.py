"""Train a PyTorch network on votes with the LDL-LDML objective. Needs the `torch` extra.

The votes are simulated: ten for each item, drawn from a distribution that its features decide.
"""

import torch

import softlabel as sl
from softlabel.torch import LDLLDMLLoss

torch.manual_seed(0)
X = torch.randn(3000, 8)
votes = torch.distributions.Multinomial(10, logits=(X @ torch.randn(8, 4)).abs()).sample()
y = votes / votes.sum(dim=1, keepdim=True)
train, test = slice(2400), slice(2400, None)

network = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
criterion = LDLLDMLLoss(ldml_weight=1.0)

for _ in range(10):
    for rows in torch.randperm(train.stop).split(64):
        optimizer.zero_grad()
        criterion(network(X[rows]), y[rows]).backward()  # logits first, then distributions
        optimizer.step()

with torch.no_grad():
    predicted = network(X[test]).softmax(dim=1).numpy()
true, prior = y[test].numpy(), y[train].mean(dim=0).expand_as(y[test]).numpy()
print("Error probability on held-out items")
print(f"prior    {sl.metrics.error_probability(true, prior):.3f}")
print(f"network  {sl.metrics.error_probability(true, predicted):.3f}")
print(f"lowest   {sl.metrics.lowest_error_probability(true):.3f}")
