import numpy as np
import pandas as pd
import polars as pl
import pytest

import softlabel as sl
from softlabel import targets


def test_normalize_keeps_the_kind_of_frame_and_its_names():
    counts = {"yes": [3, 0], "no": [1, 2]}
    for frame in (pd.DataFrame(counts, index=["a", "b"]), pl.DataFrame(counts)):
        shares = sl.normalize(frame)
        assert type(shares) is type(frame)
        assert list(shares.columns) == ["yes", "no"]
        assert shares.to_numpy().tolist() == [[0.75, 0.25], [0.0, 1.0]]


def test_rounded_shares_are_renormalised():
    assert targets.check_distributions([[0.33, 0.33, 0.33]]) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ([[3, 1]], "sl.normalize"),
        ([[75, 25]], "cross_val_predict"),
        ([[0.5, 0.4]], "sums to 0.9"),
        ([[1, 0], [0, 0]], "Row 1 of y is empty"),
        ([[1.5, -0.5]], "negative"),
        ([[np.nan, 1]], "NaN"),
        ([[np.inf, 1]], "infinity"),
        ([["a", "b"]], "numbers"),
        ([[1.0]], "two labels"),
    ],
)
def test_bad_distributions_are_refused(y, words):
    with pytest.raises(sl.InputError, match=words):
        targets.check_distributions(y)


def test_ties_survive_rounding():
    y = np.array([[0.3, 0.1 + 0.2, 0.25, 0.15]])
    assert targets.is_top(y).tolist() == [[True, True, False, False]]
    assert targets.rank_of(y, np.array([0])).tolist() == [1]
    assert targets.rank_of(y, np.array([2])).tolist() == [3]
