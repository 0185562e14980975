"""One person has one vote on an item, however often they cast it."""

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.counting.tally import Tally
from softlabel.data.items import Items, categories
from softlabel.data.labels import Labelling


def counted_once(
    tally: Tally, labelling: Labelling, items: Items
) -> tuple[Array, pl.DataFrame | None]:
    """Items x labels, and the single votes, with each of a person's n answers weighing 1/n."""
    counts = labelling.apply(tally.counts)
    if tally.votes is None:
        return counts, None
    votes = labelling.relabel(tally.votes)
    if (n_answers := _answers_by_its_voter(votes, items)) is None:
        return counts, votes
    votes = votes.with_columns(pl.col("weight") / n_answers).drop_nulls("label")
    cells = items.of_row[votes["row"].to_numpy()].astype(np.int64) * counts.shape[1]
    cells += votes["label"].to_physical().to_numpy()
    counts = np.bincount(cells, votes["weight"].to_numpy(), counts.size).reshape(counts.shape)
    return np.where(np.abs(counts - counts.round()) < 1e-9, counts.round(), counts), votes


def by_repeating_voters(votes: pl.DataFrame, items: Items) -> pl.DataFrame:
    """The votes that are not a person's only one on their item.

    Each gains its `position` in `votes`, and a `turn` that stands for the item and the person.
    """
    votes = votes.with_row_index("position")
    if votes["annotator"].has_nulls() or votes["label"].has_nulls():
        votes = votes.drop_nulls(["annotator", "label"])
    turns = items.of_row[votes["row"].to_numpy()].astype(np.int64, copy=False)
    turns *= len(categories(votes["annotator"]))
    turns += votes["annotator"].to_physical().to_numpy()
    ordered = np.sort(turns)
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()
    is_weighted = pl.col("weight") != 1 if "weight" in votes else False
    return votes.with_columns(turn=turns).filter(pl.col("turn").is_in(repeated) | is_weighted)


def _answers_by_its_voter(votes: pl.DataFrame, items: Items) -> pl.Series | None:
    """For each vote, how many answers its voter gave on its item; None if that is always 1.

    Different labels that are ticked together are one answer, in which each is a vote.
    """
    several = by_repeating_voters(votes, items)
    if several.is_empty():
        return None
    answer = ("turn", "answer" if "answer" in several else "row")
    are_ticks = ((pl.col("weight") == 1) & (pl.col("label").n_unique() == pl.len())).all()
    part = pl.when(are_ticks).then(1 / pl.len()).otherwise("weight").over(answer)
    found = several.select("turn", part=part).select(pl.col("part").sum().over("turn").round(9))
    n_answers = np.ones(len(votes))
    n_answers[several["position"].to_numpy()] = found["part"].to_numpy()
    return None if (n_answers == 1).all() else pl.Series(n_answers)
