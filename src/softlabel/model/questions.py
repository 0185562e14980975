"""One model for several questions about the same items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from softlabel import metrics
from softlabel._types import Array, Matrix
from softlabel.columns import drift
from softlabel.columns.checking import features_to_predict
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.seen import Seen
from softlabel.model.fitted import Model, with_units
from softlabel.model.predictor import Predictor, predict_in_blocks, require
from softlabel.targets import top_label


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class QuestionsModel:
    """What `sl.train` gives for several questions. Each method returns a dict, by question.

    Rows are encoded once, and go once through the predictors that the questions share.

    Attributes:
        method: The name of the method that was trained.

    Examples:
        >>> votes = pl.DataFrame({"degrees": range(40)}).with_columns(
        ...     freezing=pl.col("degrees") < 10, hot=pl.col("degrees") > 25
        ... )
        >>> model = sl.train(sl.read(votes, questions="freezing,hot"), "sa-bfgs")
        >>> {name: labels.tolist() for name, labels in model.predict({"degrees": 35}).items()}
        {'freezing': ['false'], 'hot': ['true']}
    """

    n_features: int
    encoder: TableEncoder | None
    shared: tuple[Predictor, ...]
    models: dict[str, Model]  # of the features, or of the `shared` predictions if there are any
    method: str
    data_options: dict[str, Any] | None = None
    seen: Seen | None = None
    sizes: drift.Sizes | None = None

    def __post_init__(self) -> None:
        parts = self.models.values()
        require(parts and all(isinstance(part, Model) for part in parts), "list of questions")
        object.__setattr__(self, "encoder", with_units(self.encoder, self.data_options))

    def __repr__(self) -> str:
        return f"QuestionsModel({self.method}: {', '.join(self.models)})"

    @property
    def classes_(self) -> dict[str, Array]:
        """The labels, in the order of the probabilities."""
        return {question: model.classes for question, model in self.models.items()}

    @property
    def leaderboard_(self) -> pl.DataFrame | None:
        """Each question's scores on held-out items, beside the prior's; None without any."""
        rows: list[dict[str, Any]] = []
        for question, model in self.models.items():
            if model.held_out is not None:
                y, predicted = model.held_out.shares, model.held_out.predicted
                rows.append({"question": question})
                for name in ("error_probability", "kl_divergence"):
                    rows[-1][name] = metrics.named(name)(y, predicted)
                    rows[-1][f"prior_{name}"] = metrics.named(name)(
                        y, np.tile(model.prior, (len(y), 1))
                    )
        return pl.DataFrame(rows) if rows else None

    def predict_proba(self, X: Any, *, allow_drift: bool = False) -> dict[str, Array]:
        """A distribution for each row. The labels of a multi-label question are no and yes."""
        check = None if allow_drift else drift.checker(self.sizes, self.encoder)
        features = features_to_predict(X, self.encoder, self.n_features, "the model", check)
        return predict_encoded(self, features)

    def predict(self, X: Any) -> dict[str, Array]:
        """The label with the largest probability, for each row."""
        return {q: self.classes_[q][top_label(p)] for q, p in self.predict_proba(X).items()}

    def predict_set(self, X: Any, coverage: float = 0.9) -> dict[str, Array]:
        """Rows x labels: the smallest sets that hold one more vote with the chance `coverage`."""
        return {
            question: self.models[question].scores().label_sets(probabilities, coverage)
            for question, probabilities in self.predict_proba(X).items()
        }


AnyModel = Model | QuestionsModel


def is_multi_label(model: AnyModel) -> bool:
    """Whether each question is a label to tick or not."""
    return isinstance(model, QuestionsModel) and "multi_label" in (model.data_options or {})


def by_question(model: AnyModel) -> dict[str, Model]:
    """The model of each question. A lone question has the empty name."""
    return model.models if isinstance(model, QuestionsModel) else {"": model}


def labels_by_question(model: AnyModel) -> dict[str, list[str]]:
    """The labels of each question, as a file spells them."""
    return {q: list(map(str, one.classes.tolist())) for q, one in by_question(model).items()}


def predict_encoded(model: AnyModel, features: Matrix) -> dict[str, Array]:
    """Each question's probabilities for rows that are encoded already."""
    if isinstance(model, QuestionsModel) and model.shared:
        features = np.hstack([predict_in_blocks(part, features) for part in model.shared])
    return {question: one.predict_encoded(features) for question, one in by_question(model).items()}
