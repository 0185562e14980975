"""How often real held-out rows pass as like training, and how often other data is refused.

`--images` adds photographs, which takes the `pretrained` extra and a download.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from scipy.io import loadmat
from sklearn.datasets import load_digits

import softlabel as sl

SHARED = Path(__file__).resolve().parents[2] / "shared"
SIZES, DRAWS, OTHER_ROWS = (1, 3, 10, 30, 100, 1000), 4, (20, 50, 200)
RNG = np.random.default_rng(0)


def refuses(inputs, X):
    try:
        inputs.check_like_training(X)
    except sl.InputError:
        return True
    return False


def measure(name, X, n_train, others=None, groups=None, embed=None):
    """Held-out files are of random rows; with groups, also of one whole group."""
    codes = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
    order = np.argsort(RNG.permutation(codes.max() + 1)[codes], kind="stable")
    train = order[:n_train]
    held = order[~np.isin(codes[order], codes[train])]
    model = sl.PriorClassifier().set_embedding(embed)
    given = None if groups is None else codes[train]
    inputs = model.fit(X[train], np.arange(n_train) % 2, groups=given).model_.inputs
    files = [RNG.permutation(held)[:size] for size in SIZES for _ in range(DRAWS)]
    if groups is not None:
        files += [held[codes[held] == code] for code in np.unique(codes[held])[:30]]
    refused = sum(refuses(inputs, X[rows]) for rows in files)
    found = [
        f"{other}: "
        + ", ".join(
            f"{sum(refuses(inputs, rows.sample(n, seed=seed)) for seed in range(DRAWS))}"
            for n in OTHER_ROWS
            if n <= len(rows)
        )
        for other, rows in (others or {}).items()
    ]
    far = inputs.far_rows(X[held]).mean()
    print(f"| {name} | {n_train:,} | {refused} of {len(files)} | {far:.2%} | {'; '.join(found)} |")


def photographs(folder):
    names = pl.read_csv(SHARED / "crowd/labelme/truth.csv")["image"].head(260)
    for n, digit in enumerate(load_digits().images[:30]):
        image = Image.fromarray((digit * 15).astype(np.uint8))
        image.resize((64, 64), Image.BICUBIC).save(folder / f"{n}.png")
    digits = pl.DataFrame({"photo": [str(path) for path in folder.glob("*.png")]})
    scenes = pl.DataFrame({"photo": [str(SHARED / "crowd/labelme" / name) for name in names]})
    measure("LabelMe scenes", scenes, 150, {"digits": digits}, embed="facebook/dinov2-small")


def main():
    lines = (SHARED / "votes/amazonReviewSnippets_GroundTruth.txt").read_text("utf-8-sig")
    ids, _, texts = zip(*(line.split("\t") for line in lines.splitlines()), strict=True)
    reviews = {
        "Amazon": pl.DataFrame({"text": texts}),
        "CEBaB": pl.read_csv(SHARED / "judges/cebab_stars/judges.csv").select(text="review"),
    }
    for name, sizes in (("md-agreement", (100, 500, 4000)), ("hs-brexit", (780,))):
        tweets = pl.read_csv(SHARED / "opinions" / name / "items.csv").select("text")
        for size in sizes:
            measure(f"{name} tweets", tweets, size, reviews)
    products = [one.split("_")[0] for one in ids]
    measure("Amazon sentences, by review", reviews["Amazon"], 2000, groups=products)
    vowels = pl.read_csv(SHARED / "votes/vowels.csv", infer_schema_length=None)
    formants = vowels.select("dur", "f0", "f1", "f2", "f3").cast(pl.Float64, strict=False)
    measure("Vowels, by speaker", formants, 600, groups=vowels["speaker"].to_numpy())
    books = pl.read_csv(SHARED / "votes/books.csv", infer_schema=False)
    counts = books.select("books_count", "original_publication_year", "work_text_reviews_count")
    measure("Books, long-tailed numbers", counts.cast(pl.Float64), 200)
    measure("Natural_Scene", loadmat(SHARED / "datasets/Natural_Scene.mat")["features"], 100)
    if "--images" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            photographs(Path(folder))


if __name__ == "__main__":
    main()
