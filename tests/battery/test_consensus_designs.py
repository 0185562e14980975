"""The default consensus against the truth, on the benchmark's crowds of many designs."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from claims import draws, report

from softlabel import targets
from softlabel.crowd.blend import blend, with_doubt
from softlabel.crowd.panel import Panel

crowd = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "simulated_crowds.py")["crowd"]


@pytest.mark.parametrize(
    "design", ["equals", "spammers", "few votes each", "shared mistakes", "a camp", "many labels"]
)
def test_it_keeps_up_with_the_majority_and_is_about_as_sure_as_it_is_right(design):
    rows = []
    for rng in draws(2):
        item, who, label, truth = crowd(design, rng)
        panel = Panel.of(item, who, label, len(truth), max(label.max(), truth.max()) + 1)
        found = with_doubt(panel, blend(panel, rng)[0])
        ours, majority = (
            targets.degree_of(targets.top_shares(p), truth).mean() for p in (found, panel.shares)
        )
        rows.append([ours - majority, found.max(axis=1).mean() - ours])
    gain, excess = np.mean(rows, axis=0)
    report(f"accuracy gained on the majority, with {design}", gain)
    assert gain > (0.005 if design == "spammers" else -0.015)
    # Where one of many labels has nearly all the items, the chances are known to be too modest.
    assert (-0.2 if design == "many labels" else -0.1) < excess < 0.05
