"""What a column's name and content say of its job in a file of votes."""

import re
from collections.abc import Sequence

import polars as pl

from softlabel.io.spellings import as_text

_MOST_LABELS = 200
_SAMPLE_ROWS = 5000
_ENOUGH_ROWS = 20
GLANCE_ROWS = 2000
REMARKS = "(comment|reason|explanation|rationale|justification|note)s?"  # on a vote
MODEL_WORDS = "pred(icted|ictions?)?|model|guess|llm|gpt|judge|classifier|prev(ious)?|last"
_MODELS = re.compile(
    r"(?i)(?<![a-z])(?:(?:chat)?gpt|llm|llama|gemini|mi[sx]tral|qwen|deepseek|grok|openai|anthropic"
    r"|command.?r|o\d.?(?:mini|pro|preview)|(?:claude|gemma|phi).?(?:\d|opus|sonnet|haiku)\w*)(?![a-z])"
)
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uid|uuid|guid|hash|isbn\d*))$|[a-z]I[dD]$|[A-Z]Id$|(?i:^id[\W_])"
)
_VOTER_NAME = re.compile(
    r"(?i)annotator|worker|(?<![a-z])rater|judge(?!ment)|(?<![a-z])coder|reviewer|labell?er"
)
_KEY_NAME = re.compile(
    r"(?i)^(?:index|idx|key|row|item|task|no\.?|nr\.?|#|unnamed: ?\d+|__index_level_\d+__)$"
)
_LOCATION = r"(?i)^(?:https?|s3|gs|file)://\S+$|^\S+\.(?:png|jpe?g|gif|webp|tiff?|wav|mp[34]|flac)$"
_TIME = re.compile(r"^\d{1,4}([-/.])\w{1,3}\1\d{2,4}\b|^.{0,20}\d:\d\d(:\d\d|$)")
_ADDRESS = re.compile(r"^(https?:|/)|\.(jpe?g|png|wav|mp[34])$")
_SPLIT = re.compile(
    r"(?i)(train(ing)?|dev(el(opment)?)?|val(id(ation)?)?|(public|private)?.?test(ing)?|eval|(hold|held).?out)[\W_]?\d?"
)
_MEASURED = re.compile(r"-?\d*\.\d\d+")
_OF_ANSWERS = {"confidence", "conf", "agreement", "disagreement", "tally"}
_FILLERS = {
    "label", "labels", "vote", "votes", "answer", "annotation", "annotator", "annotators", "rater",
    "human", "crowd", "mean", "avg", "old", "score", "level", "rate", "is", "of", "the",
}  # fmt: skip


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def has_word(name: str, words: str) -> bool:
    """Whether one of a name's words, such as those of `workerID_2`, matches a pattern."""
    return any(re.fullmatch(words, part) for part in words_of(name))


def is_model_name(name: str) -> bool:
    return _MODELS.search(name) is not None


def family_of(name: str) -> str:
    """The name without its numbers and last letter: one for `rater_A`, `rater_B` and `rater_3`."""
    return re.sub(r"\d+|(?<=[\W_])[A-Za-z]$", "#", name)


def are_two_sides(one: str, other: str) -> bool:
    """Whether names differ only as `reply_a` and `reply_b`, or `left` and `right`, do."""
    first, second = (re.sub("(?i)left|right|first|second", "#", family_of(n)) for n in (one, other))
    return first == second or {one.lower(), other.lower()} == {"a", "b"}


def has_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def has_voter_name(name: str) -> bool:
    return _VOTER_NAME.search(name) is not None


def is_vote_name(name: str) -> bool:
    words = r"(vote|label|rating|answer|response|choice|judge?ment|annotation|grade|verdict)s?"
    words += "|class|target|sentiment|multilabel"
    return has_word(name, words) and not is_about_the_work(name)


def is_expert_name(name: str) -> bool:
    """A right answer, or one that was worked out from the votes."""
    return has_word(
        name, "gold(en)?|(ground)?truth|gt|true|correct|expert|majority|consensus|adjudicated"
    )


def is_about_the_work(name: str) -> bool:
    """When, how fast or how surely a vote was cast."""
    times = "time(stamp)?|date|duration|seconds?|secs?|ms|rt|elapsed|created|updated|started|at"
    is_remark = name.lower() in ("comments", "note", "notes", "feedback")
    return is_remark or has_word(name, f"{times}|confidence|trust|status|cancell?ed")


def voter_rank(name: str) -> int:
    """2 for a name that says who voted, 1 for one that may, and 0 for any other."""
    key = r"[\W_]*(ids?|name|no|num|number|email)?"
    for rank, words in (
        (2, "annotator|worker|rater|judge|coder|labell?er|turker|voter|tagger|by"),
        (1, "reader|reviewer|participant|user|respondent|listener|observer|expert|contributor|who"),
    ):
        if re.fullmatch(rf"(?i)(.*[\W_])?({words}){key}", name):
            return rank
    return 0


def is_respondent_name(name: str) -> bool:
    """A name for the person who filled in a form."""
    people = r"(respondent|response|participant|subject|subj|prolific|person)[\W_]*(p?id|no|number)"
    return voter_rank(name) > 0 or re.fullmatch(rf"(?i){people}|subject|pid", name) is not None


def asks_of_respondent(title: str) -> bool:
    """Whether a survey's question is one on who answers it."""
    words = "age|gender|sex|education|degree|nationality|native|occupation|ethnicity|income"
    return len(title.split()) <= 10 and has_word(title, f"{words}|consent|participate")


def is_item_name(name: str) -> bool:
    things = (
        "item|task|case|question|image|img|file(name)?|doc(ument)?|text|sentence|tweet|clip|url"
        "|object|example|sample|instance|stimulus|unit"
    )
    return has_id_name(name) or (len(name.split()) <= 3 and has_word(name, things))


def is_times(cells: pl.Series) -> bool:
    first = [str(cell) for cell in cells.drop_nulls().head(5).to_list()]
    return bool(first) and all(map(_TIME.search, first))


def is_sentences(cells: pl.Series) -> bool:
    """Whether cells have several words each, and too many different values for categories."""
    first = cells.drop_nulls().head(20).to_list() if cells.dtype == pl.String else ()
    if not any(len(cell.split()) > 1 and cell[0] != "[" for cell in first):
        return False
    if cells.n_unique() <= 10:
        return False
    return int(cells.str.count_matches(r"\S+").sum()) >= 4 * cells.count()


def looks_like_id(cells: pl.Series, *, is_alone: bool = False) -> bool:
    """Whether an untyped column, with one cell an item, names items and does not describe them."""
    is_named = has_id_name(cells.name) or _KEY_NAME.search(cells.name) is not None
    if cells.dtype.is_nested() or (not is_named and cells.count() < _ENOUGH_ROWS):
        return False
    cells = cells.drop_nulls() if cells.has_nulls() else cells
    if is_named:
        is_content = cells.name.lower() in ("item", "task") and (
            len(cells) < _ENOUGH_ROWS or as_text(cells).str.contains(r"^\D*$|\s").any()
        )
        return not is_content and cells.n_unique() >= 0.9 * len(cells)
    start = [str(cell).removesuffix(".0") for cell in cells.head(_ENOUGH_ROWS)]
    if start[0] in ("0", "1") and start == [str(int(start[0]) + n) for n in range(_ENOUGH_ROWS)]:
        return not is_alone and cells.n_unique() == len(cells)
    if cells.dtype != pl.String or re.fullmatch(r"\W?[\d.,eE+ -]+\W?", start[0]):
        return False
    sample = cells.head(GLANCE_ROWS)
    distinct = sample.n_unique() / len(sample)
    if sample.str.contains(_LOCATION).sum() >= 0.9 * len(sample):
        return distinct > 0.5
    is_code = sample.str.contains(r"^[!-~]+$") & ~sample.str.contains(
        r"^(?:\W?[\d.,:/+-]+(?:[eE][+-]?\d+|[\pL%]{0,3})|\d{4}-\d\d-\d\dT.*|\d+-\pL{3}-\d+|\[.*)$"
    )
    return distinct >= 0.95 and is_code.sum() >= 0.9 * len(sample)


def names_splits(cells: pl.Series) -> bool:
    """Whether a column says which items are for training, and which for testing."""
    if cells.name.lower() in ("fold", "kfold", "cv_fold") and not cells.dtype.is_nested():
        return bool(as_text(cells.head(_SAMPLE_ROWS)).str.contains(r"^\d\d?$").all())
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum) or not _SPLIT.match(str(cells[0])):
        return False
    values = as_text(cells).unique().drop_nulls().head(_MOST_LABELS)
    # A lone "train" may be a way to travel, and "dev" and "test" may be servers or teams.
    is_named = has_word(cells.name, "split|(data|sub)?set|part(ition)?|phase|usage|fold")
    is_plain = len(values) > 1 and values.str.contains("(?i)^train").any()
    return (is_named or is_plain) and all(map(_SPLIT.fullmatch, values))


def may_be_answers(cells: pl.Series) -> bool:
    """Whether a column draws on few values, as answers to a closed question do."""
    sample = as_text(cells.head(_SAMPLE_ROWS))
    distinct = sample.unique().drop_nulls().head(_MOST_LABELS + 1).to_list()
    if not 0 < len(distinct) <= min(_MOST_LABELS, max(10, sample.count() // 2)):
        return False
    if all(map(_TIME.search, distinct)) or all(map(_ADDRESS.search, distinct)):
        return False
    return len(distinct) <= 10 or not (
        any(map(_MEASURED.fullmatch, distinct)) or is_sentences(sample)
    )


def varies_within(frame: pl.DataFrame, keys: Sequence[str], name: str) -> bool:
    """Whether a column differs between rows that have the same keys."""
    rows = pl.DataFrame([as_text(frame[column]) for column in (*keys, name)]).drop_nulls()
    return rows.n_unique() > rows.drop(name).n_unique()


def named_for_answers(names: Sequence[str], vote: str | None) -> list[str]:
    """The columns with a name such as `confidence` or `mood_agreement`, which says nothing more."""
    allowed = _OF_ANSWERS | _FILLERS | set(words_of(vote or ""))
    words = {name: set(words_of(name)) for name in names}
    return [name for name, own in words.items() if own & _OF_ANSWERS and own <= allowed]
