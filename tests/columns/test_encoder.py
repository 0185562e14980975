import dataclasses
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from softlabel.columns import text as encoder_text
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.kinds import TypedFrame
from softlabel.columns.number import Number
from softlabel.columns.text import Text
from softlabel.errors import InputError

SENTENCES = ["the cat sat down", "the dog sat up", "a dog and a cat ran", "the the the end"]


def encoded(table, later=None, **options):
    encoder = TableEncoder.fit(table, **options)
    matrix = encoder.transform(table if later is None else later)
    dense = matrix.toarray() if sparse.issparse(matrix) else matrix
    return dict(zip(encoder.outputs, dense.T.tolist(), strict=True))


def categories(*values):
    return pl.DataFrame({"c": pl.Series(values, dtype=pl.Categorical)})


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda X: pl.DataFrame(X, orient="row")])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbers_without_gaps_come_out_as_their_matrix(frame, dtype):
    X = np.random.default_rng(0).normal(1e3, 1.0, (9, 3)).astype(dtype)
    np.testing.assert_array_equal(TableEncoder.fit(frame(X)).transform(frame(X)), X, strict=True)


def test_gaps_take_the_weighted_training_mean_and_a_flag():
    train = pl.DataFrame({"a": [1.0, None, 5.0, 99.0], "b": [2.0, 2.0, 2.0, None]})
    later = pl.DataFrame({"b": [None, 7.0], "extra": [np.inf, 0], "a": [np.nan, 0.0]})
    assert encoded(train, later, weights=[3, 1, 1, 0]) == {
        "a": [2.0, 0.0],
        "b": [2.0, 7.0],
        "a:missing": [1.0, 0.0],
    }


def test_a_column_of_gaps_alone_is_finite():
    assert encoded(pd.DataFrame({"a": [np.nan] * 2, "b": [1.0, 2.0]}))["a"] == [0.0, 0.0]


def test_unseen_categories_are_all_zero_and_gaps_are_a_level():
    assert encoded(categories(*["x", "y", None] * 2), categories("y", "new", None)) == {
        "c=x": [0, 0, 0],
        "c=y": [1, 0, 0],
        "c:missing": [0, 0, 1],
    }


def test_later_rows_are_typed_as_the_training_rows_were():
    train = pd.DataFrame({"c": ["01", "A", "B"] * 10})
    assert encoded(train, train.head(1)) == {"c=01": [1], "c=A": [0], "c=B": [0]}


def test_dates_become_a_trend_and_cycles():
    dates = [datetime(1970, 1, 2, 6), datetime(1970, 1, 9, 6), None]
    columns = encoded(pl.DataFrame({"d": dates}))
    assert columns["d:days"] == [1.25, 8.25, 4.75]
    assert columns["d:sin(day)"] == pytest.approx([1, 1, 1])
    assert columns["d:cos(week)"][0] == pytest.approx(columns["d:cos(week)"][1])
    assert columns["d:days:missing"] == [0, 0, 1]


def test_tfidf_agrees_with_scikit_learn():
    later = ["The CAT ran", "unheard of", ""]
    columns = encoded(pl.DataFrame({"t": SENTENCES}), pl.DataFrame({"t": later}))
    peer = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    expected = peer.fit(SENTENCES).transform(later).toarray() / np.sqrt(2)
    ours = np.array([columns[f"t:words:{term}"] for term in peer.get_feature_names_out()]).T
    np.testing.assert_allclose(ours, expected)
    assert sum(name.startswith("t:words:") for name in columns) == expected.shape[1]


def test_single_words_and_emoticons_use_character_ngrams():
    columns = encoded(TypedFrame.of({"t": [":-)", "ok", None, "ok oh:-)"]}))
    found = {name.removeprefix("t:characters:") for name, values in columns.items() if values[1]}
    assert found == {"o", "k", " o", "ok", "k ", " ok", "ok ", " ok "}
    assert columns["t:characters::-)"][0] > 0
    assert np.linalg.norm(list(columns.values()), axis=0) == pytest.approx([1, 1, 0, 1])


def test_text_without_spaces_shares_features_with_new_sentences():
    train = pl.DataFrame({"t": ["这部电影非常好看", "这家餐厅太难吃了", "那本书好看"]})
    encoder = TableEncoder.fit(train)
    similarity = encoder.transform(train) @ encoder.transform(pl.DataFrame({"t": ["书很好看"]})).T
    assert similarity[0, 0] > 0.2
    assert similarity[1, 0] == 0


def test_the_vocabulary_is_bounded_and_keeps_the_commonest_terms(monkeypatch):
    monkeypatch.setattr(encoder_text, "_MOST_TERMS", 3)
    words, characters = TableEncoder.fit(pl.DataFrame({"t": SENTENCES})).columns[0].vocabularies
    assert len(words.terms) == len(characters.terms) == 3
    assert "the" in words.terms


def test_copies_of_a_text_count_as_one():
    copies = ["the cat sat down", "The cat  sat down!", " THE CAT SAT DOWN"]
    once, often = (TableEncoder.fit(pl.DataFrame({"t": SENTENCES + more})) for more in ([], copies))
    assert once.columns[0].vocabularies[0].terms == often.columns[0].vocabularies[0].terms
    assert not [name for name in often.outputs if "w" in name.split(":")[2]]


def test_texts_that_share_nothing_are_refused():
    with pytest.raises(InputError, match="No two different texts in 't'"):
        TableEncoder.fit(TypedFrame.of({"t": ["good", "bye", "good"]}))


def test_blocks_name_the_features_of_each_input():
    many, few = ([f"v{n % levels}" for n in range(48)] for levels in (12, 2))
    table = TypedFrame.of({"t": SENTENCES * 12, "many": many, "few": few, "a": np.arange(48.0)})
    encoder = TableEncoder.fit(
        TypedFrame.of(table.cast(dict.fromkeys(["many", "few"], pl.Categorical)))
    )
    found = {b.inputs: [encoder.outputs[n] for n in b.columns] for b in encoder.blocks}
    assert found["a", "few"] == ["a", "few=v0", "few=v1"]
    assert set(found["many",]) == {f"many={level}" for level in many}
    assert found["t",] == [name for name in encoder.outputs if name.startswith("t:")]


def test_empty_text_alone_gives_no_features():
    table = TypedFrame.of({"t": pl.Series(["", None], dtype=pl.String), "a": [1.0, 3.0]})
    assert encoded(table) == {"a": [-1, 1]}


def test_numbers_beside_text_do_not_depend_on_their_units():
    table = pl.DataFrame({"t": SENTENCES, "a": [1.0, 2, 3, 9], "b": [4.0, 0, 1, 1], "k": [0.1] * 4})
    plain, scaled = encoded(table), encoded(table.with_columns(pl.col("a") * 1e6 + 1e9))
    assert plain["a"] == pytest.approx(scaled["a"])
    assert np.mean(np.square(plain["a"]) + np.square(plain["b"])) == pytest.approx(1)
    assert plain["k"] == [0] * 4


def test_many_categories_stay_sparse():
    table = categories(*[*map(str, range(500))] * 2)
    matrix = TableEncoder.fit(table).transform(table)
    assert (matrix.format, matrix.nnz) == ("csr", 1000)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (pl.DataFrame({"A": [1.0]}), "'a', which are missing"),
        (pl.DataFrame({"a": [1.0, -np.inf]}), "'a'"),
        (pl.DataFrame({"a": ["high"]}), "'a'"),
        (np.ones((2, 1)), "frame"),
    ],
)
def test_bad_later_tables_are_refused(later, message):
    with pytest.raises(InputError, match=message):
        TableEncoder.fit(pl.DataFrame({"a": [1.0, 2.0]})).transform(later)


@pytest.mark.parametrize(
    "change", [{"columns": (Text("a"),)}, {"columns": (Number("a"), Number("b"))}]
)
def test_inconsistent_parts_are_refused(change):
    with pytest.raises(InputError):
        dataclasses.replace(TableEncoder.fit(pl.DataFrame({"a": [1.0, 2.0]})), **change)


def test_encoding_numbers_and_categories_imports_nothing_heavy():
    script = (
        "import sys, polars as pl; from softlabel.columns.encoder import TableEncoder;"
        "t = pl.DataFrame({'a': [1.0, None], 'c': pl.Series(['x', 'y'], dtype=pl.Categorical)});"
        "TableEncoder.fit(t).transform(t);"
        "print({'scipy', 'sklearn', 'pandas', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
