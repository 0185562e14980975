"""From a data set's votes to the label that is likeliest right, and to who can be trusted."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from softlabel import targets
from softlabel._progress import say
from softlabel._types import Array
from softlabel.annotators.annotator_table import annotator_table
from softlabel.annotators.crossfit import Crossfit
from softlabel.crowd.blend import blend, with_doubt
from softlabel.crowd.crowd_fit import Fit
from softlabel.crowd.lone_votes import with_lone_votes_upheld
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled
from softlabel.crowd.published import PUBLISHED
from softlabel.data import Data
from softlabel.data.dataset import check_is_data
from softlabel.data.gold import read_gold
from softlabel.errors import InputError, InputWarning
from softlabel.io.table import nearest
from softlabel.io.writing import probability_table
from softlabel.pretrained.frozen import request

METHODS = ("auto", *PUBLISHED)
TARGETS = ("votes", "consensus")


@dataclass(frozen=True, eq=False)
class Consensus:
    """What `consensus` finds.

    Attributes:
        probabilities: Items x labels: the chance of each label being the right one.
        ids: The name of each row.
        labels: The name of each column.

    Examples:
        >>> truth = ["cat", "dog"] * 10
        >>> votes = pl.DataFrame({"ann": truth, "bob": truth, "cy": truth})
        >>> found = sl.consensus(sl.read(votes, annotators="ann,bob,cy"))
        >>> found.chosen[:2], found.table().columns
        (['cat', 'dog'], ['id', 'label', 'cat', 'dog'])
    """

    probabilities: Array
    ids: list[str] = field(repr=False)
    labels: list[str]
    _data: Data = field(repr=False)
    _judge: Fit | Panel = field(repr=False)  # a panel is fitted only if the table is asked for

    @cached_property
    def annotators(self) -> pl.DataFrame:
        """A row for each annotator, least trusted first, as `softlabel annotators` writes it."""
        fit = self._judge if isinstance(self._judge, Fit) else pooled(self._judge)
        return annotator_table(self._data, fit)

    @property
    def chosen(self) -> list[str]:
        """Each item's likeliest label."""
        return [self.labels[column] for column in targets.top_label(self.probabilities).tolist()]

    def table(self) -> pl.DataFrame:
        """The columns `id`, `label`, then each label's chance, as `softlabel consensus` writes."""
        return probability_table(self.ids, self.labels, self.probabilities)


def consensus(
    data: Data,
    method: str = "auto",
    *,
    gold: Any = None,
    embed: str | None = None,
    pretrained: bool = False,
    random_state: int = 0,
) -> Consensus:
    """Find each item's right label, trusting each annotator as far as their votes bear out.

    Use it where an item has one right answer and voters make mistakes. Where they differ in
    opinion, the vote shares in `data.y` are the better target.

    Args:
        data: What `sl.read` gives for a file that says who cast each vote.
        method: "auto", which also uses the inputs, or a published model of the votes alone:
            "majority", "dawid-skene", "ibcc", "ebcc" or "bwa".
        gold: Expert labels of some items: a mapping of id to label, or a file or frame with a
            column of each.
        embed: A pretrained model for text or image columns: a hub name or a folder.
        pretrained: Use a recommended model wherever `embed` gives none. It is downloaded.
        random_state: The seed of the folds and of the votes that are held out.

    Examples:
        >>> truth = ["cat", "dog"] * 10
        >>> votes = pl.DataFrame({"ann": truth, "bob": truth, "cy": truth[::-1]})
        >>> found = consensus(sl.read(votes, annotators="ann,bob,cy"))
        >>> found.chosen == truth, found.annotators["annotator", "flag"].row(0)
        (True, ('cy', 'reversed'))
    """
    check_is_data(data, "consensus")
    if data.parts:
        raise InputError("consensus takes one question at a time. Name it in --vote.")
    method, embed = _method_named(method), request(embed, pretrained)
    if embed is not None and (method != "auto" or not data.X.shape[1]):
        raise InputError(
            "A pretrained model needs inputs, and the method auto, which alone uses them. Leave "
            "it out."
        )
    check_annotators(data)
    known = None if gold is None else read_gold(gold, data)
    if method == "auto":
        return find(data, known, Crossfit.of(data, None, random_state, embed), random_state)
    panel = panel_of(data, known)
    found = PUBLISHED[method](panel, np.random.default_rng(random_state)).astype(float)
    found = with_lone_votes_upheld(panel, targets.normalize(found))
    return Consensus(found, data.ids, data.labels, data, panel)


def with_target(
    data: Data,
    target: str,
    *,
    gold: Any = None,
    embed: str | None = None,
    seed: int = 0,
) -> Data:
    """`data` as it is for the target "votes"; for "consensus", with that in place of the shares."""
    check_target_name(target)
    if target == "votes":
        if gold is not None:
            raise InputError("Only the consensus uses --gold. Make 'consensus' the --target.")
        return data
    if data.parts:
        if gold is not None:
            raise InputError("--gold holds the answers to one question. Name that one in --vote.")
        each = {
            name: with_target(own, target, embed=embed, seed=seed) for name, own in data.items()
        }
        return data.with_questions(each)
    found = consensus(data, gold=gold, embed=embed, random_state=seed)
    # The consensus is already less sure where votes are few, so items need no weights.
    return replace(data, y=found.probabilities, counts=None, votes=None, weights=None)


def check_target_name(target: str) -> None:
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. Choose votes or consensus.")


def find(data: Data, gold: Array | None, crossfit: Crossfit | None, seed: int) -> Consensus:
    """The default consensus, of data that names annotators."""
    panel = panel_of(data, gold)
    found, fit = blend(panel, np.random.default_rng(seed), crossfit)
    if crossfit is not None and not fit.uses_inputs:
        say("Note: The inputs do not help to predict the votes, so they are not used.")
    _warn_of_little_overlap(panel, fit.uses_inputs)
    return Consensus(with_doubt(panel, found), data.ids, data.labels, data, fit)


def names_annotators(data: Data) -> bool:
    return data.votes is not None and data.votes["annotator"].null_count() < len(data.votes)


def check_annotators(data: Data) -> None:
    if not names_annotators(data):
        raise InputError(
            f"{data.name} does not say who cast each vote. Name the column of annotators with "
            "--annotator COL, or a column for each with --annotators A,B,C."
        )


def panel_of(data: Data, gold: Array | None = None) -> Panel:
    assert data.votes is not None
    item, annotator, label = (
        data.votes[name].to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        for name in ("item", "annotator", "label")
    )
    weight = data.votes["weight"].to_numpy()
    return Panel.of(item, annotator, label, *data.y.shape, weight=weight, gold=gold)


def _method_named(name: str) -> str:
    key = str(name).strip().lower().replace("_", "-")
    if key not in METHODS:
        hint = nearest(key, METHODS) or f"Choose one of: {', '.join(METHODS)}."
        raise InputError(f"There is no consensus method {name!r}. {hint}")
    return key


def _warn_of_little_overlap(panel: Panel, uses_inputs: bool) -> None:
    if not panel.can_be_checked.any():
        warnings.warn(
            "No item has votes from two annotators, so each vote stands. Nothing tells how often "
            "they are right, so the probabilities only rank the items. "
            "Have some items labelled twice, or by an expert.",
            InputWarning,
            stacklevel=4,
        )
    elif panel.n_annotators == 2 and not uses_inputs and (panel.gold < 0).all():
        warnings.warn(
            "Where two annotators differ, nothing tells which is right. Add a third, or have an "
            "expert label some items.",
            InputWarning,
            stacklevel=4,
        )
