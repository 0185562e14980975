"""Qualtrics, by "Understanding Your Dataset" on qualtrics.com. Statuses are words or codes."""

import numpy as np

from softlabel.data.options import DataOptions
from softlabel.data.tools import Export
from softlabel.errors import InputError
from softlabel.io.kinds import as_text
from softlabel.io.table import Table


def _without_more_headers(table: Table, options: DataOptions) -> Table:
    """Each question's words are under its name, and in CSV its import id is under those."""
    if "ResponseId" not in table:
        return table
    top = as_text(table.frame["ResponseId"].head(2))
    if n_rows := int(top.str.contains(r'^Response ID$|^\{"ImportId"').sum()):
        if n_rows == table.frame.height:
            raise InputError(f"{table.name} holds no responses. Export it again when it has some.")
        table.note_once("Skipped the rows under the header that describe the questions.")
    return table.take(np.arange(n_rows, table.frame.height))


RESPONSES = Export(
    "Qualtrics",
    signs=("ResponseId", r"StartDate|(\d+_)?Q\d.*"),
    annotator=("ResponseId",),
    answers=r"(\d+_)?Q\d.*",
    bookkeeping=r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Q_\w+"
    r"|Finished|Recipient\w+|ExternalReference|Location\w+|DistributionChannel|UserLanguage",
    void={"Status": ("survey preview", "survey test", "spam", "1", "2", "8")},
    reshape=_without_more_headers,
)
