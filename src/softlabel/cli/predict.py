"""softlabel predict."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from softlabel._progress import track
from softlabel.cli.data_options import DataFlags, print_notes
from softlabel.cli.flags import AllowDrift, Overwrite, TableOutput
from softlabel.cli.later_data import input_chunks, later_options
from softlabel.cli.output import note
from softlabel.cli.paths import check_writable
from softlabel.errors import InputError

if TYPE_CHECKING:
    import polars as pl

# A comma parts two pairs only after a number, since a label may have one in it.
_PAIR = re.compile(r".+?=\s*[\d.][-\d.e]*\s*,(?=.*=)|.+")


def predict(
    model: Path,
    data: str,
    /,
    *,
    output: TableOutput = None,
    coverage: float | None = None,
    max_error: float | None = None,
    threshold: Annotated[
        list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)
    ] = None,
    allow_drift: AllowDrift = False,
    overwrite: Overwrite = False,
    flags: DataFlags | None = None,
) -> None:
    """Predict a label, and each label's probability, for every item.

    Args:
        model: A model file, as written by fit. It remembers its data options.
        data: A file or folder of items, which need no votes, or the name of a known data set.
        coverage: Add the column set: the fewest labels that hold one more person's vote this often,
            such as 0.9.
        max_error: Add the column defer, which marks the items to hand to a person so that the error
            probability of the rest stays under this, such as 0.05.
        threshold: Choose a label whenever its probability reaches a value: LABEL=0.2. May be
            repeated.
    """
    from softlabel.data.tables.joining import joined_candidates
    from softlabel.experiment.predict import Predictions, Rules
    from softlabel.io.writing import write_table
    from softlabel.persist.model_file import read_model

    stored = read_model(model)
    options = later_options(stored, flags)
    check_writable(output, options.join, *joined_candidates(data, options))  # as the model recalls
    rules = Rules(coverage, max_error, list(_thresholds(threshold or [])))
    predictions = Predictions(stored, options, rules, allow_drift)

    def tables() -> Iterator["pl.DataFrame"]:
        with track("Predicting, items") as advance:
            for inputs in input_chunks(data, options):
                yield predictions.table(inputs)
                advance(len(inputs.ids))

    write_table(tables(), output)
    print_notes(predictions.notes())
    if output is not None:
        note(f"Wrote {predictions.items:,} predictions to {output}.")


def _thresholds(given: list[str]) -> Iterator[tuple[str, float]]:
    from softlabel.io.numbers import as_number

    for pair in (part for each in given for part in _PAIR.findall(each)):
        label, _, text = (part.strip() for part in pair.rstrip(",").rpartition("="))
        if not label or (value := as_number(text)) is None:
            raise InputError(f"--threshold takes LABEL=F, such as rare=0.2, but got {pair!r}.")
        yield label, value
