"""Reading model files of format 2, whose layout differed between one question and several."""

from collections.abc import Callable, Mapping
from typing import Any

from softlabel._types import Array
from softlabel.columns.model_inputs import ModelInputs
from softlabel.model.fitted import Head, Model
from softlabel.persist import records

_OF_A_HEAD = ("classes", "prior", "predictor", "calibration", "held_out")


def read(
    content: Any, fetch: Callable[[str], Array], older: Mapping[str, Callable[..., Any]] = {}
) -> dict[str, Any]:
    """The parts of a file, as today's format has them."""
    parts = records.read(content, fetch, {"model": _head, **older})
    model = Model(
        inputs=ModelInputs(parts["n_features"], parts["encoder"]),
        shared=parts.get("shared", ()),
        heads=parts["models"] if "models" in parts else {"": _head(**parts)},
        method=parts["method"],
        data_options=parts["data_options"],
    )
    if "models" in parts:
        return {"model": model}
    estimator = {key: parts[key] for key in ("parameters", "details")}
    return {"model": model, "estimator": {"name": parts["estimator"], **estimator}}


def _head(**fields: Any) -> Head:
    """The scale was kept as the option that gave it."""
    scale, options = None, fields["data_options"] or {}
    if options.get("ordered"):
        from softlabel.data import DataOptions
        from softlabel.data.scale import scale_of

        labels = list(map(str, fields["classes"].tolist()))
        scale = scale_of(labels, DataOptions.from_dict(options))
    return Head(**{name: fields[name] for name in _OF_A_HEAD if name in fields}, scale=scale)
