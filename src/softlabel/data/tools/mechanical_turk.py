"""Mechanical Turk, by the header of a batch's results on the requester site."""

from dataclasses import replace

from softlabel.data.options import DataOptions
from softlabel.data.tools import Export
from softlabel.io.json_files import spread_records
from softlabel.io.spellings import as_text
from softlabel.io.table import Table

_FORM = "Answer.taskAnswers"


def _form_columns(table: Table, options: DataOptions) -> Table:
    """Crowd forms put every answer in one record, in a list of its own."""
    if _FORM not in table:
        return table
    record = as_text(table.frame[_FORM]).str.replace(r"(?s)^\[\s*(\{.*\})\s*\]$", "${1}")
    frame = table.frame.with_columns(record.replace("[]", None))
    return spread_records(replace(table, frame=frame), [_FORM], options.vote_columns)


BATCH = Export(
    "Mechanical Turk",
    signs=("HITId", "WorkerId", r"Answer\..+"),
    item=("HITId",),
    annotator=("WorkerId",),
    answers=r"Answer\..+",
    bookkeeping=r"HITTypeId|Title|Description|Keywords|Reward|Expiration|MaxAssignments|\w+Time"
    r"|\w+InSeconds|NumberOfSimilarHITs|Requester\w+|Assignment\w+|\w+ApprovalRate|Approve|Reject",
    annotation="AssignmentId",
    void={"AssignmentStatus": ("rejected",)},
    reshape=_form_columns,
)
