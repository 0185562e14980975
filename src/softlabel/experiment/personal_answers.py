"""`evaluate --per-annotator`: a prediction for each person in the place of one for each item."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from softlabel._progress import say
from softlabel._types import Array
from softlabel.data import Data
from softlabel.data.dataset import take_rows
from softlabel.data.prediction_files import Answers
from softlabel.errors import InputError
from softlabel.experiment.rivals import Rival
from softlabel.experiment.single_votes import single_votes
from softlabel.model.fitted import Model
from softlabel.model.views import Asked
from softlabel.results.evaluation import ONE_FOR_ALL, Findings, Voters

_OF_ITEMS = ("items", "lowest_error_probability")


@dataclass
class PersonalAnswers:
    """Turns each chunk of items into people's answers, and counts both, by question."""

    model: Model
    rivals: Mapping[str, Rival]
    items: Counter[str] = field(default_factory=Counter)
    people: dict[str, set[str | None]] = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def of(cls, model: Model | None, rivals: Mapping[str, Rival]) -> Self:
        if model is None:
            raise InputError(
                "--per-annotator takes a model that was fitted with --per-annotator, and not "
                "predictions."
            )
        if model.views and model.rules.promises:
            say("Note: The model's rules are about everyone. To check them, drop --per-annotator.")
        return cls(model, rivals)

    def on(
        self, question: str, data: Data, rows: Array, ours: Answers, others: dict[str, Answers]
    ) -> tuple[Data, Answers, dict[str, Answers]]:
        """What `Scorer.add` takes, from what it would take for the items at `rows` of a chunk."""
        answered, asked = single_votes(data)
        self.items[question] += len(np.unique(asked.rows))
        self.people[question].update(asked.names)
        theirs = {ONE_FOR_ALL: ours.take(asked.rows)}
        for name, answers in others.items():
            theirs[name], (rival, own) = answers.take(asked.rows), self._knowing(name)
            if rival is not None:
                if rival.labels.get(question) != answers.labels:
                    raise InputError(
                        f"{name!r} has other labels or questions, so its annotators' views do not "
                        "carry over. Compare the two without --per-annotator."
                    )
                theirs[name] = _personal(rival, question, take_rows(own.X, rows), answers, asked)
        return answered, _personal(self.model, question, data.X, ours, asked), theirs

    def _knowing(self, name: str) -> tuple[Model | None, Data]:
        """A rival's model if it has views of its own, and the data as it reads that."""
        model, data = self.rivals[name].model, self.rivals[name].data
        return model if model and all(head.views for head in model.heads.values()) else None, data

    def completed(self, found: dict[str, Findings]) -> dict[str, Findings]:
        """The findings, in which each answer counted as an item, with the counts put right."""
        completed = {}
        for question, own in found.items():
            sizes = {"items": self.items[question], "votes": own.scores["items"]}
            scores = sizes | {n: x for n, x in own.scores.items() if n not in _OF_ITEMS}
            people = self.people[question]
            voters = Voters(len(people), len(self.model.views[question].unknown(people)))
            intervals = {name: ends for name, ends in own.intervals.items() if name in scores}
            completed[question] = replace(own, scores=scores, intervals=intervals, voters=voters)
        return completed


def _personal(model: Model, question: str, X: Any, for_all: Answers, asked: Asked) -> Answers:
    assert for_all.probabilities is not None
    found = model.personal(X, {question: for_all.probabilities}, asked)[question]
    return Answers(for_all.labels, model.policies[question].apply(found).chosen, found)
