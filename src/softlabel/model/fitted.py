"""The one way from raw rows to answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel import metrics
from softlabel._types import Array, Matrix
from softlabel.columns.model_inputs import ModelInputs, in_batches
from softlabel.errors import InputError
from softlabel.model.corrections import Calibration
from softlabel.model.decisions import HOW_TO_GET_SCORES, HeldOut, check_share
from softlabel.model.predictor import Predictor, predict_in_blocks, require
from softlabel.model.rules import ByLabel, Decisions, Policy, Rules
from softlabel.model.views import Asked, Views
from softlabel.targets import top_label


@dataclass(frozen=True, kw_only=True)
class Head:
    """The part of a model that answers one question.

    Attributes:
        classes: The labels, in the order of the probabilities.
        prior: The mean training distribution.
        predictor: Turns features into probabilities.
        calibration: Corrects those probabilities, if it is there.
        held_out: Its predictions for items that it did not learn from, if training made any.
        scale: The number that each label stands for, if they are ordered.
        views: How each annotator departs from the probabilities, if training was asked for that.
        mirror: In a preference, the label that each one becomes when the sides change places.
    """

    classes: Array
    prior: Array
    predictor: Predictor
    calibration: Calibration | None = None
    held_out: HeldOut | None = None
    scale: Array | None = None
    views: Views | None = None
    mirror: Array | None = None

    def __post_init__(self) -> None:
        require(self.prior.shape == self.classes.shape, "list of labels")
        require(self.scale is None or self.scale.shape == self.classes.shape, "scale")
        if (mirror := self.mirror) is not None:
            fits = mirror.dtype.kind == "i" and mirror.shape == self.classes.shape
            require(fits and (np.argsort(mirror) == mirror).all(), "pair of sides")
        width = self.classes.size if self.held_out is None else self.held_out.shares.shape[1]
        require(width == self.classes.size, "table of held-out scores")

    @property
    def labels(self) -> list[str]:
        """The classes as a file spells them."""
        return list(map(str, self.classes.tolist()))

    def predict_proba(self, features: Matrix) -> Array:
        """A distribution for each row."""
        probabilities = predict_in_blocks(self.predictor, features)
        return probabilities if self.calibration is None else self.calibration.apply(probabilities)

    def scores(self) -> HeldOut:
        """The held-out scores, which label sets and deferral cannot do without."""
        if self.held_out is None:
            raise InputError(
                "The model has no held-out scores, which label sets, --max-error and --recall are "
                f"worked out from. To get them, {HOW_TO_GET_SCORES} (in Python, with sl.train)."
            )
        return self.held_out


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Model:
    """All that was learned from the training rows. It needs neither scikit-learn nor numba.

    An estimator, `compare`, the commands, the server and a model file all answer with this object.
    A fitted estimator keeps its own in `model_`. For several questions `sl.train` gives the model
    itself, and `predict`, `predict_proba`, `predict_set` and `classes_` give a dict, by question.

    Attributes:
        inputs: Turns raw rows into features.
        shared: Predictors that serve all questions. The heads then see their predictions.
        heads: One for each question. A lone question has the empty name.
        method: The name of the method that was trained.
        data_options: How the training file was read, for reading later ones.
        rules: How `decide`, `predict` and `serve` decide, unless they are told otherwise.

    Examples:
        >>> votes = pl.DataFrame({"degrees": range(40)}).with_columns(
        ...     freezing=pl.col("degrees") < 10, hot=pl.col("degrees") > 25
        ... )
        >>> model = sl.train(sl.read(votes, questions="freezing,hot"), "sa-bfgs")
        >>> {name: labels.tolist() for name, labels in model.predict({"degrees": 35}).items()}
        {'freezing': ['false'], 'hot': ['true']}
    """

    inputs: ModelInputs
    shared: tuple[Predictor, ...] = ()
    heads: dict[str, Head]
    method: str = ""
    data_options: dict[str, Any] | None = None
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        are_heads = all(isinstance(head, Head) for head in self.heads.values())
        require(are_heads and (len(self.heads) == 1 or self.has_questions), "list of questions")
        require(isinstance(self.rules, Rules), "list of rules")

    def __repr__(self) -> str:
        return f"Model({self.method}: {', '.join(self.labels.get('', self.heads))})"

    @property
    def has_questions(self) -> bool:
        """Whether it was trained with `questions` or `multi_label`."""
        return bool(self.heads) and "" not in self.heads

    @property
    def is_multi_label(self) -> bool:
        """Whether each question is a label to tick or not."""
        return self.has_questions and "multi_label" in (self.data_options or {})

    @property
    def labels(self) -> dict[str, list[str]]:
        """The labels of each question, as a file spells them."""
        return {question: head.labels for question, head in self.heads.items()}

    @property
    def classes_(self) -> Any:
        """The labels, in the order of the probabilities."""
        return _by_question({question: head.classes for question, head in self.heads.items()})

    @property
    def leaderboard_(self) -> pl.DataFrame | None:
        """Each question's scores on held-out items, beside the prior's; None without any."""
        rows: list[dict[str, Any]] = []
        for question, head in self.heads.items():
            if head.held_out is not None:
                y, predicted = head.held_out.shares, head.held_out.predicted
                priors = np.tile(head.prior, (len(y), 1))
                rows.append({"question": question})
                for name, optimism in head.held_out.optimism_of(head.prior, head.mirror).items():
                    metric = metrics.named(name)
                    rows[-1][name] = metric(y, predicted)
                    rows[-1][f"prior_{name}"] = metric(y, priors) + optimism
        return pl.DataFrame(rows) if rows else None

    def predict_proba(
        self,
        X: Any,
        *,
        annotators: Any = None,
        annotator_groups: Any = None,
        allow_drift: bool = False,
    ) -> Any:
        """A distribution for each row. The labels of a multi-label question are no and yes.

        With `annotators`, one name a row, it is that person's. That needs `per_annotator=True` in
        `sl.train`. An unknown person gets the prediction for their group in `annotator_groups`,
        or else for everyone.
        """
        who = annotators, annotator_groups
        return _by_question(self.probabilities(X, who=who, allow_drift=allow_drift))

    def predict(
        self,
        X: Any,
        *,
        annotators: Any = None,
        annotator_groups: Any = None,
        allow_drift: bool = False,
    ) -> Any:
        """The label with the largest probability, for each row."""
        found = self.probabilities(X, who=(annotators, annotator_groups), allow_drift=allow_drift)
        return _by_question({q: self.heads[q].classes[top_label(p)] for q, p in found.items()})

    def predict_set(self, X: Any, coverage: float = 0.9, *, allow_drift: bool = False) -> Any:
        """Rows x labels: the smallest sets that hold one more vote with the chance `coverage`."""
        check_share("The coverage", coverage)
        decided = self.with_rules(Rules(coverage))._decided(X, allow_drift)
        return _by_question({question: one.sets for question, one in decided.items()})

    def decide(
        self,
        X: Any,
        *,
        coverage: float | None = None,
        max_error: float | None = None,
        threshold: ByLabel | None = None,
        recall: ByLabel | None = None,
        rules: bool = True,
        allow_drift: bool = False,
    ) -> pl.DataFrame:
        """The table of `softlabel predict`: labels, probabilities, and what the rules add.

        A rule that is given here replaces the model's own of that kind, and the others stay.

        Args:
            X: Rows, as `predict_proba` takes them. `id` is their own, or else their number.
            coverage: Add `set`: the fewest labels that hold one more vote with this chance.
            max_error: Add `defer`, so that the error probability of the rest stays under this.
            threshold: For some labels, the probability from which each is chosen.
            recall: For some labels, the least share of their votes that must fall on items that
                get the label or are deferred.
            rules: False sets aside all the rules that the model keeps.
            allow_drift: Take rows that are unlike those of training as any others.
        """
        from softlabel.model.decision_table import decision_table, ids_of

        model = self.with_rules(self.rules.replaced(coverage, max_error, threshold, recall, rules))
        decided = model._decided(X, allow_drift)
        n_rows = len(next(iter(decided.values())).chosen)
        ids = ids_of(X, (self.data_options or {}).get("id", ()), n_rows)
        return decision_table(ids, decided, self.is_multi_label)

    def _decided(self, X: Any, allow_drift: bool) -> dict[str, Decisions]:
        """What the rules make of some rows. A promise holds only for those like training's."""
        if getattr(X, "shape", (1,))[0] == 0 or (isinstance(X, list | tuple) and not X):
            return self.apply_rules({q: head.prior[None][:0] for q, head in self.heads.items()})
        if allow_drift or not (self.rules.promises and self.inputs.count):
            return self.apply_rules(self.probabilities(X, allow_drift=allow_drift))
        # Parsed once, for all three uses. A user's own code gets the rows as they were given.
        rows = X if self.inputs.own else self.inputs.typed(X)
        predicted = self.probabilities(rows)
        self.inputs.check_like_training(rows)
        return self.apply_rules(predicted, self.inputs.far_rows(rows))

    def with_rules(self, rules: Rules) -> Self:
        """The model with other rules. They are refused now if it cannot follow them."""
        model = self if rules == self.rules else replace(self, rules=rules)
        require(model.policies, "list of rules")
        return model

    @cached_property
    def policies(self) -> dict[str, Policy]:
        """The rules as cutoffs, for each question."""
        policies = {}
        for question, by_column in self.rules.by_column(self.labels, self.is_multi_label).items():
            head = self.heads[question]
            policies[question] = Policy(head.labels, head.scale, *by_column)
            if self.rules.promises:
                policies[question] = policies[question].promising(self.rules, head.scores())
        return policies

    def apply_rules(
        self, predicted: dict[str, Array], unlike: Array | None = None
    ) -> dict[str, Decisions]:
        """What the rules make of each question's probabilities. `unlike` marks rows to distrust."""
        return {q: self.policies[q].apply(p, unlike) for q, p in predicted.items()}

    def probabilities(
        self,
        X: Any,
        name: str = "the model",
        *,
        who: tuple[Any, Any] = (None, None),
        allow_drift: bool = False,
    ) -> dict[str, Array]:
        """Each question's distributions; for the annotators and groups in `who`, if it has any.

        `name` is what a refusal calls the model.
        """
        work = partial(self._for_everyone, name=name, allow_drift=allow_drift)
        parts = in_batches(work, self.inputs, X, allow_drift=allow_drift)
        predicted = {q: np.concatenate([part[q] for part in parts]) for q in self.heads}
        asked = Asked.of(len(next(iter(predicted.values()))), *who)
        return predicted if asked is None else self.personal(X, predicted, asked)

    def _for_everyone(self, X: Any, name: str, allow_drift: bool) -> dict[str, Array]:
        predicted = self.from_features(self.inputs.encode(X, name, allow_drift=allow_drift))
        if self.inputs.twins and all(head.mirror is not None for head in self.heads.values()):
            turned = self.from_features(self.inputs.encode(self.inputs.swapped(X), name))
            for question, head in self.heads.items():
                predicted[question] = (predicted[question] + turned[question][:, head.mirror]) / 2
        return predicted

    @property
    def views(self) -> dict[str, Views]:
        """Each question's, which a prediction for an annotator cannot do without."""
        views = {q: head.views for q, head in self.heads.items() if head.views is not None}
        if len(views) < len(self.heads):
            raise InputError("The model knows no annotators. Fit it again with --per-annotator.")
        return views

    def personal(self, X: Any, predicted: dict[str, Array], asked: Asked) -> dict[str, Array]:
        """Some questions' distributions for people, from those of the rows of X for everyone."""
        views = self.views
        if not len(asked.rows) or all(views[q].projection is None for q in predicted):
            return {q: views[q].apply(own, None, asked) for q, own in predicted.items()}
        found, end = {q: np.empty(own[asked.rows].shape) for q, own in predicted.items()}, 0

        def answer(rows: Any) -> None:
            nonlocal end
            features, start = self.inputs.encode(rows), end
            end += features.shape[0]
            places = np.flatnonzero((start <= asked.rows) & (asked.rows < end))
            names, groups = (
                [each[n] for n in places.tolist()] for each in (asked.names, asked.groups)
            )
            here = Asked(asked.rows[places] - start, names, groups)
            for q, own in predicted.items():
                found[q][places] = views[q].apply(own[start:end], features, here)

        in_batches(answer, self.inputs, X)
        return found

    def from_features(self, features: Matrix) -> dict[str, Array]:
        """Each question's distributions, for rows that are encoded already."""
        if self.shared:
            features = np.hstack([predict_in_blocks(part, features) for part in self.shared])
        return {question: head.predict_proba(features) for question, head in self.heads.items()}

    def with_head(self, **changes: Any) -> Self:
        """The model of a lone question, with those fields of its head changed."""
        return replace(self, heads={"": replace(self.heads[""], **changes)})


def _by_question(answers: dict[str, Any]) -> Any:
    """A lone question's answer stands by itself."""
    return answers.get("", answers)
