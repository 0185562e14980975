"""LeWiDi, by the files of its 2023 and 2025 shared tasks in Le-Wi-Di/le-wi-di.github.io."""

from softlabel.data.tools import Export

TASK = Export(
    "LeWiDi",
    signs=(r"annotations(\..+)?", r"soft_label(\..+)?"),
    annotator=("annotators",),
    answers=r"annotations(\..+)?",
    mapping="annotations",
    bookkeeping=r"annotation task|number of annotat\w+|split|((hard|soft)_label|other_info)(\..+)?",
)
