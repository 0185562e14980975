"""Repeated items stay on one side of every split; rows that are equal by chance do not."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import softlabel as sl
from softlabel.columns.repeats import repeated_items, repeats_note, split_groups
from softlabel.errors import InputError
from softlabel.estimators.base import Training
from softlabel.experiment.splits import Partition
from softlabel.model_selection import TopLabelKFold


def categories(**columns):
    return pl.DataFrame(columns).cast(pl.String).cast(pl.Categorical)


ITEMS = {
    "measurements": lambda rng: rng.normal(size=(100, 4)).round(3),
    "one measurement": lambda rng: rng.normal(size=(100, 1)),
    "flags": lambda rng: rng.integers(2, size=(100, 30)),
    "words": lambda rng: sparse.csr_array(rng.random((100, 500)) < 0.02),
    "sentences": lambda rng: pl.DataFrame({"text": [f"sentence {n}" for n in range(100)]}),
    "categories": lambda rng: categories(**{name: rng.integers(20, size=100) for name in "abcde"}),
}
COINCIDENCES = {
    "three flags": lambda rng: rng.integers(2, size=(600, 3)),
    "twelve flags": lambda rng: rng.integers(2, size=(600, 12)),
    "flags that go together": lambda rng: rng.normal(size=(600, 8)) > rng.normal(size=(600, 1)),
    "rare flags": lambda rng: rng.random((600, 30)) < 0.03,
    "a designed experiment": lambda rng: np.tile(np.indices((4, 4, 4)).reshape(3, -1).T, (3, 1)),
    "age and sex": lambda rng: rng.integers([18, 0], [90, 2], size=(600, 2)),
    "a rounded measurement": lambda rng: rng.normal(20, 5, size=(600, 1)).round(1),
    "one category": lambda rng: categories(city=rng.integers(300, size=600)),
    "city and country": lambda rng: categories(
        city=(city := rng.integers(200, size=600)), region=city // 4, country=city // 10
    ),
    "colours as text": lambda rng: pl.DataFrame({"colour": rng.choice(list("rgb"), 600)}),
}


@pytest.mark.parametrize("kind", ITEMS)
def test_copies_of_an_item_are_found(kind):
    rng = np.random.default_rng(0)
    item = rng.permutation(np.repeat(np.arange(100), rng.integers(1, 6, 100)))
    found = repeated_items(ITEMS[kind](rng)[item])
    np.testing.assert_array_equal(found[:, None] == found, item[:, None] == item)


@pytest.mark.parametrize("kind", COINCIDENCES)
def test_rows_that_are_equal_by_chance_are_not_items(kind):
    for seed in range(5):
        assert repeated_items(COINCIDENCES[kind](np.random.default_rng(seed))) is None


def test_case_and_spacing_do_not_hide_a_copy_and_empty_text_is_no_item():
    texts = [f"sentence {n}" for n in range(50)] + [" Sentence  0"] + [None] * 4
    found = repeated_items(pl.DataFrame({"text": texts}))
    assert found[50] == found[0]
    assert len(set(found)) == 54


def test_groups_that_share_an_item_are_joined_unless_nothing_would_be_left_to_split():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[59] = X[0]
    assert split_groups(X, np.arange(60) // 10).tolist() == [*np.arange(50) // 10, *[0] * 10]
    with pytest.raises(InputError, match="cannot keep both"):
        split_groups(np.tile(X[:30], (3, 1)), np.arange(90) // 30)
    X[20], X[40] = X[19], X[39]
    assert split_groups(X[:59], np.arange(59) // 20).tolist() == (np.arange(59) // 20).tolist()


def test_a_name_beside_a_title_links_nothing_unless_it_stands_on_both_sides():
    names = np.array([f"Ann Lee{n}, Bo de{n}".title() for n in range(60)])
    books = pl.DataFrame({"title": [f"the tale of {n}" for n in range(180)], "by": names.repeat(3)})
    assert split_groups(books) is None
    assert split_groups(books.with_columns(pl.col("by").str.to_lowercase())).max() == 59
    assert split_groups(books.with_columns(title=names[np.arange(180) // 3 ^ 1])).max() == 29


def test_links_that_would_make_one_giant_part_are_let_go():
    first = [f"premise {max(n // 2, 29)}" for n in range(200)]
    frame = pl.DataFrame({"first": first, "second": [f"claim {n}" for n in range(200)]})
    assert split_groups(frame) is None
    assert "true of new pairs of known texts" in repeats_note(frame)


def test_no_kind_of_split_parts_an_item():
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(100), 2)
    X, y = ITEMS["sentences"](rng)[item], rng.dirichlet(np.ones(3), 200)
    splits = [*TopLabelKFold().split(X, y), Partition(0, 0.2).rows(sl.Data.from_arrays(X, y))]
    assert not any(set(item[train]) & set(item[test]) for train, test in splits)
    rows = sl.AA_BP()._prepare(Training(X, y)).with_repeats_grouped()
    assert len(set(rows.groups)) == 100


@pytest.mark.slow
def test_a_real_signal_in_three_flags_is_found():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 3))
    y = rng.multinomial(5, np.where(X.sum(axis=1, keepdims=True) % 2, [0.8, 0.2], [0.2, 0.8])) / 5
    result = sl.compare((X, y), ["aa-knn"], n_jobs=1)
    pair = result.datasets["data"].differences("error_probability")["aa-knn", "prior"]
    assert (pair.outcome, pair.mean) == ("win", pytest.approx(-0.3, abs=0.05))
    assert "copies" not in result.verdict


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("twice.csv", {"labels": "a,b,c"}),
        ("flags-thrice.csv", {"labels": "a,b,c"}),
        ("no-id.csv", {"vote": "vote"}),
    ],
)
@pytest.mark.slow
def test_nothing_beats_the_prior_on_repeated_noise(shared, file, options):
    data = sl.read(shared / "inputs" / "noise" / file, **options)
    result = sl.compare(data, ["aa-knn"], repeats=5, tune=False, calibrate=False, n_jobs=1)
    found = result.datasets[data.name]
    assert (
        found.loss("aa-knn", "error_probability") > found.loss("prior", "error_probability") - 0.03
    )
    assert "keeps an item's copies together" in result.verdict
