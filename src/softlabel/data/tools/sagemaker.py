"""SageMaker Ground Truth, by "Labeling job output data" in its developer guide.

A job's label is its number under the job's name, with the details under NAME-metadata.
"""

import json
from dataclasses import replace

import polars as pl

from softlabel.data.options import DataOptions
from softlabel.data.tools import Export
from softlabel.io.table import Table


def _with_class_names(table: Table, options: DataOptions) -> Table:
    """A multi-label job names its ticks in a map. The numbers only restate the names."""
    if not all(map(table.matching, MANIFEST.signs)):
        return table
    jobs = {name.partition("-metadata.")[0] for name in table.matching(MANIFEST.signs[1])}
    frame = table.frame
    for job in sorted(jobs):
        ticks = [name for name in table.columns if name.startswith(f"{job}-metadata.class-map.")]
        if ticks and job in table:
            rows = ([tick for tick in row if tick] for row in frame.select(ticks).iter_rows())
            names = [json.dumps(row) if row else None for row in rows]
            frame = frame.with_columns(pl.Series(f"{job}-metadata.class-name", names, pl.String))
    codes = [name for name in table.columns if name.partition(".")[0] in jobs]
    return replace(table, frame=frame, reserved=(*table.reserved, *codes))


MANIFEST = Export(
    "SageMaker Ground Truth",
    signs=("source(-ref)?", r".+-metadata\..+"),
    answers=r"(.+)-metadata\.class-name",
    bookkeeping=r".+-metadata\..+",
    void={r"\1-metadata\.human-annotated": ("no",)},  # labelled by the job's own model
    unfinished={"source(-ref)?": "(?s).*"},  # a worker must tick something
    reshape=_with_class_names,
)
