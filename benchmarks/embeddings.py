"""What sentence embeddings gain over TF-IDF on the Amazon sentences.

Five folds grouped by review; SA-BFGS is tuned for KL divergence inside each training part.
Run: python benchmarks/embeddings.py [FOLDER]
"""

import sys

import numpy as np
from amazon import read_amazon

import softlabel as sl

MODEL = "Xenova/all-MiniLM-L6-v2"


def fold_scores(data, embed):
    """Folds x (error probability, KL divergence)."""
    model, scores = sl.make("sa-bfgs"), []
    if embed:
        model.set_embedding(embed)
    for rows in sl.model_selection.TopLabelKFold(5).split(data.X, data.y, data.groups):
        train, test = (data.take(part) for part in rows)
        tuning = sl.model_selection.tune(
            model, train.X, train.y, metric="kl_divergence", cv=3, groups=train.groups
        )
        pair = test.y, tuning.model.predict_proba(test.X)
        scores.append([sl.metrics.error_probability(*pair), sl.metrics.kl_divergence(*pair)])
    return np.array(scores)


if __name__ == "__main__":
    amazon = read_amazon(*sys.argv[1:])
    tfidf, embedded = fold_scores(amazon, None), fold_scores(amazon, MODEL)
    print(f"{'mean (sd over folds)':26}{'error probability':20}KL divergence")
    for name, scores in {"TF-IDF": tfidf, MODEL: embedded, "gain": tfidf - embedded}.items():
        cells = [f"{column.mean():.3f} ({column.std(ddof=1):.3f})" for column in scores.T]
        print(f"{name:26}{cells[0]:20}{cells[1]}")
