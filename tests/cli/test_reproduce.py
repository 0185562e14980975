import csv

import numpy as np
import pytest

import softlabel as sl
from softlabel.cli import main

QUICK = ["--no-download", "--no-cache", "--jobs", "1"]


@pytest.fixture
def at_hand(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTLABEL_DATA", str(shared / "datasets"))
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")


def test_results_follow_the_papers_protocol(at_hand, shared, tmp_path, capsys):
    options = ["--datasets", "SJAFFE,fbp5500", "--methods", "aa-knn,knn", "-o", str(tmp_path)]
    assert main(["reproduce", "ldl-ldml", *options, *QUICK]) == 0
    printed = capsys.readouterr().out
    assert "fbp5500: not run" in printed
    assert "78.64±0.74" in printed
    with open(tmp_path / "results.csv") as ours, open(shared / "papers/published.csv") as theirs:
        rows, columns = list(csv.DictReader(ours)), csv.DictReader(theirs).fieldnames
    assert list(rows[0]) == columns
    assert [row["table"] for row in rows] == ["4", "4", "5", "6"]

    data, losses = sl.datasets.load("SJAFFE", download=False), []
    for seed in range(10):
        test, train = np.split(np.random.RandomState(seed).permutation(213), [106])
        model = sl.AA_KNN(standardize=False).fit(data.X[train], data.y[train])
        losses.append(100 * np.mean(model.predict(data.X[test]) != data.y[test].argmax(axis=1)))
    assert float(rows[2]["mean_percent"]) == pytest.approx(np.mean(losses), abs=1e-4)
    assert float(rows[2]["std_percent"]) == pytest.approx(np.std(losses, ddof=1), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--datasets", "Yeast_spoem"], "no data set 'Yeast_spoem'"),
        (["--methods", "svm"], "no method 'svm'"),
        (["--datasets", "fbp5500"], "not on this machine"),
    ],
)
def test_what_cannot_be_run_is_named(at_hand, tmp_path, capsys, options, message):
    assert main(["reproduce", "ldl-ldml", *options, *QUICK, "-o", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
