"""Files for predict and evaluate are read as the training file was."""

from datetime import datetime

import pandas as pd
import polars as pl
import pytest

from softlabel.cli.data_options import DataFlags
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.kinds import as_frame
from softlabel.data import DataOptions, read
from softlabel.data.reading.whole import read_inputs, read_with
from softlabel.errors import InputError


@pytest.fixture
def file(tmp_path):
    def write(content, name="new.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
        return path

    return write


@pytest.fixture
def train(file):
    def remembered(content, **options):
        return read(file(content, "train.csv"), **options).options

    return remembered


LONG = "item,site,who,size,code,v\n1,s,ann,1.5,x,a\n1,s,bo,1.5,x,b\n2,t,ann,2.5,7,a\n"
LONG_OPTIONS = {"id": "item", "group": "site", "annotator": "who", "vote": "v"}


def test_only_the_inputs_are_needed_in_any_order(train, file):
    inputs = read_inputs(file("Code,more,size\n7.0,z,3\n8,z,\n"), train(LONG, **LONG_OPTIONS))
    assert inputs.ids == ["1", "2"]
    assert inputs.X.to_dict(as_series=False) == {"size": [3, None], "code": ["7", "8"]}
    assert inputs.X.dtypes == [pl.Float64, pl.Categorical]


def test_one_row_for_each_item_even_without_votes(train, file):
    later = file("item,size,code,v\nq,1,x,\np,2,x,a\nq,1,x,\n")
    assert read_inputs(later, train(LONG, **LONG_OPTIONS)).ids == ["q", "p"]


@pytest.mark.parametrize(
    ("content", "words"),
    [("sise,code\n1,x\n", "no column 'size'"), ("size,code\n1,x\nbig,x\n", "line 3.*'big'")],
)
def test_what_cannot_be_an_input_is_named(train, file, content, words):
    with pytest.raises(InputError, match=words):
        read_inputs(file(content), train(LONG, **LONG_OPTIONS))


@pytest.mark.parametrize("content", ["X,f1_1\n1,2\n", "x,f11\n1,2\n"])
def test_another_column_never_stands_in_for_a_missing_one(train, file, content):
    options = train("x,X,f1_1,v\n1,2,3,a\n4,5,6,b\n", vote="v", ignore="X")
    with pytest.raises(InputError, match="which the model needs"):
        read_inputs(file(content), options)


def test_evaluation_uses_the_labels_of_the_model(train, file):
    options, later = train(LONG, **LONG_OPTIONS), file("item,size,code,v\n1,1,x,B\n")
    assert read_with(later, options, {"": ["c", "b", "a"]}).y.tolist() == [[0, 1, 0]]
    with pytest.raises(InputError, match="'B' is not one of the model's"):
        read_with(later, options, {"": ["a", "c"]})


def test_flags_override_what_is_remembered(train, file):
    remembered = vars(train(LONG, **LONG_OPTIONS))
    options = DataFlags(labels=["a,b"], id=["key"]).options(remembered)
    data = read_with(file("key,size,code,a,b\nk,1,x,1,3\n"), options, {"": ["a", "b"]})
    assert (data.ids, data.y.tolist()) == (["k"], [[0.25, 0.75]])


def test_categories_keep_the_spelling_of_training(train, file):
    training = "c,k,v\nRed,a,x\nRed,A,y\nred.,a,x\nblue,A,y\nblue,a,x\n"
    encoder = TableEncoder.fit(read(file(training, "train.csv"), vote="v").X)
    inputs = read_inputs(file("c,k\nRED,A\nGreen,a\n"), train(training, vote="v"))
    assert encoder.outputs == ("c=Red", "c=blue", "k=A", "k=a")
    assert encoder.transform(inputs.X).tolist() == [[1, 0, 1, 0], [0, 0, 0, 1]]


def test_marks_and_date_orders_are_remembered(train, file):
    options = train("x;d;a;b\n1,5;13/02/2024;1;2\n", labels="a,b")
    assert read_inputs(file("x;d\n1,500;01/02/2024\n"), options).X.row(0) == (
        1.5,
        datetime(2024, 2, 1),
    )
    assert read_inputs(file("x,d\n1.25,2024-01-02\n"), options).X["x"][0] == 1.25
    with pytest.raises(InputError, match="--decimal"):
        read_inputs(file("x,d\n1.250,2024-01-02\n"), options)


@pytest.mark.parametrize("content", ["k,1,2,5,6\n", "k,5,6\n", "5,6\n"])
def test_without_a_header_the_width_says_which_columns_there_are(train, file, content):
    options = train("p,1,2,0.5,0.7\nq,2,1,0.6,0.8\n", no_header=True, id=1, labels="2,3")
    assert read_inputs(file(content), options).X.to_dicts() == [{"4": 5, "5": 6}]
    with pytest.raises(InputError, match="4 columns and no header"):
        read_inputs(file("1,2,3,4\n"), options)


def test_the_joined_file(train, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a model holds no absolute path
    inputs = file("i,x\n2,20\n1,10\n", "inputs.csv")
    options = train("i,v\n1,a\n2,b\n", id="i", vote="v", join=inputs)

    def sizes(path, **flags):
        return read_inputs(path, options.overridden_by(DataOptions(**flags))).X["x"].to_list()

    assert sizes(inputs) == [20, 10]
    assert sizes(file("i\n1\n", "elsewhere/new.csv")) == [10]
    file("i,x\n1,11\n", "batch/inputs.csv")
    assert sizes(file("i\n1\n", "batch/new.csv")) == [11]
    assert sizes(file("i\n3\n"), join=file("i,x\n3,30\n", "more.csv")) == [30]
    with pytest.raises(InputError, match="no row for the id '3'"):
        sizes(file("i\n1\n3\n"))


def test_a_joined_file_without_a_header_serves_alone(train, file):
    texts = file("1\t0.5\tso so\n2\t0.7\tvery good\n", "texts.tsv")
    votes = "1\t0\t0\t[1, 2]\n2\t0\t0\t[2, 2]\n"
    options = train(votes, no_header=True, id=1, vote=4, join=texts, features="join.3")
    inputs = read_inputs(file("9\t0.1\tnot bad\n"), options)
    assert (inputs.ids, inputs.X.to_dicts()) == (["9"], [{"join.3": "not bad"}])


def test_a_frame_is_typed_by_its_dtypes_and_content():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "kind": pd.Categorical([1, 2]),
            "when": pd.to_datetime(["2024-01-01 01:00"] * 2).tz_localize("CET"),
            "words": ["so so", "very good"],
        }
    )
    typed = as_frame(frame)
    assert typed.dtypes == [pl.Float64, pl.Categorical, pl.Datetime("us"), pl.String]
    assert typed.row(1) == (None, "2", datetime(2024, 1, 1), "very good")
    assert as_frame(typed).equals(typed)
