"""A row gets one answer: by every route, in every spelling, whatever other rows come with it."""

import contextlib
import io
import json
import os
import warnings
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import softlabel as sl
from softlabel.cli import main
from softlabel.errors import InputWarning

EXAMPLES = 12 if os.environ.get("CI") else 4
# For each column, the clean cells that a row may have, each with the ways it also arrives.
SPELLINGS = {
    "colour": {"Red": ["RED", " red."], "Blue": ["blue"], "Mauve": ["mauve"], None: [""]},
    "sex": {"F": ["f"], "M": ["m"]},
    "member": {"True": ["TRUE", "1", True, 1], "False": ["false", "0", False, 0.0]},
    "flag": {"1": ["True", True, 1.0], "0": ["FALSE", 0]},
    "zip": {"00501": ["501", 501], "01234": ["1234.0", 1234.0], "A1": ["a1"]},
    "price": {"2500": ["2,500", "2 500", 2500], "1.125": [1.125], "-3.5": ["(3.5)"], None: ["NA"]},
    "weight": {"2.5 kg": ["2.5kg", "2.5", 2.5], "7 kg": [7], None: ["n/a"]},
    "rate": {"10%": ["10 %", "10", 10], "0.5%": ["0.50%"], "90%": [90.0]},
    "share": {"0.1": ["10%", 0.1], "0.9": ["90 %", "9e-1"]},
    "day": {"2024-02-01": ["01/02/2024", "1 Feb 2024", date(2024, 2, 1)], None: ["?"]},
    "review": {"a café that works well": [" a cafe\u0301 that works well"], "slow, bad": []},
}
CELLS = {
    name: st.sampled_from([(clean, way) for clean, ways in own.items() for way in (clean, *ways)])
    for name, own in SPELLINGS.items()
}


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return status, out.getvalue(), err.getvalue()


def predicted(model, file):
    status, out, err = run("predict", model, file)
    assert status == 0, err
    return pl.read_csv(out.encode())[["a", "b"]].to_numpy()


def fitted(source, folder, *options):
    flags = ("--labels", "a,b", "--method", "sa-bfgs", "-o", folder / "model.slm", *options)
    status, _, err = run("fit", source, *flags)
    assert status == 0, err
    return folder / "model.slm"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The command line's model file, and what Python trains and loads."""
    folder, rng, n = tmp_path_factory.mktemp("routes"), np.random.default_rng(0), 80
    words = ["a", "café", "that", "works", "well", "slow", "bad"]
    votes = rng.integers(1, 10, n)
    pl.DataFrame(
        {
            "colour": rng.choice(["Red", "Red", "red", "Blue"], n),
            "sex": rng.choice(["F", "M"], n),
            "member": rng.choice(["True", "False"], n),
            "flag": rng.integers(0, 2, n),
            "zip": rng.choice(["00501", "01234", "A1", "C7"], n),
            "price": rng.uniform(-10, 3000, n).round(2),
            "weight": [f"{value:.1f} kg" for value in rng.uniform(1, 9, n)],
            "rate": [f"{value}%" for value in rng.integers(2, 99, n)],
            "share": rng.uniform(0, 1, n).round(2),
            "day": [f"{day:02}/03/2024" for day in rng.integers(1, 29, n)],
            "review": [" ".join(rng.choice(words, 5)) for _ in range(n)],
            "a": votes,
            "b": 10 - votes,
        }
    ).write_csv(folder / "train.csv")
    path = fitted(folder / "train.csv", folder)
    return path, sl.train(sl.read(folder / "train.csv", labels="a,b"), "sa-bfgs"), sl.load(path)


@pytest.mark.filterwarnings("ignore::softlabel.errors.InputWarning")
@settings(max_examples=EXAMPLES, derandomize=True, database=None, deadline=None)
@given(st.lists(st.fixed_dictionaries(CELLS), min_size=1, max_size=6))
@pytest.mark.slow
def test_every_route_gives_each_row_the_answer_of_its_clean_form_alone(models, drawn):
    path, trained, loaded = models
    clean, messy = ([{name: row[name][n] for name in row} for row in drawn] for n in (0, 1))
    expected = np.vstack([trained.predict_proba(row) for row in clean])
    objects, file = pd.DataFrame(messy, dtype=object), path.with_name("later.csv")
    objects.to_csv(file, index=False)
    path.with_name("later.json").write_text(json.dumps(messy, default=str))
    answers = {
        "a CSV file": predicted(path, file),
        "a JSON file": predicted(path, path.with_name("later.json")),
        "dicts": loaded.predict_proba(messy),
        "pandas, as given": trained.predict_proba(objects),
        "pandas, as it reads": loaded.predict_proba(pd.read_csv(file)),
        "polars, as text": loaded.predict_proba(pl.read_csv(file, infer_schema=False)),
        "polars, as it reads": trained.predict_proba(pl.read_csv(file)),
    }
    for route, answer in answers.items():
        np.testing.assert_allclose(answer, expected, atol=1e-9, err_msg=route)


@pytest.mark.parametrize("number", range(7))
def test_the_later_files_that_were_misread(shared, tmp_path, number):
    folder = shared / "inputs" / "later"
    case = json.loads((folder / "cases.json").read_text())[number]
    model = fitted(folder / case["train"], tmp_path, "--id", "item", *case["options"])
    clean = predicted(model, folder / case["clean"])
    assert abs(clean[0, 0] - clean[1, 0]) > 0.1
    np.testing.assert_allclose(predicted(model, folder / case["new"])[:2], clean, atol=1e-9)
    if case["new"].endswith(".csv"):
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            in_python = sl.load(model).predict_proba(pd.read_csv(folder / case["new"]))
        np.testing.assert_allclose(in_python[:2], clean, atol=1e-9)


def test_predict_says_what_is_unseen_and_refuses_a_doubtful_scale(models, tmp_path):
    row = {name: next(iter(cells)) for name, cells in SPELLINGS.items()}
    pd.DataFrame([row | {"weight": None, "colour": "Mauve"}]).to_csv(tmp_path / "later.csv")
    status, _, err = run("predict", models[0], tmp_path / "later.csv")
    assert status == 0
    assert "'weight'" not in err  # one gap is no sign of a lost column
    assert "Warning: Most values of 'colour' were not seen in training, such as 'Mauve'" in err
    pd.DataFrame([row | {"rate": 0.1}]).to_csv(tmp_path / "later.csv")
    status, _, err = run("predict", models[0], tmp_path / "later.csv")
    assert (status, "line 2, column 'rate': '0.1' may be 0.1% or 10%" in err) == (2, True)
    with pytest.raises(sl.InputError, match=r"may be 0\.1% or 10%"):
        models[2].predict_proba(row | {"rate": 0.1})


def test_saving_keeps_the_units(tmp_path):
    data = sl.read(pl.DataFrame({"x": ["1 kg", "2 kg"], "v": ["a", "b"]}), vote="v")
    sl.save(sl.train(data, "sa-bfgs"), tmp_path / "m.slm")
    with pytest.raises(sl.InputError, match="is in g, but the column was in kg"):
        sl.load(tmp_path / "m.slm").predict_proba("900 g")


@pytest.mark.parametrize(("delimiter", "encoding"), [("!", "koi8-r"), (",", "utf-8")])
def test_the_dialect_of_training_is_only_a_hint(tmp_path, delimiter, encoding):
    yes, no = "жду", "люблю"
    (tmp_path / "train.csv").write_text("x!k!a!b\n" + f"{yes}!1!9!1\n{no}!1!1!9\n" * 2, "koi8-r")
    model = fitted(
        tmp_path / "train.csv",
        tmp_path,
        "--delimiter",
        "!",
        "--encoding",
        "koi8-r",
        "--no-calibrate",
    )
    (tmp_path / "later.csv").write_text(f"x!k\n{yes}!1\n{no}!1\n".replace("!", delimiter), encoding)
    np.testing.assert_allclose(
        predicted(model, tmp_path / "later.csv")[:, 0], [0.9, 0.1], atol=0.01
    )
