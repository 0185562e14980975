"""CrowdFlower and Appen, by the header of a job's full report: a row for each judgment."""

from softlabel.data.tools import Export

FULL_REPORT = Export(
    "CrowdFlower or Appen",
    signs=("_unit_id", "_worker_id"),
    item=("_unit_id",),
    annotator=("_worker_id",),
    bookkeeping=r"_\w+|.+_gold(_reason)?",
    annotation="_id",
    void={"_tainted": ("true",)},
)
