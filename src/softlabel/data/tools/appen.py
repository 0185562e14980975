"""CrowdFlower and Appen, by the headers of a job's full and aggregated reports."""

from softlabel.data.tools import Export

# A field that has the name of a question, or of one of the tool's own columns, becomes orig_NAME.
_OWN = r"_\w+|.+_gold(_reason)?|orig_.+|.+:(confidence|variance|stddev)"
FULL = Export(
    "CrowdFlower or Appen",
    signs=("_unit_id", "_worker_id"),
    item=("_unit_id",),
    annotator=("_worker_id",),
    answers_beside="_gold",
    bookkeeping=_OWN,
    annotation="_id",
    void={"_tainted": ("true",)},
)
AGGREGATED = Export(
    "CrowdFlower or Appen",
    signs=("_unit_id", ".+:confidence"),
    item=("_unit_id",),
    answers_beside=":confidence",
    bookkeeping=_OWN,
)
