"""How a fitted encoder reads cells, and what it says about them."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from softlabel.columns.encoder import TableEncoder
from softlabel.columns.kinds import as_frame
from softlabel.data import DataOptions, read
from softlabel.data.options import recalled
from softlabel.data.reading.whole import read_inputs
from softlabel.errors import InputError


def encoder_of(*cells):
    return TableEncoder.fit(pl.DataFrame({"x": cells}))


def later(tmp_path, training, content, **options):
    """The column x of a later file, as a model of the `training` cells reads it."""
    (tmp_path / "later.csv").write_text(content)
    remembered = recalled({}, encoder_of(*training).columns) | options
    return read_inputs(tmp_path / "later.csv", DataOptions.from_dict(remembered)).X["x"].to_list()


@pytest.mark.parametrize(
    ("training", "content", "expected"),
    [
        (["2,46", "0,5"], 'x,k\n"2,500",k\n1.125,k\n', [2.5, 1.125]),
        (["2,46", "0,5"], "x;k\n2,500;k\n", [2.5]),
        (["2,46", "9000,5"], "x;k\n2.500;k\n", [2500]),
        (["2,46", "9000,5"], "x,k\n2.500,k\n0.5,k\n", [2.5, 0.5]),
        ([2.46, 0.5], "x;k\n2,500;k\n", [2.5]),
        ([2.46, 0.5], 'x,k\n"2,500",k\n', [2500]),
        ([2.46, 9000.5], "x;k\n2,500;k\n0,5;k\n", [2.5, 0.5]),
    ],
)
def test_a_doubtful_mark_is_settled_by_the_file_and_the_sizes(
    tmp_path, training, content, expected
):
    assert later(tmp_path, training, content) == expected


@pytest.mark.parametrize(
    ("training", "content"),
    [
        (["2,46", "9000,5"], 'x,k\n"2,500",k\n'),
        ([2.46, 9000.5], "x;k\n2,500;k\n"),
        ([2.46, 9000.5], 'x,k\n"2,500",k\n"0,5",k\n'),  # alone, it would be 2500
    ],
)
def test_a_mark_that_stays_open_is_refused_until_it_is_given(tmp_path, training, content):
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        later(tmp_path, training, content)
    assert later(tmp_path, training, content, decimal=",")[0] == 2.5


def test_a_real_number_among_decimal_commas_keeps_its_value():
    rows = encoder_of("2,46", "9000,5").transform([1.125, "2,5"])
    assert rows.ravel().tolist() == [1.125, 2.5]


@pytest.mark.parametrize(
    ("training", "cell", "expected"),
    [([0.05, 0.95], "1%", 0.01), ([5.0, 95.0], "1%", 1), (["5%", "95%"], "1.5%", 1.5)],
)
def test_percentages_take_the_scale_of_training(training, cell, expected):
    assert encoder_of(*training).transform(cell).item() == expected


def test_a_power_is_not_read_as_more_digits():
    with pytest.raises(InputError, match="'10²' is not a number"):
        encoder_of(5.0, 200.0).transform("10²")


def test_a_dict_may_hold_the_columns_of_pandas():
    assert encoder_of(5.0, 9.0).transform({"x": pd.Series([1.0, 2.0])}).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("training", "cell"), [([0.2, 0.9], "0.5%"), ([0.5, 2.5], "150%"), (["5%", "95%"], 0.5)]
)
def test_a_scale_that_cannot_be_settled_is_refused(training, cell):
    with pytest.raises(InputError, match="may be"):
        encoder_of(*training).transform({"x": cell})


@pytest.mark.filterwarnings("error")
def test_a_gap_where_training_had_gaps_draws_none():
    assert encoder_of(1.0, None).transform({"x": None}).tolist() == [[1, 1]]


def test_a_spelling_that_fits_two_levels_takes_neither():
    rows = encoder_of(*["007", "07", "x1"] * 3).transform(["7", "07", "X1"])
    assert rows.tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 1]]


def test_other_dates_never_turn_a_doubtful_one_round(tmp_path):
    training = ["13/02/2024", "01/02/2024"]
    assert later(tmp_path, training, "x\n01/02/2024\n") == [datetime(2024, 2, 1)]
    assert later(tmp_path, training, "x\n02/13/2024\n") == [datetime(2024, 2, 13)]
    both = "x\n01/02/2024\n02/13/2024\n"
    with pytest.raises(InputError, match=r"line 2.*--date-order"):
        later(tmp_path, training, both)
    assert later(tmp_path, training, both, date_order="month-first")[0] == datetime(2024, 1, 2)


def test_a_short_year_may_come_first():
    def first_date(*cells, **options):
        return read(pl.DataFrame({"d": cells, "v": ["a", "b"]}), vote="v", **options).X["d"][0]

    with pytest.raises(InputError, match="--date-order day-first or year-first"):
        first_date("24-02-05", "24-03-17")
    assert first_date("24-02-05", "24-03-17", date_order="year-first") == datetime(2024, 2, 5)
    assert first_date("24-02-05", "99-03-17") == datetime(2024, 2, 5)
    assert first_date("24/02/05", "24/03/17") == datetime(2005, 2, 24)
    assert first_date("24.02.05", "24.03.17") == datetime(2005, 2, 24)
    assert first_date("24.02.05", "24.03.17", date_order="year-first") == datetime(2024, 2, 5)
    assert first_date("1.2.10", "1.3.11") == "1.2.10"


def test_pandas_and_polars_are_typed_by_one_rule():
    cells = {
        "colour": ["Red", "Blue"] * 4,
        "price": ["$1", "$2.50"] * 4,
        "day": ["2024-01-31"] * 8,
        "word": list("abcdefgh"),
    }
    dtypes = [pl.Categorical, pl.Float64, pl.Datetime("us"), pl.String]
    assert as_frame(pd.DataFrame(cells)).dtypes == as_frame(pl.DataFrame(cells)).dtypes == dtypes


def test_what_reading_typed_is_not_typed_again():
    data = read(pl.DataFrame({"t": ["12", "21"] * 4, "v": ["a", "b"] * 4}), vote="v", text="t")
    assert TableEncoder.fit(data.take([0, 1, 2]).X).kinds == ("text",)


def test_lists_and_records_give_the_columns_that_they_give_in_a_file():
    encoder = TableEncoder.fit(pl.DataFrame({"e.0": [1.0, 3], "e.1": [2.0, 4], "m.age": [5.0, 9]}))
    row = {"e": [1, 2], "m": {"age": 7}, "other": object()}
    for rows in (row, [row], pl.DataFrame([row | {"other": 1}])):
        np.testing.assert_array_equal(encoder.transform(rows), [[1, 2, 7]])
