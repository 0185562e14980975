"""The same votes read back the same in every shape, format and dialect."""

import csv
import gzip
import io
import json
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy import io as matlab
from scipy import sparse

from softlabel.data import DataOptions, read
from softlabel.data.reading.whole import read_inputs, read_with

LABEL_POOLS = (
    ["cat", "dog", "None", "NA", "süß", "so, so", 'the "best"', "it's", "a;b"],
    ["-2", "-1", "0", "1", "2", "10"],
)
WORDS = ["good", "bad", "très", '12"', "a,b", "x;y", "it's", "fine", "=1+1", "line\nbreak"]


class Votes:
    """Random items, each with a number, a category, a date, a text and its votes."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        pool = LABEL_POOLS[seed % 2]
        self.labels = rng.choice(pool, rng.integers(2, 6), replace=False).tolist()
        self.ids = ["007", "7", "1_2", "12", "é", *(f"i{n}" for n in range(rng.integers(3, 20)))]
        self.votes = [rng.choice(self.labels, rng.integers(1, 7)).tolist() for _ in self.ids]
        self.votes[0] += self.labels
        self.inputs = [
            {
                "size": None if n == 2 else round(float(rng.normal(0, 2000)), 2),
                "colour": ["red", "grün"][n % 2],
                "seen": datetime(2024, 1, 20, 9, 30) + timedelta(days=int(rng.integers(400))),
                "body": " ".join([*rng.choice(WORDS, 4).tolist(), f"no. {n}"]),
            }
            for n in range(len(self.ids))
        ]

    def rows(self, shape):
        """Records in one shape, and the options that read them."""
        items = [
            ({"item": name} | inputs, votes)
            for name, inputs, votes in zip(self.ids, self.inputs, self.votes, strict=True)
        ]
        if shape == "long":
            rows = [
                item | {"who": f"r{n}", "vote": vote}
                for item, votes in items
                for n, vote in enumerate(votes)
            ]
            self.rng.shuffle(rows)
            return rows, {"vote": "vote", "annotator": "who"}
        if shape == "annotators":
            names = [f"r{n}" for n in range(max(map(len, self.votes)))]
            blank = dict.fromkeys(names)
            rows = [item | blank | dict(zip(names, votes, strict=False)) for item, votes in items]
            return rows, {"annotators": f"r0..{names[-1]}"}
        if shape in ("list", "mapping"):
            cell = list if shape == "list" else lambda votes: dict(Counter(votes))
            return [item | {"votes": cell(votes)} for item, votes in items], {"vote": "votes"}
        scale = {"shares": 1, "percentages": 100}.get(shape)
        rows = [
            item | {k: scale * v.count(k) / len(v) if scale else v.count(k) for k in self.labels}
            for item, v in items
        ]
        return rows, {"labels": self.labels}

    def check(self, data, *, has_counts=True):
        assert sorted(data.ids) == sorted(self.ids)
        assert sorted(data.labels) == sorted(self.labels)
        order = [self.ids.index(name) for name in data.ids]
        counts = np.array([[self.votes[n].count(label) for label in data.labels] for n in order])
        np.testing.assert_allclose(data.y, counts / counts.sum(axis=1, keepdims=True), atol=1e-12)
        if has_counts:
            np.testing.assert_array_equal(data.counts, counts)
        else:
            assert data.counts is None
        assert data.X.dtypes == [pl.Float64, pl.Categorical, pl.Datetime("us"), pl.String]
        assert data.X.to_dicts() == [self.inputs[n] for n in order]


def write_text(rows, path, rng):
    delimiter = str(rng.choice(list(",;\t|")))
    decimal = str(rng.choice([".", ","]))
    dates = str(rng.choice(["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%d %b %Y %I:%M %p"]))
    printer = [repr, json.dumps][rng.integers(2)]

    def cell(value):
        if isinstance(value, float):
            return f"{value:.15g}".replace(".", decimal) + "0" * (value % 1 != 0)
        if isinstance(value, datetime):
            return value.strftime(dates)
        return printer(value) if isinstance(value, list | dict) else value

    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=delimiter,
        lineterminator=str(rng.choice(["\n", "\r\n", "\r"])),
        quoting=csv.QUOTE_ALL,
    )
    if rng.random() < 0.5:
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n")
    padding = [""] * (len(rows[0]) - 1) * int(rng.integers(2))
    if rng.random() < 0.5:
        writer.writerows([["Tasting, round 2", *padding], padding])
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(map(cell, row.values()))
        if rng.random() < 0.1:
            writer.writerow(padding)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(gzip.compress(content) if rng.random() < 0.3 else content)


def write_workbook(rows, path, rng):
    top, left = rng.integers(3, size=2).tolist()
    options = {"default_date_format": "dd/mm/yy hh:mm", "strings_to_formulas": False}
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet("Read me").write(0, 0, "Exported on Monday")
        sheet = book.add_worksheet("Votes")
        sheet.write_row(top, left, list(rows[0]))
        for n, row in enumerate(rows, top + 1):
            cells = [json.dumps(v) if isinstance(v, list | dict) else v for v in row.values()]
            sheet.write_row(n, left, cells)


def write_json(rows, path, rng):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    document = [rows, {"version": 2, "items": rows}, columns][rng.integers(3)]
    path.write_text(json.dumps(document, default=str, indent=[None, 1][rng.integers(2)]))


def write_lines(rows, path, rng):
    path.write_text("\n".join(json.dumps(row, default=str) for row in rows))


def write_parquet(rows, path, rng):
    pd.DataFrame(rows).to_parquet(path)


WRITERS = {
    "csv": write_text,
    "xlsx": write_workbook,
    "json": write_json,
    "jsonl": write_lines,
    "parquet": write_parquet,
}
SHAPES = ("counts", "shares", "percentages", "long", "annotators", "list", "mapping")
CASES = [(form, seed) for form in (*WRITERS, "pandas") for seed in range(8 if form == "csv" else 2)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("form", "seed"), CASES)
def test_tables(tmp_path, shape, form, seed):
    votes = Votes(seed + 101 * SHAPES.index(shape))
    rows, options = votes.rows(shape)
    source = pd.DataFrame(rows) if form == "pandas" else tmp_path / f"votes.{form}"
    if form != "pandas":
        WRITERS[form](rows, source, votes.rng)
    data = read(source, id="item", **options)
    has_counts = shape not in ("shares", "percentages")
    votes.check(data, has_counts=has_counts)
    if seed == 0:
        remembered = DataOptions.from_dict(json.loads(json.dumps(data.options.to_dict())))
        votes.check(read_with(source, remembered, {"": data.labels[::-1]}), has_counts=has_counts)
        inputs = read_inputs(source, remembered)
        assert (inputs.ids, inputs.X.to_dicts()) == (data.ids, data.X.to_dicts())


@pytest.mark.parametrize("seed", range(5))
def test_inputs_in_a_second_file(tmp_path, seed):
    votes = Votes(seed)
    rows, _ = votes.rows("long")
    inputs = [{"item": name} | row for name, row in zip(votes.ids, votes.inputs, strict=True)]
    votes.rng.shuffle(inputs)
    write_text([{"item": r["item"], "vote": r["vote"]} for r in rows], tmp_path / "v", votes.rng)
    form = list(WRITERS)[seed]
    WRITERS[form](inputs, tmp_path / f"inputs.{form}", votes.rng)
    votes.check(read(tmp_path / "v", id="item", vote="vote", join=tmp_path / f"inputs.{form}"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["npz", "mat", "mat-sparse", "mat-transposed", "mat-7.3", "npy"])
def test_arrays(tmp_path, form, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9, 4)).astype([np.float64, np.float32][seed % 2])
    counts = rng.integers(1, 6, size=(9, 3))
    path, options = tmp_path / f"data.{form[:3]}", {}
    if form == "npz":
        np.savez(path, X=X, y=counts)
    elif form == "npy":
        np.save(path, np.hstack([X, counts]))
        options = {"labels": "5..7"}
    elif form == "mat-7.3":
        with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
            file["features"], file["labels"] = X.T, counts.T
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    else:
        features = sparse.csc_matrix(X.astype(float)) if form == "mat-sparse" else X
        labels = counts.T if form == "mat-transposed" else counts
        matlab.savemat(path, {"features": features, "labels": labels})
    data = read(path, **options)
    np.testing.assert_array_equal(data.counts, counts)
    for found in (data.X, read_inputs(path, data.options).X):
        assert sparse.issparse(found) == (form == "mat-sparse")
        np.testing.assert_array_equal(found.toarray() if sparse.issparse(found) else found, X)
        if form in ("npz", "mat", "mat-7.3"):
            assert found.dtype == X.dtype
