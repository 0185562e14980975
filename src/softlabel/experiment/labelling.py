"""The state of the labelling, which `inspect --report` writes."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from softlabel._text import shortened
from softlabel._types import Array
from softlabel.annotators.consensus import find, names_annotators
from softlabel.columns.image import IMAGE
from softlabel.crowd.agreement import coincidences, paired_answers
from softlabel.data import Data
from softlabel.experiment.summary import readable_inputs, summarize
from softlabel.io.images import open_image
from softlabel.report.document import Block
from softlabel.report.labelling import labelling_blocks
from softlabel.report.rendering import Rendered
from softlabel.results.labelling import DisputedItem, LabellingState

_DISPUTED_ITEMS, _MOST_TEXTS, _MOST_LABELS, _LONGEST_TEXT = 12, 6, 8, 600
_THUMBNAIL = 200  # pixels


@dataclass(frozen=True, repr=False)
class LabellingReport(Rendered):
    """The state of each question's labelling. A lone question has the empty name."""

    name: str
    states: Mapping[str, LabellingState]

    def _blocks(self, format: str) -> list[Block]:
        return labelling_blocks(self.name, self.states)

    def _records(self) -> list[dict[str, Any]]:
        return [
            ({"question": question} if question else {}) | row
            for question, state in self.states.items()
            for row in state.annotators
        ]


def state_of(data: Data) -> LabellingState:
    """Annotators are judged by the votes alone, so that no model need be trained."""
    answers = paired_answers(data)
    compared = np.zeros((0, 0)) if answers is None else answers.counts
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        annotators = find(data, None, None, 0).annotators() if names_annotators(data) else None
    return LabellingState(
        facts=summarize(data),
        coincidences=coincidences(answers) if answers is not None and len(compared) else None,
        compared=len(compared),
        unanimous=int((np.count_nonzero(compared, axis=1) == 1).sum()),
        annotators=[] if annotators is None else annotators.to_dicts(),
        cautions=[str(one.message) for one in caught if issubclass(one.category, UserWarning)],
        disputed=[] if answers is None else _disputed(data, answers.rows, answers.disagreement),
    )


def _disputed(data: Data, rows: Array, disagreement: Array) -> list[DisputedItem]:
    assert data.counts is not None
    votes = data.counts[rows].sum(axis=1)
    # Two people who differ may be chance, so items with few votes are moved down.
    order = np.argsort(-disagreement * votes / (votes + 2), kind="stable")[:_DISPUTED_ITEMS]
    inputs = readable_inputs(data.X)[:_MOST_TEXTS]
    images = [cells for cells in inputs if data.X[cells.name].dtype == IMAGE]
    texts = [cells for cells in inputs if data.X[cells.name].dtype != IMAGE]
    items = []
    for row in rows[order[disagreement[order] > 1e-9]].tolist():
        counts = data.counts[row]
        voted = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LABELS)]
        items.append(
            DisputedItem(
                _cut(data.ids[row], 80),
                {data.labels[column]: round(counts[column], 2) for column in voted},
                {cells.name: _cut(cells[row], _LONGEST_TEXT) for cells in texts if cells[row]},
                [_thumbnail(cells[row]) for cells in images],
            )
        )
    return items


def _thumbnail(path: str) -> bytes:
    image, file = open_image(path), io.BytesIO()
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file, "JPEG", quality=85)
    return file.getvalue()


def _cut(text: str, longest: int) -> str:
    return shortened(" ".join(text.split()), longest)
