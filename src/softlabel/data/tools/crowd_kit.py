"""crowd-kit, by the frame that its classification aggregators take."""

from softlabel.data.tools import Export

VOTES = Export("crowd-kit", ("task", "worker", "label"), ("task",), ("worker",), answers="label")
