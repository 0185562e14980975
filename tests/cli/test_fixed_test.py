"""compare --test."""

import json

import numpy as np
import pytest
from scipy import stats

import softlabel as sl


def test_a_fixed_test_file_scores_the_model_that_fit_writes(softlabel, votes):
    votes = votes.with_columns(site=np.arange(len(votes)) // 4)
    votes[:80].write_csv("train.csv")
    votes[80:].write_csv("test.csv")
    data = "train.csv --labels a..d --id item --group site"
    compare = f"compare {data} --methods sa-bfgs --no-tune --no-cache --jobs 1"
    found = json.loads(softlabel(f"{compare} --test test.csv --json").out)["datasets"]["train"]
    softlabel(f"fit {data} --method sa-bfgs --calibrate -o m.slm")
    scores = json.loads(softlabel("evaluate m.slm test.csv --json").out)
    for metric in ("error_probability", "kl_divergence"):
        assert found["methods"]["sa-bfgs"][metric]["splits"] == pytest.approx([scores[metric]])

    # The interval is the t-interval of the ten test groups' mean differences, widened for so few.
    test = sl.read("test.csv", labels="a..d", id="item", group="site")
    model = sl.load("m.slm")
    chosen = model.predict_proba(test.X).argmax(axis=1)
    gaps = (test.y[:, model.prior_.argmax()] - test.y[np.arange(40), chosen]).reshape(10, 4)
    expected = stats.ttest_1samp(gaps.mean(axis=1), 0).confidence_interval()
    pair = next(one for one in found["differences"] if one["method"] == "sa-bfgs")
    assert pair["low"] + pair["high"] == pytest.approx(sum(expected))
    assert 1 <= (pair["high"] - pair["low"]) / np.ptp(expected) < 1.5

    assert "No new item is left" in softlabel(f"{compare} --test train.csv", status=2).err
    assert "trained once" in softlabel(f"{compare} --test train.csv --allow-seen").out


def test_test_items_that_were_trained_on_are_noticed_without_ids(softlabel, votes):
    votes.drop("item")[:80].write_csv("train.csv")
    compare = "compare train.csv --labels a..d --methods prior --no-cache --jobs 1 --test test.csv"
    votes.drop("item")[70:].write_csv("test.csv")
    assert "Left out 10 items" in softlabel(compare).err
    votes.drop("item")[80:].write_csv("test.csv")
    assert "Left out" not in softlabel(compare).err
