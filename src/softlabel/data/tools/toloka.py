"""Toloka, by "Receiving responses" in Toloka/docs. The task's id is there only on request."""

from softlabel.data.tools import Export

POOL = Export(
    "Toloka",
    signs=("INPUT:.+", "OUTPUT:.+"),
    item=(r"\w+:task_id", "INPUT:.+"),
    annotator=(r"\w+:worker_id",),
    answers="OUTPUT:.+",
    bookkeeping="(GOLDEN|HINT|ASSIGNMENT|ACCEPT):.+",
    annotation="ASSIGNMENT:assignment_id",
    void={"ASSIGNMENT:status": ("rejected", "expired", "skipped", "active")},
)
