"""A command replaces its own earlier output, and no other file unless it is told to."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

DATA = "votes.csv --id item --annotator who --vote vote"
QUICK = "--method sa-bfgs --no-tune"
TABLES = (".csv", ".tsv", ".csv.gz", ".parquet", ".json", ".jsonl")
REPORTS = (".md", ".txt", ".csv", ".json", ".tex", ".html")
COMMANDS = {
    f"fit {DATA} {QUICK} -o": (".slm",),
    "export m.slm -o": (".onnx",),
    "predict m.slm new.csv --coverage 0.9 --max-error 0.4 -o": TABLES,
    f"consensus {DATA} --method majority -o": (".csv",),
    "review votes.csv --id item --vote vote --ignore who,x -o": (".csv", ".json"),
    f"annotators {DATA} --ignore x -o": (".csv", ".parquet"),
    "evaluate m.slm new.csv --report": REPORTS,
    "explain m.slm --report": REPORTS,
    f"inspect {DATA} --report": REPORTS[:-1],
    f"compare {DATA} --methods prior --repeats 2 --jobs 1 --no-cache --report": REPORTS[:-1],
}


@pytest.fixture
def model(softlabel):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=80), 3)
    votes = pl.DataFrame({"item": np.arange(240) // 3, "who": list("abc") * 80, "x": x})
    votes = votes.with_columns(vote=np.where(x + rng.normal(size=240) > 0, "cat", "dog"))
    votes[:150].write_csv("votes.csv")
    votes[150:].write_csv("new.csv")
    softlabel(f"fit {DATA} {QUICK} -o m.slm")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
@pytest.mark.slow
def test_only_an_earlier_output_is_replaced(softlabel, model, command):
    for suffix in COMMANDS[command]:
        path = Path(f"out{suffix}")
        path.write_text(mine := "# Evaluation on Monday\nid,label\n1,cat\n")
        assert "--overwrite" in softlabel(f"{command} {path}", status=2).err
        assert path.read_text() == mine
        softlabel(f"{command} {path} --overwrite")
        softlabel(f"{command} {path}")


def test_another_kind_of_output_and_a_persons_additions_are_kept(softlabel, model):
    softlabel("predict m.slm new.csv -o p.csv")
    softlabel(f"fit {DATA} {QUICK} -o p.csv", status=2)
    softlabel(f"review {DATA} -o p.csv", status=2)
    softlabel(f"consensus {DATA} -o m.slm", status=2)
    predicted = pl.read_csv("p.csv")
    for own in (predicted.with_columns(checked=pl.lit("yes")), predicted["id", "label"]):
        own.write_csv("p.csv")
        softlabel("predict m.slm new.csv -o p.csv", status=2)
