"""One question's single votes as arrays, with the people in the order of their names."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data import Data
from softlabel.data.items import categories
from softlabel.model.views import Asked


@dataclass(frozen=True)
class NamedVotes:
    """The codes and the weight of each vote. Its person is -1 where nobody is named.

    Attributes:
        people: Those who have a vote here.
        groups: The groups that they are in.
        group_of: Each person's group, or -1.
    """

    item: Array
    person: Array
    label: Array
    weight: Array
    people: list[str]
    groups: list[str]
    group_of: Array
    n_items: int
    n_labels: int

    @classmethod
    def of(cls, data: Data) -> Self:
        assert data.votes is not None
        item, code, label = (
            data.votes[name].to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            for name in ("item", "annotator", "label")
        )
        names = categories(data.votes["annotator"]).to_list()
        voting = sorted(np.unique(code[code >= 0]).tolist(), key=names.__getitem__)
        person = np.full(len(names) + 1, -1)
        person[voting] = np.arange(len(voting))
        people = [names[one] for one in voting]
        theirs = [data.annotator_groups.get(name) for name in people]
        groups = sorted({group for group in theirs if group is not None})
        places: dict[str | None, int] = {group: n for n, group in enumerate(groups)}
        group_of = np.array([places.get(group, -1) for group in theirs], int)
        weight = data.votes["weight"].to_numpy().astype(np.float64)
        return cls(item, person[code], label, weight, people, groups, group_of, *data.y.shape)

    @property
    def group(self) -> Array:
        """Each vote's group, or -1."""
        return np.asarray(np.r_[self.group_of, -1][self.person])

    def asked(self, rows: Array) -> Asked:
        """A request for each vote. `rows` are the places of the items among the predictions."""
        people, groups = (np.array([*names, None], object) for names in (self.people, self.groups))
        return Asked(rows[self.item], people[self.person].tolist(), groups[self.group].tolist())
