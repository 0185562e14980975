"""Taking out of the inputs what would make a model look better than it is on new items."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from softlabel.data.dataset import Data
from softlabel.data.options import DataOptions
from softlabel.io.notes import Note


def leave_out(found: Mapping[str, str], options: DataOptions, notes: list[str]) -> set[str]:
    """Of the columns that give the answer away, those that the user did not name as inputs."""
    named = {*options.text, *options.image}
    names = set() if options.features else found.keys() - named
    for name, how in found.items():
        text = f"{name!r} gives the answer away: it {how}."
        notes.append(
            Note.on_columns(f"{text} It is left out, unless --features names it.", about=name)
            if name in names
            else Note.warning(f"{text} Scores hold only for new items that have it too.")
        )
    return names


def without_inputs(data: Data, names: Collection[str]) -> Data:
    """The data of a table, less some of its inputs."""
    if not names:
        return data
    X, unvoted = data.X[[name for name in data.features if name not in names]], data.unvoted
    options = replace(data.options, inputs={name: X.learned[name] for name in X.columns})
    unvoted = unvoted and unvoted._replace(X=unvoted.X[X.columns])
    return replace(data, X=X, features=X.columns, options=options, unvoted=unvoted)
