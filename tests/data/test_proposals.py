"""A table without options gets the right command, or a choice that holds it, never a wrong one."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

from softlabel._text import quoted
from softlabel.data import read
from softlabel.data.guessing import proposal
from softlabel.errors import InputError

RNG = np.random.default_rng(0)
N = 30
MOODS = np.array(["glad", "sad", "calm"])
TEXT = np.array([f"this is sentence number {n}" for n in range(N)])
CODES = np.array([RNG.choice(3, 3, p=shares) for shares in RNG.dirichlet([0.5] * 3, N)])
COUNTS = np.array([RNG.multinomial(RNG.integers(3, 9), [0.5, 0.3, 0.2]) for _ in range(N)])
ITEM, VOTE = np.repeat(np.arange(N), 3), MOODS[CODES.ravel()]
BY = np.array([RNG.choice(9, 3, replace=False) for _ in range(N)])


def spread(pattern, matrix):
    return {pattern.format(n): column for n, column in enumerate(matrix.T)}


# Each table, with the options of its one proposal.
SETTLED = {
    "--id movieId --vote rating --annotator userId": {
        "userId": BY.ravel(),
        "movieId": ITEM,
        "rating": CODES.ravel(),
        "timestamp": np.arange(3 * N) // 2,
    },
    "--id utterance --vote mood --annotator worker --text utterance": {
        "conversation_id": ITEM // 2,
        "utterance": TEXT[ITEM],
        "worker": BY.ravel(),
        "worker_age": BY.ravel() + 20,
        "mood": VOTE,
    },
    "--id item --vote answer --annotator rater --ignore gold": {
        "item": ITEM,
        "rater": BY.ravel(),
        "answer": VOTE,
        "gold": MOODS[ITEM % 3],
    },
    "--id item --vote stars --annotator rater --abstain NA": {
        "item": ITEM,
        "rater": BY.ravel(),
        "stars": np.array(["1", "2", "NA"])[CODES.ravel()],
    },
    "--labels n0,n1,n2 --ignore class,count": {
        "count": COUNTS.sum(axis=1),
        **spread("n{}", COUNTS),
        "class": COUNTS.argmax(axis=1),
    },
    "--vote labels": {
        "caption_id": np.arange(N) // 3,
        "text": TEXT,
        "labels": MOODS[CODES].tolist(),
    },
    "--annotators label_0,label_1,label_2 --ignore rater_0,rater_1,rater_2": {
        **spread("rater_{}", BY),
        **spread("label_{}", CODES),
    },
    "--vote marks.label": {
        "marks": [str([{"worker": n, "label": int(v)} for n, v in enumerate(r)]) for r in CODES]
    },
    "--vote rating": {
        "product_id": np.arange(N) // 5,
        "user_id": BY[:, 0],
        "text": TEXT,
        "rating": CODES[:, 0],
    },
}
# Each table, with the options that its list of readings must have.
UNSETTLED = {
    "--id batch_id,item_id --vote label --annotator worker": {
        "batch_id": ITEM // 10,
        "item_id": ITEM % 10,
        "worker": BY.ravel() + 9 * (ITEM // 10) * (ITEM % 2),
        "label": VOTE,
    },
    "--vote label": {**spread("part{}", RNG.dirichlet([1] * 3, N)), "label": MOODS[CODES[:, 0]]},
    "--labels label_0,label_1,label_2": spread("label_{}", COUNTS),
    "--id doc_id,topic --vote label --annotator worker": {
        "topic": ITEM % 3,
        "doc_id": ITEM // 2,
        "worker": BY.ravel(),
        "label": VOTE,
    },
    "--annotators label_rude,label_spam,label_joke": dict(
        zip(["label_rude", "label_spam", "label_joke"], MOODS[CODES].T, strict=True)
    ),
    "--annotators answer_0,answer_1,answer_2 --allow survey": {
        "rater": np.arange(N),
        **spread("answer_{}", MOODS[CODES]),
    },
    "--labels votes": {"votes": COUNTS.tolist()},
    "--id a --vote c --annotator b": {"a": ITEM, "b": BY.ravel(), "c": CODES.ravel()},
}


def message_for(source, **options):
    with pytest.raises(InputError) as error:
        read(source, **options)
    return str(error.value)


@pytest.mark.parametrize("options", SETTLED)
def test_what_the_table_shows_is_proposed(options):
    message = message_for(pl.DataFrame(SETTLED[options]))
    assert message.endswith(f'Try: softlabel inspect "the frame" {options}')


@pytest.mark.parametrize("options", UNSETTLED)
def test_what_it_leaves_open_is_listed_with_what_it_gives(options):
    message = message_for(pl.DataFrame(UNSETTLED[options]))
    assert "Try:" not in message
    assert re.search(rf'"the frame" {options}\n +{N} items with', message), message


def test_a_reading_that_draws_a_warning_is_not_proposed():
    message = message_for(
        pl.DataFrame({"item": ITEM, "worker": np.arange(3 * N) % 2, "label": VOTE})
    )
    assert "Try:" not in message
    assert "votes again" in message


def test_a_large_table_is_read_whole_before_a_command_is_proposed(monkeypatch):
    monkeypatch.setattr(proposal, "_MOST_CELLS", 0)
    rows = np.arange(6000)
    frame = pl.DataFrame({"item": rows // 3, "worker": rows % 3, "label": MOODS[rows // 2 % 3]})
    assert "gives 2,000 items with 6,000 votes" in message_for(frame)
    assert "Try:" not in message_for(frame.sort("worker"))


def test_given_options_are_kept(tmp_path):
    path = tmp_path / "my votes.csv"
    pl.DataFrame({"key": ITEM, "split": ITEM % 2, "label": VOTE}).write_csv(path)
    command = message_for(path, id="key", where="split!=1").rpartition("Try: ")[2]
    assert command == f'softlabel inspect "{path}" --id key --vote label --where "split!=1"'


def test_a_first_row_of_words_can_be_data(tmp_path):
    frame = pl.DataFrame({"a": TEXT[ITEM], "b": [f"w{by}" for by in BY.ravel()], "c": VOTE})
    frame.write_csv(tmp_path / "votes.tsv", include_header=False, separator="\t")
    assert "--no-header --id 1 --vote 3" in message_for(tmp_path / "votes.tsv")


@pytest.mark.parametrize(
    "word", ["a,b", "it's", "C:\\my data\\v.csv", "50% (top)", "*.csv", "x!=1"]
)
def test_hints_use_no_quotes_that_cmd_lacks(word):
    assert quoted(word) in (word, f'"{word}"')
    assert shlex.split(quoted(word)) == [word]


def test_hints_never_let_a_shell_run_a_name():
    assert quoted("$(ls) `ls`") == "'$(ls) `ls`'"
