"""Running a paper's experiments."""

import os
from collections.abc import Sequence
from typing import Any

from softlabel import datasets as known
from softlabel.data import Data
from softlabel.errors import InputError
from softlabel.estimators import make
from softlabel.experiment.runner import run_all
from softlabel.experiment.splits import Partition
from softlabel.papers import protocols, published, tables
from softlabel.papers.cells import PaperScores
from softlabel.papers.protocols import Protocol, Run
from softlabel.papers.trial import PaperTrial
from softlabel.report.document import Block
from softlabel.report.rendering import Rendered
from softlabel.results.outcomes import Result, first_error
from softlabel.training.recipe import Recipe

_EXAMPLE_ROWS = 20


class Reproduction(PaperScores, Rendered):
    """A paper's experiments, with their report."""

    def _blocks(self, format: str) -> list[Block]:
        return tables.blocks(self)

    def _records(self) -> list[dict[str, Any]]:
        return tables.records(self)


def reproduce(
    paper: str,
    datasets: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    *,
    download: bool = True,
    n_jobs: int = -1,
    cache: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Reproduction:
    """Run the experiments of "ldl-ldml" or "ldl-hr", or those on some data sets and methods."""
    protocol = protocols.named(paper)
    offered = [name for table in published.tables(paper) for name in table.cells]
    names = _chosen("data set", datasets, offered)
    wanted = _chosen("method", methods, [run.method for run in protocol.runs])
    loaded, not_run = _load(names, download)
    jobs = [
        ((name, run.name), data, _trial(protocol, run, seed))
        for name, data in loaded.items()
        for run in protocol.runs
        if run.method in ("prior", *wanted) and (run.datasets is None or name in run.datasets)
        for seed in range(run.partitions)
    ]
    finished = run_all([job[1:] for job in jobs], n_jobs=n_jobs, cache=cache, scheduler=scheduler)
    results: dict[tuple[str, str], list[Result]] = {}
    for (key, _, _), result in zip(jobs, finished, strict=True):
        results.setdefault(key, []).append(result)
    failures = {key: error for key, found in results.items() if (error := first_error(found))}
    first = Partition(0, protocol.test_size, as_published=True)
    truth = {name: data.y[first.rows(data)[1][:_EXAMPLE_ROWS]] for name, data in loaded.items()}
    complete = {key: found for key, found in results.items() if key not in failures}
    return Reproduction(protocol, complete, failures, not_run, truth)


def _chosen(kind: str, given: Sequence[str] | None, offered: list[str]) -> list[str]:
    offered = list(dict.fromkeys(offered))
    for name in given or ():
        if name not in offered:
            raise InputError(
                f"This paper has no {kind} {name!r}. Choose from: {', '.join(offered)}."
            )
    return [name for name in offered if not given or name in given]


def _load(names: list[str], download: bool) -> tuple[dict[str, Data], dict[str, str]]:
    loaded, not_run = {}, {}
    for name in names:
        try:
            loaded[name] = known.load(name, download=download)
        except InputError as error:
            not_run[name] = str(error)
    if not loaded:
        raise InputError(not_run[names[0]])
    return loaded, not_run


def _trial(protocol: Protocol, run: Run, seed: int) -> PaperTrial:
    recipe = Recipe(make(run.method, **run.parameters), run.grid, seed=seed)
    partition = Partition(seed, protocol.test_size, as_published=True)
    return PaperTrial(recipe, partition, _EXAMPLE_ROWS if seed == 0 else 0, run.goals)
