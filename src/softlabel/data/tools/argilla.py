"""Argilla, by argilla/records/_io/_generic.py in its SDK."""

from softlabel.data.tools import Export

_OWN = (
    r"_server_id|external_id|status|(inserted|updated)_at|.+[.-]suggestion([.-].+)?"
    r"|suggestions(\..+)?|responses(\..+)?|.+\.responses\.(users|status)"
)
FLAT = Export(
    "Argilla",
    signs=(r".+\.responses", r".+\.responses\.users"),
    annotator=(r"\1\.responses\.users",),
    answers=r"(.+)\.responses",
    bookkeeping=_OWN,
    void={r"\1\.responses\.status": ("draft", "discarded")},
)
NESTED = Export(
    "Argilla",
    signs=(r".+\.value", r".+\.user_id", r"(.+\.)?status"),
    annotator=(r"\1\.user_id",),
    answers=r"(?!suggestions\.|responses\.values\.)(.+)\.value",
    bookkeeping=rf"{_OWN}|.+\.(user_id|status)",
    void={r"\1\.status": ("draft", "discarded")},
)
FEEDBACK = Export(  # version 1, in which a response holds the answers to all questions
    "Argilla",
    signs=(r"responses\.values\..+\.value", r"responses\.user_id", r"responses\.status"),
    annotator=(r"\1\.user_id",),
    answers=r"(responses)\.values\..+\.value",
    bookkeeping=_OWN,
    void=NESTED.void,
)
