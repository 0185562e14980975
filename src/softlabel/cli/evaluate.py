"""softlabel evaluate."""

from pathlib import Path

from softlabel.cli.data_options import DataFlags, open_data, print_notes
from softlabel.cli.flags import AllowDrift, AllowSeen, Overwrite, Switch
from softlabel.cli.later_data import check_reports, later_options, voted_chunks
from softlabel.cli.output import publish


def evaluate(
    model: Path,
    data: str,
    /,
    *,
    report: list[Path] | None = None,
    json: Switch = False,
    allow_seen: AllowSeen = False,
    allow_drift: AllowDrift = False,
    overwrite: Overwrite = False,
    flags: DataFlags | None = None,
) -> None:
    """Score a model, or a file of predictions, on items with votes, and show where it fails.

    Args:
        model: A model file, which remembers its data options. Or a file of predictions, with a
            column of ids, and a column named label or a column of probabilities for each label.
        data: A file or folder of votes that the model has not seen, or a known data set.
        report: Also write the result, with plots and the worst items, to this .html file; or to
            a .md, .tex, .csv or .json file. May be repeated.
        json: Print one JSON object.
    """
    from softlabel.experiment import evaluate as scoring
    from softlabel.experiment.predict import model_in

    stored = model_in(model)
    options = later_options(stored, flags) if stored else (flags or DataFlags()).options()
    check_reports(report, data, options)
    if stored is not None:
        chunks = voted_chunks(data, options, stored)
        result = scoring.evaluate_model(stored, chunks, allow_seen, allow_drift)
    else:
        votes = open_data(data, flags)
        print_notes(votes.notes)
        result = scoring.evaluate(model, votes)
    publish(result, report, json=json)
