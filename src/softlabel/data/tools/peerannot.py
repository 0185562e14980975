"""peerannot, by answers.json in peerannot/peerannot: for each task, each worker's vote."""

from softlabel.data.tools import Export

ANSWERS = Export(
    "peerannot",
    ("id", r"\d+"),
    answers=r"\d+",
    answers_are_annotators=True,
    file="answers.*json",
)
