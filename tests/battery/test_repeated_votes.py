"""A vote that a person casts again must not matter."""

import json

import numpy as np
import polars as pl
import pytest
from claims import draws

import softlabel as sl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WHO = {"id": "item", "annotator": "who"}


def votes_and_copies(rng):
    """Three people on 30 items; and the same, with some rows up to four times."""
    votes = pl.DataFrame(
        {
            "item": np.repeat(np.arange(30), 3),
            "who": ["ann", "bo", "cy"] * 30,
            "vote": rng.choice(["cat", "dog", "fox"], 90),
            "other": rng.choice(["up", "down"], 90),
        }
    )
    return votes, votes[np.repeat(np.arange(90), rng.choice([1, 1, 2, 4], 90))]


def one_hot(votes, yes=1, no=0):
    sides = (pl.when(pl.col("vote") == name).then(yes).otherwise(no) for name in ("cat", "dog"))
    return votes.select("item", "who", cat=next(sides), dog=next(sides))


SHAPES = {
    "rows": (lambda v: v.drop("other"), {"vote": "vote"}),
    "lists": (lambda v: v.drop("other").group_by("item").all().sort("item"), {"vote": "vote"}),
    "columns": (one_hot, {"labels": "cat,dog"}),
    "questions": (lambda v: v, {"questions": "vote,other"}),
    "ticks": (one_hot, {"labels": "cat,dog", "multi_label": True}),
    "shares": (lambda v: one_hot(v, 0.8, 0.1), {"labels": "cat,dog", "multi_label": True}),
    "listed ticks": (
        lambda v: v.select("item", "who", vote=pl.concat_list("vote", "other")),
        {"vote": "vote", "multi_label": True},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_copies_of_votes_change_nothing(shape):
    reshape, options = SHAPES[shape]
    for rng in draws(2):
        both = [sl.read(reshape(votes), **WHO, **options) for votes in votes_and_copies(rng)]
        each = [[data] if isinstance(data, sl.Data) else data.values() for data in both]
        for once, again in zip(*each, strict=True):
            np.testing.assert_allclose(again.y, once.y)
            if once.counts is not None:
                np.testing.assert_allclose(again.counts, once.counts)
                assert again.votes["weight"].sum() == pytest.approx(once.counts.sum())


def test_a_change_of_mind_is_split_and_an_abstention_takes_no_share(softlabel):
    rows = ["a,ann,cat", "a,bo,cat", "a,bo,skip", "a,cy,dog", "a,cy,dog", "a,cy,cat", "b,ann,dog"]
    with open("votes.csv", "w") as file:
        file.write("\n".join(["item,who,vote", *rows]))
    found = softlabel(
        "inspect votes.csv --id item --annotator who --vote vote --abstain skip --json"
    )
    facts = json.loads(found.out)
    assert facts["votes_per_item"]["total"] == pytest.approx(4)
    assert facts["mean_distribution"]["cat"] == pytest.approx(7 / 9 / 2)
