"""Model files that the released command line wrote predict for later files as they did."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from softlabel.cli import main

FOLDER = Path(__file__).parent / "format_1" / "from_files"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
MARKS = dict.fromkeys(("embedded", "tuned"), (pytest.mark.slow, pytest.mark.extras))


def predicted(model, rows, capsys, *options):
    status = main(["predict", str(model), str(rows), *options])
    out, err = capsys.readouterr()
    if "Cannot fetch" in err:
        pytest.skip(f"needs the model hub: {err}")
    assert status == 0, err
    return pl.read_csv(io.StringIO(out))


def predict(name, tmp_path, capsys):
    (tmp_path / "later.csv").write_text(EXPECTED[name]["csv"])
    found = predicted(FOLDER / f"{name}.slm", tmp_path / "later.csv", capsys)
    return found[["low", "high"]].to_numpy()


def test_spellings_units_and_a_date_order_in_the_data_options(tmp_path, capsys):
    found = predict("command-line", tmp_path, capsys)
    np.testing.assert_allclose(found, EXPECTED["command-line"]["probabilities"], atol=1e-9)


def test_an_embedding_still_cuts_long_texts_where_it_did(tmp_path, capsys):
    pytest.importorskip("onnxruntime")
    found = predict("embedding", tmp_path, capsys)
    expected = EXPECTED["embedding"]["probabilities"]
    np.testing.assert_allclose(np.log(found), np.log(expected), atol=0.01)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(path, id=f"{path.parent.name}-{path.stem}", marks=MARKS.get(path.stem, ()))
        for path in sorted(Path(__file__).parent.glob("format_[!1]/*.slm"))
    ],
)
def test_later_formats_predict_as_they_did(model, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("SOFTLABEL_CACHE", str(tmp_path))
    if needs_torch := model.stem in MARKS:
        pytest.importorskip("sentence_transformers")
    expected = pl.read_csv(model.with_suffix(".csv"))
    sets = ["--coverage", "0.8"] if "set" in expected.columns else []
    found = predicted(model, model.with_name("later.csv"), capsys, *sets)
    assert_frame_equal(found, expected, abs_tol=1e-3 if needs_torch else 1e-5)
