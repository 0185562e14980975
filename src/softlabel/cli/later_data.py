"""Reading the DATA that a saved model is applied to. A large folder comes a chunk at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from softlabel._progress import track
from softlabel.cli.data_options import DataFlags
from softlabel.cli.paths import check_writable
from softlabel.io.notes import tell

if TYPE_CHECKING:
    from softlabel.data import Data, DataOptions, Inputs
    from softlabel.model.fitted import Model

_Chunk = TypeVar("_Chunk", "Data", "Inputs")


def later_options(model: "Model", flags: DataFlags | None) -> "DataOptions":
    """The flags, laid over the options that the model remembers and the inputs that it takes."""
    from softlabel.data.options import recalled

    return (flags or DataFlags()).options(recalled(model.data_options, model.inputs.columns))


def input_chunks(
    source: str, options: "DataOptions", per_annotator: bool = False
) -> Iterator["Inputs"]:
    """Every item, with or without votes."""
    from softlabel.data.reading.chunks import is_large_folder, read_input_chunks
    from softlabel.data.reading.whole import read_inputs

    if is_large_folder(source):
        return _tracked(read_input_chunks(source, options, per_annotator=per_annotator))
    return noted([read_inputs(path_of(source), options, per_annotator=per_annotator)])


def voted_chunks(source: str, options: "DataOptions", model: "Model") -> Iterator["Data"]:
    """The items that have votes, over a model's labels."""
    from softlabel.data.reading.chunks import is_large_folder, read_chunks

    if is_large_folder(source) and not options.has_questions:
        return _tracked(read_chunks(source, options, model.labels))
    return noted([read_votes(source, options, model)])


def read_votes(source: str, options: "DataOptions", model: "Model") -> "Data":
    """All of those items at once. Their notes are not printed."""
    from softlabel.data.reading.whole import read_with

    return read_with(path_of(source), options, model.labels)


def read_like(source: str, first: "Data", flags: DataFlags | None) -> "Data":
    """Votes with the labels and the kinds of input of data that was read before."""
    from softlabel.data.reading.whole import read_with

    options = (flags or DataFlags()).options(vars(first.options))
    return next(
        noted([read_with(path_of(source), options, {q: own.labels for q, own in first.items()})])
    )


def check_reports(reports: Iterable[Path] | None, source: str, options: "DataOptions") -> None:
    """Refuse a report of no known format, or one that is the joined file which a model recalls."""
    from softlabel.report.rendering import format_of

    for path in reports or ():
        format_of(path)
        check_joined(path, source, options)


def check_joined(output: Path | None, source: str, options: "DataOptions") -> None:
    """Refuse an output that is the joined file."""
    from softlabel.data.tables.joining import joined_candidates

    check_writable(output, options.join, *joined_candidates(source, options))


def noted(chunks: Iterable[_Chunk]) -> Iterator[_Chunk]:
    """The same chunks, with their notes printed on the way."""
    for chunk in chunks:
        tell(chunk.notes)
        yield chunk


def _tracked(chunks: Iterable[_Chunk]) -> Iterator[_Chunk]:
    """One bar for a folder's chunks. A lone file shows the progress of its own batches."""
    with track("Predicting, items") as advance:
        for chunk in noted(chunks):
            yield chunk
            advance(len(chunk.ids))


def path_of(source: str) -> Path:
    from softlabel import datasets

    is_known = source in datasets.names() and not Path(source).exists()
    return datasets.locate(source) if is_known else Path(source)
