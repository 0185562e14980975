"""Prodigy, by the output of `prodigy db-out`. Its choice interface lists the ticks in `accept`."""

from dataclasses import replace

from softlabel.data.tools import Export

CHOICE = Export(
    "Prodigy",
    signs=("_task_hash", "answer", "accept"),
    item=("_task_hash",),
    annotator=("_annotator_id", "_session_id"),
    answers="accept",
    bookkeeping=r"_\w+|(options|config|spans|tokens)(\..+)?|answer|accept|priority|(meta\.)?score",
    last_counts=True,
    void={"answer": ("ignore", "reject")},
)
BINARY = replace(CHOICE, signs=CHOICE.signs[:2], answers="answer", void={"answer": ("ignore",)})
