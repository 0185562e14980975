"""SurveyMonkey, by the header of an export of all responses. `io.grid` joins its two rows."""

from softlabel.data.tools import Export

RESPONSES = Export(
    "SurveyMonkey",
    signs=("Respondent_?ID", "Collector_?ID"),
    annotator=("Respondent_?ID",),
    is_survey=True,
    bookkeeping=r"Collector_?ID|(Start|End)_?Date|date_\w+|(IP|Email)_?Address|(First|Last)_?Name"
    r"|Custom_?(Data)?_?\d*",
)
