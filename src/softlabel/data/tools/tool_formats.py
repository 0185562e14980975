"""The exports of annotation tools, as data: which column is what, and where that is stated.

Columns are given as regular expressions for whole names.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Export:
    r"""One layout that a tool writes.

    Attributes:
        tool: What notes call it.
        signs: Columns that must all be there.
        item: The item's id: the columns that match the first of these to match any.
        annotator: Who answered, likewise. `\1` stands for the question, as `answers` matched it.
        answers: The columns of votes. None where only their content tells them from the inputs.
        answers_are_annotators: Whether each of those is one annotator's, and not one question's.
        bookkeeping: Columns that are no inputs.
        annotation: A column under which an annotator may answer one item more than once.
        apart: A column whose values tell unrelated questions apart.
        file: What the file's name must be, where its columns say too little.
        void: For a column of statuses, those of an annotation that is no vote.
    """

    tool: str
    signs: tuple[str, ...]
    item: tuple[str, ...] = ()
    annotator: tuple[str, ...] = ()
    answers: str | None = None
    answers_are_annotators: bool = False
    bookkeeping: str = ""
    annotation: str = ""
    apart: str = ""
    file: str = ".*"
    void: dict[str, tuple[str, ...]] = field(default_factory=dict)


_PRODIGY = r"_\w+|(options|config|spans|tokens)(\..+)?|answer|accept|score|priority|meta\.score"
_ARGILLA = (
    r"_server_id|external_id|status|(inserted|updated)_at|.+[.-]suggestion([.-].+)?"
    r"|suggestions(\..+)?|responses(\..+)?|.+\.responses\.(users|status)"
)
_ARGILLA_VOID = ("draft", "discarded")

EXPORTS = (
    # labelstud.io/guide/task_format, as `label_studio.annotation_rows` lays it out.
    Export(
        "Label Studio",
        signs=("id", "completed_by", "annotation_id", "was_cancelled"),
        item=("id",),
        annotator=("completed_by",),
        bookkeeping="was_cancelled",
        annotation="annotation_id",
        void={"was_cancelled": ("true",)},
    ),
    # The converter in label-studio-sdk, for CSV, TSV and JSON-MIN.
    Export(
        "Label Studio",
        signs=("id", "annotator", "annotation_id"),
        item=("id",),
        annotator=("annotator",),
        bookkeeping="(created|updated)_at|lead_time|agreement|history",
        annotation="annotation_id",
    ),
    # The header of a batch's results on the requester site.
    Export(
        "Mechanical Turk",
        signs=("HITId", "WorkerId", r"Answer\..+"),
        item=("HITId",),
        annotator=("WorkerId",),
        answers=r"Answer\..+",
        bookkeeping=(
            r"HITTypeId|Title|Description|Keywords|Reward|Expiration|MaxAssignments|\w+Time"
            r"|\w+InSeconds|NumberOfSimilarHITs|Requester\w+|Assignment\w+|\w+ApprovalRate"
            r"|Approve|Reject"
        ),
        annotation="AssignmentId",
        void={"AssignmentStatus": ("rejected",)},
    ),
    # "Receiving responses" in Toloka/docs. The task's id is there only on request.
    Export(
        "Toloka",
        signs=("INPUT:.+", "OUTPUT:.+"),
        item=(r"\w+:task_id", "INPUT:.+"),
        annotator=(r"\w+:worker_id",),
        answers="OUTPUT:.+",
        bookkeeping="(GOLDEN|HINT|ASSIGNMENT|ACCEPT):.+",
        annotation="ASSIGNMENT:assignment_id",
        void={"ASSIGNMENT:status": ("rejected", "expired", "skipped", "active")},
    ),
    # The full report, which has a row for each judgment.
    Export(
        "CrowdFlower or Appen",
        signs=("_unit_id", "_worker_id"),
        item=("_unit_id",),
        annotator=("_worker_id",),
        bookkeeping=r"_\w+|.+_gold(_reason)?",
        annotation="_id",
        void={"_tainted": ("true",)},
    ),
    # `prodigy db-out`. The choice interface lists the chosen options in `accept`.
    Export(
        "Prodigy",
        signs=("_task_hash", "answer", "accept"),
        item=("_task_hash",),
        annotator=("_annotator_id", "_session_id"),
        answers="accept",
        bookkeeping=_PRODIGY,
        void={"answer": ("ignore", "reject")},
    ),
    Export(
        "Prodigy",
        signs=("_task_hash", "answer"),
        item=("_task_hash",),
        annotator=("_annotator_id", "_session_id"),
        answers="answer",
        bookkeeping=_PRODIGY,
        void={"answer": ("ignore",)},
    ),
    # argilla/records/_io/_generic.py: flat records, as on the Hugging Face Hub, and nested ones.
    Export(
        "Argilla",
        signs=(r".+\.responses", r".+\.responses\.users"),
        annotator=(r"\1\.responses\.users",),
        answers=r"(.+)\.responses",
        bookkeeping=_ARGILLA,
        void={r"\1\.responses\.status": _ARGILLA_VOID},
    ),
    Export(
        "Argilla",
        signs=(r".+\.value", r".+\.user_id", r"(.+\.)?status"),
        annotator=(r"\1\.user_id",),
        answers=r"(?!suggestions\.)(.+)\.value",
        bookkeeping=rf"{_ARGILLA}|.+\.(user_id|status)",
        void={r"\1\.status": _ARGILLA_VOID},
    ),
    # The export of classifications, with a column for each task from `reshaping`.
    Export(
        "Zooniverse",
        signs=("classification_id", "user_name", "subject_ids"),
        item=("subject_ids",),
        annotator=("user_name",),
        answers=r"annotations\..+",
        bookkeeping=(
            r"classification_id|user_\w+|workflow_\w+|created_at|gold_standard|expert"
            r"|metadata(\..+)?|subject_data"
        ),
        apart="workflow_id",
    ),
    # "Understanding Your Dataset" on qualtrics.com. Statuses are words or their codes.
    Export(
        "Qualtrics",
        signs=("ResponseId", r"StartDate|(\d+_)?Q\d.*"),
        annotator=("ResponseId",),
        answers=r"(\d+_)?Q\d.*",
        bookkeeping=(
            r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Finished"
            r"|Recipient\w+|ExternalReference|Location\w+|DistributionChannel|UserLanguage|Q_\w+"
        ),
        void={"Status": ("survey preview", "survey test", "spam", "1", "2", "8")},
    ),
    # The files of the 2023 and 2025 shared tasks, in Le-Wi-Di/le-wi-di.github.io.
    Export(
        "LeWiDi",
        signs=(r"annotations(\..+)?", r"soft_label(\..+)?"),
        annotator=("annotators",),
        answers=r"annotations(\..+)?",
        bookkeeping=(
            r"annotation task|number of annotat\w+|(hard|soft)_label(\..+)?|split|other_info(\..+)?"
        ),
    ),
    # answers.json in peerannot/peerannot, which maps each task to a mapping of worker to vote.
    Export(
        "peerannot",
        signs=("id", r"\d+"),
        answers=r"\d+",
        answers_are_annotators=True,
        file=r"answers.*\.json",
    ),
)
