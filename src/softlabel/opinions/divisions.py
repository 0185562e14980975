"""The facts of the annotators' groups, or else of their camps, as JSON values."""

from typing import Any

import numpy as np

from softlabel._types import Array
from softlabel.data import Data
from softlabel.data.scale import scale_of
from softlabel.opinions.camps import find_camps
from softlabel.opinions.groups import Gaps, gaps_between, shares_of
from softlabel.opinions.named_votes import NamedVotes
from softlabel.opinions.turns import agreement
from softlabel.stats import LEVEL


def divisions(data: Data) -> dict[str, Any]:
    """`annotator_groups` and `camps` for one question. Each is None where there are none."""
    found: dict[str, Any] = {"annotator_groups": None, "camps": None}
    if data.votes is None or not data.votes["annotator"].count():
        return found
    votes = NamedVotes.of(data)
    if votes.groups:
        found["annotator_groups"] = _of_groups(data, votes)
    elif (camp_of := find_camps(votes)) is not None:
        found["camps"] = _each_side(data, votes, camp_of, ["1", "2"])[0]
        for code, own in enumerate(found["camps"].values()):
            own["members"] = [votes.people[n] for n in np.flatnonzero(camp_of == code)]
    return found


def _of_groups(data: Data, votes: NamedVotes) -> dict[str, Any]:
    each, overall = _each_side(data, votes, votes.group_of, votes.groups)
    clusters = np.arange(len(data.y)) if data.groups is None else data.groups
    scale = scale_of(data.labels, data.options)
    gaps = gaps_between(votes, scale, np.unique(clusters, return_inverse=True)[1])
    found = {"groups": each, **overall}
    if gaps is None:
        return found | {"gap": None, "p": None, "different": False}
    names = [data.labels[column] for column in gaps.labels]
    for own, spans in zip(each.values(), gaps.gaps, strict=True):
        own["gaps"] = {name: _gap(span) for name, span in zip(names, spans, strict=False)}
        own |= {} if scale is None else {"rating_gap": _gap(spans[-1])}
    group, column = _largest(gaps, has_scale=scale is not None)
    largest = {"group": votes.groups[group], "label": [*names, None][column]}
    return found | {
        "gap": largest | _gap(gaps.gaps[group, column]),
        "on_same_items": gaps.on_same_items,
        "p": gaps.p,
        "least_p": gaps.least_p,
        "different": gaps.p < LEVEL,
    }


def _largest(gaps: Gaps, *, has_scale: bool) -> tuple[int, int]:
    """Its group and column. Of equal gaps, it is an excess, and that of the later label."""
    values, has_interval = np.nan_to_num(gaps.gaps[..., 0]), ~np.isnan(gaps.gaps[..., 1])
    sizes = np.abs(values) + 1e-9 * (values > 0) + 1e-11 * np.arange(values.shape[1])
    sizes += has_interval * (1 + sizes.max())
    sizes[np.isnan(gaps.gaps[..., 0])] = -1
    if has_scale:
        sizes[:, :-1] = -1
    group, column = np.unravel_index(sizes.argmax(), sizes.shape)
    return int(group), int(column)


def _gap(span: Array) -> dict[str, Any]:
    gap, *ends = (None if np.isnan(one) else float(one) for one in span)
    return {"difference": gap, "interval": None if None in ends else ends}


def _each_side(
    data: Data, votes: NamedVotes, side_of: Array, names: list[str]
) -> tuple[dict[str, dict[str, Any]], dict[str, float | None]]:
    """Each side's shares and agreement; and the agreement within and between all of them."""
    counts = shares_of(votes, side_of, len(names))
    alike, pairs = agreement(votes, side_of, len(names))
    is_own = np.eye(len(names), dtype=bool)

    def rate(kept: Any) -> float | None:
        return float(alike[kept].sum() / pairs[kept].sum()) if pairs[kept].sum() > 0.5 else None

    each = {
        name: {
            "annotators": int((side_of == code).sum()),
            "votes": round(own.sum()),
            "shares": dict(zip(data.labels, (own / own.sum()).tolist(), strict=True)),
            "agreement_within": rate((code, is_own[code])),
            "agreement_with_others": rate((code, ~is_own[code])),
        }
        for code, (name, own) in enumerate(zip(names, counts, strict=True))
    }
    return each, {"agreement_within": rate(is_own), "agreement_between": rate(~is_own)}
