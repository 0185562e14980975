import json

import numpy as np
import polars as pl
import pytest

from softlabel.cli import main

QUICK = ["--labels", "a..d", "--repeats", "2", "--no-tune", "--jobs", "1"]


@pytest.fixture
def votes(soft_data, tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    X, y = soft_data
    counts = pl.DataFrame(np.random.default_rng(0).multinomial(10, y), schema=list("abcd"))
    path = tmp_path / "votes.csv"
    pl.DataFrame(X).hstack(counts).with_columns(team=np.arange(120) // 5).write_csv(path)
    return str(path)


def test_the_terminal_ends_with_the_verdict_and_reports_are_written(votes, tmp_path, capsys):
    report = tmp_path / "report.md"
    options = ["--methods", "logistic,sa-bfgs", "--group", "team", "--report", str(report)]
    assert main(["compare", votes, *QUICK, *options]) == 0
    tables, verdict = capsys.readouterr().out.split("Verdict")
    assert "120 items in 24 groups" in tables
    assert "Did keeping the votes beat the majority vote?" in verdict
    assert "| lowest possible |" in report.read_text(encoding="utf-8")
    assert len(list((tmp_path / "cache" / "runs").iterdir())) == 6


def test_json_is_all_that_is_printed(votes, tmp_path, capsys):
    assert main(["compare", votes, *QUICK, "--methods", "aa-knn", "--json", "--no-cache"]) == 0
    (found,) = json.loads(capsys.readouterr().out)["datasets"].values()
    assert list(found["methods"]) == ["prior", "aa-knn"]
    assert not (tmp_path / "cache").exists()


def test_a_user_cache_that_cannot_be_made_does_not_stop_the_run(votes, tmp_path, capsys):
    (tmp_path / "cache").touch()
    assert main(["compare", votes, *QUICK, "--methods", "prior"]) == 0
    assert "cannot resume" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "ldl-hx"], "Did you mean"),
        (["--report", "report.pdf"], "Cannot tell the format"),
        (["--report", "absent/report.html"], "does not exist"),
        (["--test-size", "20"], "between 0 and 1"),
    ],
)
def test_bad_options_exit_with_status_2(votes, capsys, options, message):
    assert main(["compare", votes, *QUICK, *options]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


def test_a_report_never_replaces_the_data(votes, capsys):
    assert main(["compare", votes, *QUICK, "--report", votes]) == 2
    assert "also an input" in capsys.readouterr().err
