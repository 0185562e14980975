"""What reading learned about a column travels with `X`."""

import copy
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import cross_validate, train_test_split

import softlabel as sl

ROWS = 40
LATER = {"price": "2,500 €", "day": "01/02/2024", "code": "12", "extra": "x"}


@pytest.fixture(scope="module")
def data():
    cells = {
        "price": [f"{n},5 €" for n in range(ROWS)],
        "day": [f"{1 + n % 28:02}/03/2024" for n in range(ROWS)],
        "code": ["12", "21"] * (ROWS // 2),
        "vote": np.where(np.arange(ROWS) % 3, "a", "b"),
    }
    return sl.read(pl.DataFrame(cells), vote="vote", text="code", features="price,day")


def assert_reads_as_training_did(model):
    price, day, code, *_ = model.model_.inputs.typed(LATER).row(0)
    assert (price, day.month, code) == (2.5, 2, "12")
    with pytest.raises(sl.InputError, match="the column was in € in training"):
        model.predict(LATER | {"price": "$3"})


@pytest.mark.parametrize(
    "route",
    [
        lambda data: data.take(np.arange(12)).X,
        lambda data: data.X[:12],
        lambda data: data.X.filter(pl.col("price") < 12).sort("day").select(pl.all()),
        lambda data: data.X.with_columns(extra=pl.lit("x")).head(12),
        lambda data: pickle.loads(pickle.dumps(copy.deepcopy(data))).X.tail(12),
        lambda data: train_test_split(data.X, train_size=12, random_state=0)[0],
    ],
)
def test_a_bare_estimator_keeps_units_marks_orders_and_kinds(data, route):
    assert_reads_as_training_did(sl.PriorClassifier().fit(route(data), data.named_y[:12]))


def test_so_do_the_folds_of_scikit_learn(data):
    found = cross_validate(sl.PriorClassifier(), data.X, data.y, cv=2, return_estimator=True)
    assert_reads_as_training_did(found["estimator"][0])


def test_a_changed_column_is_typed_anew(data):
    changed = data.X.with_columns(pl.col("price") * 1.1)
    assert sl.PriorClassifier().fit(changed, data.y).encoder_.columns[0].unit is None


def test_the_units_of_another_reading_count_as_they_do_in_a_file():
    def read(*cells):
        return sl.read(pl.DataFrame({"x": cells, "v": ["a", "b"]}), vote="v")

    def typed(training, later):
        return sl.PriorClassifier().fit(training.X, training.y).model_.inputs.typed(later.X)["x"]

    assert typed(read("0.2", "0.9"), read("10%", "50%")).to_list() == [0.1, 0.5]
    with pytest.raises(sl.InputError, match=r"is in \$, but the column was in €"):
        typed(read("2 €", "3 €"), read("$2", "$3"))
