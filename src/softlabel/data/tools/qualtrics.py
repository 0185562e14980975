"""Qualtrics, by "Understanding Your Dataset" on qualtrics.com, and qualtRics' sample exports."""

from dataclasses import replace

import numpy as np

from softlabel.data.options import DataOptions
from softlabel.data.tools import Export
from softlabel.errors import InputError
from softlabel.io.table import Table, unique_names


def _with_one_header(table: Table, options: DataOptions) -> Table:
    """Each question's words are under its name, and in CSV its import id is under those."""
    if "V1" in table and table.frame["V1"][0] == "ResponseID":  # the legacy export
        first = table.frame.row(0, named=True)
        names = [str(first[n]) if n[0] == "V" and n[1:].isdigit() else n for n in table.columns]
        frame = table.frame.clone()
        frame.columns = unique_names(names, table.notes)
        table = replace(table, frame=frame)
    if (key := table.lookup("ResponseId")) is None:
        return table
    # The second header is in the user's language, but every response's id starts alike.
    top = [str(cell) for cell in table.frame[key].head(3)]
    n_rows = max((n for n, cell in enumerate(top[:2], 1) if "ImportId" in cell), default=0)
    if not n_rows and not top[0].startswith("R_"):
        n_rows = int(top[0].lower() == "response id" or top[-1].startswith("R_"))
    if not n_rows:
        return table
    if n_rows == table.frame.height:
        raise InputError(f"{table.name} holds no responses. Export it again when it has some.")
    table.note_once("Skipped the rows under the header that describe the questions.")
    words, ids = table.frame.row(0), table.frame.row(n_rows - 1)
    own = {*table.matching(RESPONSES.bookkeeping), key}
    questions = {
        name: name if "ImportId" in str(text) else str(text or name)
        for name, text, code in zip(table.columns, words, ids, strict=True)
        # Embedded data, which may describe the item, has just its name in both rows.
        if name not in own
        and ("QID" in str(code) if "ImportId" in top[n_rows - 1] else text != name)
    }
    return replace(table, questions=questions).take(np.arange(n_rows, table.frame.height))


RESPONSES = Export(
    "Qualtrics",
    signs=("ResponseId", r"StartDate|(\d+_)?Q\d.*"),
    annotator=("ResponseId",),
    answers=r"(\d+_)?Q\d.*",
    is_survey=True,
    bookkeeping=r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Q_\w+"
    r"|Finished|Recipient\w+|External(Data)?Reference|Location\w+|DistributionChannel|UserLanguage"
    r"|ResponseSet|EmailAddress|SC\d+|(.+_)?DO([_-].*)?|.+_((First|Last) Click|Page Submit)"
    r"|.+_Click Count",
    # The codes are sums of 1 for a preview, 2 for a test, 8 for spam, and of where it came from.
    void={"Status": (".*(preview|test|spam).*", *(str(n) for n in range(64) if n & 11))},
    unfinished={"Finished": "false|0"},
    reshape=_with_one_header,
)
