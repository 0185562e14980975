"""A model's rules for deciding, as nodes of an ONNX graph. They mirror `Policy.apply`."""

import numpy as np

from softlabel.export.onnx_graph import Value
from softlabel.model.rules import Policy
from softlabel.targets import TIE_TOLERANCE


def decisions_of(policy: Policy, probabilities: Value) -> tuple[Value, Value | None, Value | None]:
    """Each row's chosen column, its set, and whether it is deferred."""
    standing, sets, deferred = probabilities, None, None
    if (has_threshold := ~np.isnan(policy.thresholds)).any():
        ratios = probabilities / np.where(has_threshold, policy.thresholds, 1.0)
        moved = ratios.apply("GreaterOrEqual", 1.0).apply("Where", ratios + 1.0, ratios - 2.0)
        standing = standing.graph.constant(has_threshold).apply("Where", moved, probabilities)
    has_cutoffs = policy.set_cutoff is not None or policy.deferral is not None
    rounded = probabilities.rounded(np.float32) if has_cutoffs else probabilities
    if policy.set_cutoff is not None:
        is_top = probabilities.apply("GreaterOrEqual", probabilities.row_maxima() - TIE_TOLERANCE)
        sets = rounded.apply("GreaterOrEqual", policy.set_cutoff).apply("Or", is_top)
    if (deferral := policy.deferral) is not None:
        columns = np.arange(len(policy.labels), dtype=np.int64)
        is_chosen = standing.apply("ArgMax", axis=1).apply("Equal", columns)
        is_unsure = rounded.apply("Less", deferral.least_sure).apply("And", is_chosen)
        reaches = rounded.apply("GreaterOrEqual", deferral.suspicions)
        causes = reaches.apply("And", is_chosen.apply("Not")).apply("Or", is_unsure)
        deferred = (causes.cast() @ np.ones(len(columns))).apply("Greater", 0.0)
    return standing.apply("ArgMax", axis=1, keepdims=0), sets, deferred
