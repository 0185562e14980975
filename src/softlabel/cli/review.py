"""softlabel review."""

from softlabel.cli.data_options import DataFlags, open_data, told
from softlabel.cli.flags import Embed, Overwrite, Pretrained, Seed, TableOutput
from softlabel.cli.output import note


def review(
    data: str,
    /,
    *,
    top: int | None = None,
    reason: str | None = None,
    output: TableOutput = None,
    method: str = "sa-bfgs",
    embed: Embed = None,
    pretrained: Pretrained = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    flags: DataFlags | None = None,
) -> None:
    """List the items that are most worth more votes, most urgent first.

    Args:
        data: A file or folder of votes, or the name of a known data set.
        top: How many items to list. By default, all.
        reason: List only the items with this reason. A part of it will do, such as disagree.
        method: The method whose out-of-fold predictions are set against the votes.
        seed: The seed of the folds.
    """
    from softlabel.estimators.registry import method_named
    from softlabel.experiment.review import review as rank_items
    from softlabel.io.writing import write_table

    method = method_named(method).name
    votes = told(open_data(data, flags))
    questions = list(votes.values())
    if not questions[0].features:
        note("Note: There are no inputs, so the list rests on the votes alone.")
    listed = rank_items(
        votes,
        top=top,
        method=method,
        random_state=seed,
        reason=reason,
        embed=embed,
        pretrained=pretrained,
    )
    write_table(listed, output)
    reasons = listed["reason"].value_counts().sort("count", "reason", descending=True).rows()
    summary = ", ".join(f"{count:,} {why}" for why, count in reasons) or "none has that reason"
    items = sum(len(own.y) + (len(own.unvoted.ids) if own.unvoted else 0) for own in questions)
    what = "items" if len(questions) == 1 else "pairs of item and question"
    note(f"Listed {len(listed):,} of {items:,} {what}: {summary}.")
