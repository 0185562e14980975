"""A few short texts take a quicker way to the same features."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from softlabel.columns import text
from softlabel.columns.encoder import TableEncoder

PIECES = [
    "it's", "GOOD", "Straße", "ΟΔΟΣ", "İ", "e\u0301", "ﬁn", "x²", "नमस्ते", "好用", ":(",
    "!!", "😀", "a_b", "w" * 70, " ", " ", " ", "\t", "\u00a0", "\u200b", "\x1c", "\ufeff", "\x00",
]  # fmt: skip


def messy_texts(n_texts, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 12, n_texts)
    return ["".join(PIECES[n] for n in rng.integers(len(PIECES), size=size)) for size in lengths]


@pytest.mark.parametrize("prefix", ["", "a b c d e f g h "], ids=["characters", "words too"])
def test_both_ways_give_the_same_features(prefix, monkeypatch):
    tfidf = text.Text("t").fit(pl.Series("t", [prefix + each for each in messy_texts(60, seed=0)]))
    assert len(tfidf.vocabularies) == 1 + bool(prefix)
    later = [*messy_texts(100, seed=1), "", "zzz"]
    monkeypatch.setattr(text, "FEW_CHARACTERS", -1)
    expected = sparse.hstack(tfidf.features(pl.Series("t", later), sparse=True)).toarray()
    np.testing.assert_allclose(tfidf.transform_few(later).toarray(), expected, atol=1e-14)
    assert tfidf.transform_few([]).shape == (0, expected.shape[1])


@pytest.mark.filterwarnings("ignore::softlabel.errors.InputWarning")
def test_a_string_or_a_dict_gives_what_a_whole_frame_does(monkeypatch):
    frame = pl.DataFrame({"t": [f"{each} a b c d e f g h {each}" for each in messy_texts(60, 0)]})
    encoder, later = TableEncoder.fit(frame), [*messy_texts(30, seed=1), "NA", "12"]
    later += ["It's GOOD!! :( a_b", "w" * 140, "".join(map(chr, range(32, 127)))]
    singly = [encoder.transform(each if n % 2 else {"t": each}) for n, each in enumerate(later)]
    monkeypatch.setattr(text, "FEW_CHARACTERS", -1)
    expected = encoder.transform(pl.DataFrame({"t": later})).toarray()
    np.testing.assert_allclose(sparse.vstack(singly).toarray(), expected, atol=1e-14)
