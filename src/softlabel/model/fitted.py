"""The one way from raw rows to answers."""

from dataclasses import dataclass
from typing import Any

from softlabel._types import Array, Matrix
from softlabel.columns import drift, wild
from softlabel.columns.checking import features_to_predict, typed_rows
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.seen import Seen
from softlabel.errors import InputError
from softlabel.model.calibration import Calibration
from softlabel.model.decisions import HOW_TO_GET_SCORES, HeldOut
from softlabel.model.predictor import Predictor, predict_in_blocks, require


@dataclass(frozen=True, kw_only=True)
class Model:
    """All that was learned from the training rows. It needs neither scikit-learn nor numba.

    An estimator, `compare`, the command line and a model file all predict with this object.

    Attributes:
        classes: The labels, in the order of the probabilities.
        prior: The mean training distribution.
        n_features: The number of input columns.
        bounds: What the values of a matrix are drawn into, if training had wild ones.
        encoder: Turns a table into features. None where the inputs were a matrix.
        predictor: Turns features into probabilities.
        calibration: Corrects those probabilities, if it is there.
        held_out: Its predictions for items that it did not learn from, if training made any.
        data_options: How the training file was read, for reading later ones.
        seen: Knows the training items again.
        sizes: How large the numbers of training were.
    """

    classes: Array
    prior: Array
    n_features: int
    bounds: Array | None = None
    encoder: TableEncoder | None
    predictor: Predictor
    calibration: Calibration | None = None
    held_out: HeldOut | None = None
    data_options: dict[str, Any] | None = None
    seen: Seen | None = None
    sizes: drift.Sizes | None = None

    def __post_init__(self) -> None:
        require(self.prior.shape == self.classes.shape, "list of labels")
        wild.check_bounds(self.bounds, self.n_features)
        width = self.classes.size if self.held_out is None else self.held_out.shares.shape[1]
        require(width == self.classes.size, "table of held-out scores")
        object.__setattr__(self, "encoder", with_units(self.encoder, self.data_options))

    def predict_proba(self, X: Any, name: str = "the model", *, allow_drift: bool = True) -> Array:
        """A distribution for each row. `name` is what a refusal calls the model."""
        return self.predict_encoded(self.encode(X, name, allow_drift=allow_drift))

    def encode(self, X: Any, name: str = "the model", *, allow_drift: bool = True) -> Matrix:
        """The features of some rows."""
        check = None if allow_drift else drift.checker(self.sizes, self.encoder)
        features = features_to_predict(X, self.encoder, self.n_features, name, check)
        return wild.within(features, self.bounds)

    def predict_encoded(self, features: Matrix) -> Array:
        """A distribution for each row of what `encode` gave."""
        probabilities = predict_in_blocks(self.predictor, features)
        return probabilities if self.calibration is None else self.calibration.apply(probabilities)

    def scores(self) -> HeldOut:
        """The held-out scores, which label sets and deferral cannot do without."""
        if self.held_out is None:
            raise InputError(
                "The model has no held-out scores, which label sets and --max-error are worked out "
                f"from. To get them, {HOW_TO_GET_SCORES} (in Python, sl.train with calibrate=True)."
            )
        return self.held_out


def remembered(X: Any, encoder: TableEncoder | None, groups: Any) -> dict[str, Any]:
    """The fields in which a model knows its training rows again, and rows unlike them."""
    rows = typed_rows(X, encoder)
    return {"seen": Seen.of(rows, groups), "sizes": drift.Sizes.of(rows)}


def with_units(encoder: TableEncoder | None, options: dict[str, Any] | None) -> TableEncoder | None:
    """The encoder, with the units that reading took off the training rows before it saw them."""
    formats = (options or {}).get("formats")
    return encoder.with_formats(formats) if encoder is not None and formats else encoder
