"""People hand model files on, so no training row may be read from the default model's."""

import io
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from claims import draws, report
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

import softlabel as sl


def people(rng, n_rows):
    salary, height = rng.uniform(2e4, 2e5, n_rows), rng.normal(170, 9, n_rows)
    towns = rng.choice(["Leeds", "York"], n_rows).tolist()
    towns[:3] = ["ann@example.org", "bo@example.org", "Tiny Hamlet"]
    alone = np.arange(n_rows) == 5
    X = pl.DataFrame(
        {
            "salary": salary,
            "height": height,
            "town": pl.Series(towns, dtype=pl.Categorical),
            "bonus": np.where(alone, 12345.678, np.nan),
            "debt": np.where(alone, 8765.432, 0.0),
        }
    )
    return X, softmax(np.c_[np.sin(salary / 2e4), np.cos(height / 5)] * 2, axis=1)


def contents(path):
    """A model file's text, and every number in it."""
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    text = "".join(part.decode() for name, part in parts.items() if not name.endswith(".npy"))
    arrays = [np.load(io.BytesIO(part)) for name, part in parts.items() if name.endswith(".npy")]
    written = np.array(re.findall(r"\d+\.\d+", text), float)
    return text, np.concatenate([written, *(array.ravel() for array in arrays)])


def kernels_in(predictor):
    inner = [*getattr(predictor, "members", ()), getattr(predictor, "predictor", None)]
    own = [predictor] if hasattr(predictor, "centres") else []
    return own + [kernel for part in inner if part is not None for kernel in kernels_in(part)]


@pytest.mark.parametrize("n_rows", [40, 200])
@pytest.mark.parametrize("method", ["auto", "kernel"])
def test_no_value_or_name_of_one_row_is_in_the_file(method, n_rows, tmp_path):
    for rng in draws(1):
        X, y = people(rng, n_rows)
        sl.save(sl.make(method).fit(X, y), tmp_path / "model.slm")
        text, numbers = contents(tmp_path / "model.slm")
        assert "Leeds" in text
        assert not re.search("example.org|Hamlet", text)
        values = np.r_[X["salary"], X["height"], 12345.678, 8765.432, 1 / 8765.432]
        assert not np.isclose(numbers[:, None], values, rtol=1e-10, atol=0).any()


@pytest.mark.parametrize("method", ["kernel", "forest"])
def test_the_scale_of_an_arrays_column_is_not_its_lone_value(method, tmp_path):
    for rng in draws(1):
        X, y = people(rng, 60)
        sl.save(sl.make(method).fit(X["salary", "debt"].to_numpy(), y), tmp_path / "model.slm")
        numbers = contents(tmp_path / "model.slm")[1]
        assert not np.isclose(numbers[:, None], [8765.432, 1 / 8765.432], 1e-10, 0).any()


@pytest.mark.parametrize("copies", [1, 15])
@pytest.mark.parametrize("width", [8, 300])
def test_no_centre_is_a_row(width, copies):
    for rng in draws(1):
        X = np.repeat(rng.normal(size=(80, width)) + rng.normal(size=(80, 1)), copies, axis=0)
        y = softmax(X[:, :3] + X.mean(axis=1, keepdims=True) * [1, 0, -1], axis=1)
        near_copies = X + 1e-6 * rng.normal(size=X.shape)
        model = sl.KernelClassifier(gamma=0.5 / width).fit(near_copies, y)
        (kernel,) = kernels_in(model.model_.heads[""].predictor)
        rows = kernel.transform.apply(X[::copies])
        assert cdist(kernel.centres, rows).min() > 0.02 * np.median(cdist(rows, rows))


def test_no_centre_is_a_text():
    for rng in draws(1):
        topics = rng.integers(3, size=150)
        chances = np.where(np.arange(300) % 3 == topics[:, None], 0.15, 0.02)
        X = sparse.csr_array((rng.random(chances.shape) < chances).astype(float))
        model = sl.KernelClassifier().fit(X, topics)
        (kernel,) = kernels_in(model.model_.heads[""].predictor)
        assert cdist(kernel.centres.toarray() != 0, X.toarray() != 0, "jaccard").min() > 0.3


@pytest.mark.parametrize("width", [5, 300])
def test_centres_do_not_flatter_the_rows_that_they_come_from(width):
    gaps = []
    for rng in draws(4):
        hidden = rng.normal(size=(2150, 3))
        X = hidden @ rng.normal(size=(3, width)) + rng.normal(size=(2150, width)) * width**0.3
        y = np.eye(3)[(2 * hidden + rng.gumbel(size=hidden.shape)).argmax(axis=1)]
        model = sl.KernelClassifier(gamma=0.3 / width).fit(X[:150], y[:150])
        held_out = model.model_.heads[""].held_out
        claim = sl.metrics.error_probability(held_out.shares, held_out.predicted)
        gaps.append(sl.metrics.error_probability(y[150:], model.predict_proba(X[150:])) - claim)
    report(f"the kernel's true less claimed error, with {width} features", np.mean(gaps))
    assert np.mean(gaps) < 0.015 + 3 * 0.04 / np.sqrt(len(gaps))  # a claim's own spread is 0.04
