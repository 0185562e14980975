"""softlabel enhance."""

from softlabel.cli.data_options import DataFlags, load_data
from softlabel.cli.flags import Output, Overwrite, Seed
from softlabel.cli.output import note, table
from softlabel.errors import InputError


def enhance(
    data: str,
    /,
    *,
    output: Output,
    method: str = "glle",
    temperature: float = 1.0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    flags: DataFlags | None = None,
) -> None:
    """Turn labels that apply or not into a distribution for each item, with help from its inputs.

    Args:
        data: A file or folder with inputs and 0/1 labels, or the name of a known data set. If it
            holds distributions, they are first cut down to 0/1 labels, and a table shows how
            well the method recovers them.
        output: The file to write, with the columns of predict.
        method: One of glle, lp, km, ml, fcm and lib; or baseline, which uses no inputs.
        temperature: Lower gives more of the mass to the labels that apply.
        seed: The seed of everything random.
    """
    from softlabel import targets
    from softlabel.enhancement import protocol
    from softlabel.io.writing import probability_table, write_table

    enhancer = protocol.make(method)
    settings = {"temperature": temperature, "random_state": seed}
    enhancer.set_params(**{key: settings[key] for key in settings.keys() & enhancer.get_params()})
    items = load_data(data, flags)
    if items.parts:
        raise InputError("enhance takes one question at a time. Name it in --vote.")
    if not items.X.shape[1] and not isinstance(enhancer, protocol.METHODS["baseline"]):
        raise InputError(f"{items.name} has no input columns. Add some with --join FILE.")
    graded = (targets.is_top(items.y) != (items.y > 0)).any()
    if graded:
        note(
            "Note: The labels have degrees already. To test the method, each item keeps only its "
            "top labels, up to just over half of its votes."
        )
    found = enhancer.fit_transform(items.X, protocol.binarize(items.y) if graded else items.y > 0)
    write_table(probability_table(items.ids, items.labels, found), output)
    if graded:
        scores = protocol.scored(items.y, {method: found}, protocol.MEASURES)
        print(table(scores.columns, scores.rows()))
    note(f"Wrote {len(found):,} distributions to {output}.")
