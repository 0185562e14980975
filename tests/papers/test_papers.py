import csv
import re

import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid

import softlabel as sl
from softlabel.estimators.parameters import check_parameters
from softlabel.papers import claims, protocols, published
from softlabel.papers.reproduce import Reproduction
from softlabel.results.outcomes import Outcome, Result

PAPERS = ["ldl-ldml", "ldl-hr"]


def invented(paper, loss_of):
    """A whole reproduction in which each run has the loss that `loss_of(name)` gives."""
    protocol, rng, results = protocols.named(paper), np.random.default_rng(0), {}
    names = list(published.tables(paper)[0].cells)
    shares = {"optimal": 0.5, "sub_optimal": 0.3, "other": 0.2}
    for run in protocol.runs:
        for dataset in run.datasets or names:
            losses = loss_of(run.name) + 0.001 * rng.normal(size=run.partitions)
            results[dataset, run.name] = [
                Result({run.goals[0]: Outcome({}, scores, shares, [], [[0.2, 0.8]])})
                for scores in ({"error_probability": one, "zero_one_loss": one} for one in losses)
            ]
    return Reproduction(protocol, results, {}, {}, dict.fromkeys(names, np.array([[0.7, 0.3]])))


def test_the_quoted_figures_are_the_papers(shared):
    with open(shared / "papers" / "published.csv") as file:
        expected = {(*row[:5], *map(float, row[5:])) for row in list(csv.reader(file))[1:]}
    assert expected == {
        (paper, str(table.number), dataset, method, table.metric, cell.mean, cell.std)
        for paper in PAPERS
        for table in published.tables(paper)
        for dataset, row in table.cells.items()
        for method, cell in row.items()
    }


def test_the_allowance_is_two_deviations_or_at_least_four_tenths_of_a_point():
    assert published.Cell(50, 1.5).limit == 53
    assert published.Cell(50, 0.1).limit == 50.4


@pytest.mark.parametrize("paper", PAPERS)
def test_every_run_has_its_own_name_and_valid_parameters(paper):
    runs = protocols.named(paper).runs
    assert len({run.name for run in runs}) == len(runs)
    for run in runs:
        assert set(run.datasets or ()) <= set(sl.datasets.names())
        for candidate in ParameterGrid(run.grid or {}):
            check_parameters(sl.make(run.method, **run.parameters, **candidate))


NETWORK = {"hidden_layer_sizes": (64,), "learning_rate": 0.01, "batch_size": 64}


@pytest.mark.parametrize(
    ("paper", "run", "printed"),
    [
        ("ldl-ldml", protocols.PLAIN_LDML, NETWORK | {"ldml_weight": 1.0, "ldml_rank": 2}),
        ("ldl-ldml", "ce", NETWORK | {"ldml_weight": 0.0}),
        ("ldl-ldml", "sa-bfgs", {"alpha": 0.01}),
        ("ldl-ldml", "logistic", {"alpha": 0.01}),
        ("ldl-ldml", "aa-knn", {"n_neighbors": 5, "top_label_only": False}),
        ("ldl-ldml", "knn", {"n_neighbors": 5, "top_label_only": True}),
        ("ldl-ldml", "rwlm-ldl", {"alpha": 0.0001, "margin_weight": 1.0, "margin": 0.1}),
        ("ldl-hr", protocols.PLAIN_HR, {"alpha": 0.001, "margin": 0.01, "rest_loss": "l1"}),
        ("ldl-hr", "svm", {"C": 1.0}),
        ("ldl-hr", "ldl-svr", {"kernel": "linear", "C": 1.0, "epsilon": 0.1}),
    ],
)
def test_runs_have_the_values_that_the_papers_print(paper, run, printed):
    (found,) = (one for one in protocols.named(paper).runs if one.name == run)
    assert found.partitions == 10
    for candidate in ParameterGrid(found.grid or {}):
        parameters = sl.make(found.method, **found.parameters, **candidate).get_params()
        assert {name: parameters[name] for name in printed} == printed


def test_the_splits_and_ldl_hrs_ranges_are_the_papers():
    assert [protocols.named(paper).test_size for paper in PAPERS] == [0.5, 0.1]
    (run,) = (one for one in protocols.named("ldl-hr").runs if one.name == protocols.PLAIN_HR)
    weights = [value for candidate in ParameterGrid(run.grid) for value in candidate.values()]
    assert (min(weights), max(weights)) == (0.001, 1.0)


@pytest.mark.parametrize(
    ("paper", "figures"),
    [("ldl-ldml", "5 6 7 8 9 10 11a 11b"), ("ldl-hr", "3a 3c 3d 4")],
)
@pytest.mark.slow
def test_a_full_run_fills_every_published_cell_and_figure(paper, figures):
    result = invented(paper, lambda name: 0.5)
    n_cells = sum(len(table.cells) * len(table.methods) for table in published.tables(paper))
    assert len(result.render("csv").splitlines()) == 1 + n_cells
    page = result.render("html")
    assert all(f'alt="Figure {number}' in page for number in figures.split())


@pytest.mark.parametrize(("loss", "finding"), [(0.4, "held"), (0.6, "failed")])
def test_claims_follow_the_results(loss, finding):
    result = invented("ldl-hr", lambda name: loss if name == "ldl-hr" else 0.5)
    about_hr = [claim for claim in claims.claims(result) if claim.statement[:7] < "Table 4"]
    assert {claim.finding for claim in about_hr if "Figure" not in claim.statement} == {finding}
    marks = {"held": "●", "failed": "○"}
    assert len(re.findall(rf"{marks[finding]} \d", result.render())) == 2 * 18 * 7


def test_a_cell_beyond_the_allowance_is_marked_and_counted():
    result = invented("ldl-hr", lambda name: 0.99 if name == "svm" else 0.1)
    text = result.render("markdown")
    assert text.count("| ! ") == 36
    assert "| svm | 0 of 36 | 0% |" in text
    assert "| ldl-hr | 36 of 36 | 100% |" in text
