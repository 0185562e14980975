"""Export of models on numbers and categories to ONNX. Needs the `onnx` extra."""

import json
import os

import numpy as np

from softlabel._files import replacing
from softlabel._types import Array
from softlabel.columns.columns import Numbers
from softlabel.columns.encoder import TableEncoder
from softlabel.export.onnx_categories import one_hot
from softlabel.export.onnx_graph import Graph, NotExportableError, Value, side_by_side
from softlabel.export.onnx_predictors import probabilities_of
from softlabel.model.fitted import Head, Model

_KINDS = ("number", "category")


def export(model: Model, path: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """Write a graph, and return the names of its inputs and of its outputs.

    The inputs are `features` (rows x numbers, NaN for a gap) and `categories` (rows x strings,
    empty for a gap), where the model has any. The outputs are `label` and `probabilities`; with
    several questions, `Q.label` and `Q.probabilities` for each. The metadata names all columns.
    """
    if model.inputs.encoder is not None:
        _check_kinds(model.inputs.encoder)
    graph, labels, metadata = Graph(), model.labels, {"method": model.method}
    if model.inputs.encoder is None:
        features = graph.input("features", np.float64, model.inputs.count)
        features = _within(features, model.inputs.bounds)
    else:
        features = _encoded(graph, model.inputs.encoder, metadata)
    if model.has_questions:
        metadata["questions"] = json.dumps(labels)
        if model.shared:
            features = side_by_side([probabilities_of(part, features) for part in model.shared])
    else:
        metadata["labels"] = json.dumps(labels[""])
    for question, one in model.heads.items():
        _add_outputs(one, labels[question], features, f"{question}." if question else "")
    content = graph.serialize(metadata)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return [each.name for each in graph.inputs], [each.name for each in graph.outputs]


def _add_outputs(model: Head, labels: list[str], features: Value, prefix: str) -> None:
    graph, probabilities = features.graph, probabilities_of(model.predictor, features)
    if model.calibration is not None:
        probabilities = probabilities_of(model.calibration, probabilities)
    top = probabilities.apply("ArgMax", axis=1, keepdims=0)
    label = graph.constant(np.array(labels, object)).apply("Gather", top)
    graph.output(f"{prefix}label", label, object, [])
    graph.output(f"{prefix}probabilities", probabilities, np.float64, [len(labels)])


def _check_kinds(encoder: TableEncoder) -> None:
    kinds = zip(encoder.inputs, encoder.kinds, strict=True)
    if others := [f"{name!r} ({kind})" for name, kind in kinds if kind not in _KINDS]:
        raise NotExportableError(f"inputs other than numbers and categories: {', '.join(others)}")


def _encoded(graph: Graph, encoder: TableEncoder, metadata: dict[str, str]) -> Value:
    blocks = []
    kinds = zip(encoder.inputs, encoder.kinds, strict=True)
    if numbers := [name for name, kind in kinds if kind == "number"]:
        metadata["features"] = json.dumps(numbers)
        values = graph.input("features", np.float64, len(numbers))
        blocks += _numbers(values, encoder.numbers, standardize=encoder.sparse)
    if parts := encoder.categories:
        metadata["categories"] = json.dumps([part.column for part in parts])
        metadata["levels"] = json.dumps({part.column: part.levels for part in parts})
        cells = graph.input("categories", object, len(parts))
        blocks += [one_hot(cells.columns([place]), part) for place, part in enumerate(parts)]
    return side_by_side(blocks)


def _within(values: Value, bounds: Array | None) -> Value:
    return values if bounds is None else values.apply("Max", bounds[0]).apply("Min", bounds[1])


def _numbers(values: Value, numbers: Numbers, standardize: bool) -> list[Value]:
    gaps = values.apply("IsNaN")
    filled = gaps.apply("Where", numbers.mean, _within(values, numbers.bounds))
    if standardize:
        filled = (filled - numbers.mean) / numbers.scale
    return [filled, gaps.cast().columns(numbers.flagged)] if len(numbers.flagged) else [filled]
