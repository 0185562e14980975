"""From a table with one vote a row to a saved model, predictions and a review list.

The votes are simulated: five workers judge the urgency of each of 600 support tickets.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import softlabel as sl

rng = np.random.default_rng(0)
tickets = pl.DataFrame(
    {
        "ticket": [f"T{number}" for number in range(600)],
        "users_affected": rng.integers(1, 100, 600),
        "area": rng.choice(["billing", "login", "docs"], 600),
    }
)
votes = tickets.join(pl.DataFrame({"worker": list("ABCDE")}), how="cross")
urgency = votes["users_affected"] / 50 + (votes["area"] == "login") + rng.normal(0, 0.6, len(votes))
votes = votes.with_columns(vote=np.array(["low", "medium", "high"])[np.digitize(urgency, [1, 2])])

# A file's path takes the same options as this frame.
data = sl.read(votes, vote="vote", id="ticket", annotator="worker")
train, test = data.take(slice(450)), data.take(slice(450, None))

model = sl.make("sa-bfgs").fit(train.X, train.named_y, sample_weight=train.weights)
with tempfile.TemporaryDirectory() as folder:
    sl.save(model, Path(folder, "urgency.slm"))
    model = sl.load(Path(folder, "urgency.slm"))

predicted = model.predict_proba(test.X)
print(
    f"Error probability on held-out tickets: {sl.metrics.error_probability(test.y, predicted):.3f}"
)
print(f"The lowest that any model could reach: {sl.metrics.lowest_error_probability(test.y):.3f}")

new = pl.DataFrame({"users_affected": [3, 90], "area": ["docs", "login"]})
print("Two new tickets:", *model.predict(new))

print("The tickets most worth more votes:")
for row in sl.review(data, top=5).iter_rows(named=True):
    print(f"{row['id']:6}{row['chance_majority_wrong']:.2f}  {row['reason']}")
