"""Noticing language models among the annotators or the inputs, so as to propose --judges."""

import re

import polars as pl

from softlabel.data.dataset import Data
from softlabel.data.hints import flag
from softlabel.data.items import categories
from softlabel.io.notes import Note
from softlabel.io.spellings import as_text, label_key
from softlabel.io.table import listing

_MODELS = re.compile(
    r"(?i)(?<![a-z])(?:(?:chat)?gpt|llm|llama|gemini|mi[sx]tral|qwen|deepseek|grok|openai|anthropic"
    r"|command.?r|o\d.?(?:mini|pro|preview)|(?:claude|gemma|phi).?(?:\d|opus|sonnet|haiku)\w*)(?![a-z])"
)
_ALSO_PEOPLE = ("claude", "gemma")
_ROWS = 200


def proposed_judges(data: Data) -> Note | None:
    """A warning whose remedy names them, if some votes or inputs look like models' answers."""
    people = [] if data.votes is None else categories(data.votes["annotator"]).to_list()
    keys, inputs = set(map(label_key, data.labels)), data.X.head(_ROWS)
    columns = [
        cells.name
        for cells in inputs
        if _is_model(cells.name)
        and cells.name not in data.options.given_inputs
        and _holds(cells, keys)
    ]
    voters = list(filter(_is_model, people))
    voters += [name for name in people if voters and name.lower() in _ALSO_PEOPLE]
    if len(voters) == len(people):  # no people are left to hold them against
        voters = []
    if not (names := [*voters, *columns]):
        return None
    note = Note.warning(
        f"{listing(names)} may be language models, whose answers are read as "
        f"{'votes' if voters else 'inputs'}. Models share their mistakes. To hold them against the "
        f"people, add {flag('judges', *names)}"
    )
    note.remedy = {"judges": ",".join(names)}
    return note


def _is_model(name: str) -> bool:
    return _MODELS.search(name) is not None


def _holds(cells: pl.Series, keys: set[str]) -> bool:
    """Whether most cells are labels."""
    if cells.dtype.is_nested():
        return False
    are_labels = [label_key(text) in keys for text in as_text(cells).drop_nulls()]
    return 2 * sum(are_labels) > len(are_labels)
