"""Google Forms, by the header of a form's sheet of responses: the time, then the questions."""

from softlabel.data.tools import Export

_TIME = (
    "Timestamp|Zeitstempel|Horodateur|Marca temporal|Informazioni cronologiche|Tijdstempel"
    "|Carimbo de data/hora|Sygnatura czasowa|Zaman damgas.|Отметка времени"
    "|タイムスタンプ|타임스탬프|时间戳记|時間戳記"
)
RESPONSES = Export(
    "Google Forms",
    signs=(_TIME, r"(?s).+(\?.*| \[.+\])"),
    is_survey=True,
    bookkeeping=rf"{_TIME}|Email Address|Username|(Total )?Score|.+ \[(Score|Feedback)\]",
)
