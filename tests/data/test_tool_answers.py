"""What is a vote in the tools' exports, and what must not become an input."""

import json

import numpy as np
import polars as pl
import pytest

from softlabel.data import read
from softlabel.errors import InputError

RNG = np.random.default_rng(0)
N = 24
TEXT = [f"this is sentence number {n}" for n in range(N)]
VOTES = RNG.choice(["civil", "rude"], (N, 3))
RUDE = (VOTES == "rude").sum(axis=1)


def save(path, records):
    is_lines = path.suffix != ".json"
    path.write_text("\n".join(map(json.dumps, records)) if is_lines else json.dumps(records))
    return path


def noes_and_yeses(data):
    return {label: own.counts.sum(axis=0).tolist() for label, own in data.items()}


def task(number, *values, **more):
    results = [[{"from_name": "q", "value": value} | more] if value else [] for value in values]
    annotations = [
        {"id": 10 * number + by, "completed_by": by, "was_cancelled": value is None, "result": own}
        for by, (value, own) in enumerate(zip(values, results, strict=True))
    ]
    return {"id": number, "data": {"text": TEXT[number]}, "annotations": annotations}


def test_only_finished_work_ticks_nothing(tmp_path):
    both = {"choices": ["a", "b"]}
    tasks = [task(0, both, None), task(1, both, {}), task(2), task(3, None)]
    data = read(save(tmp_path / "t.json", tasks), vote="q", multi_label=True)
    assert (data.ids, noes_and_yeses(data)) == (["0", "1"], {"a": [1, 2], "b": [1, 2]})


@pytest.mark.parametrize("options", [{"vote": "tags"}, {"labels": "Answer.a,Answer.b"}])
def test_rejected_work_is_no_vote_against(options):
    batch = {"HITId": 1, "WorkerId": list("pqr"), "Answer.tags": ["a|b", None, "a"]}
    batch |= {"Answer.a": ["x", None, "x"], "Answer.b": ["x", None, None]}
    batch["AssignmentStatus"] = ["Approved", "Approved", "Rejected"]
    data = read(pl.DataFrame(batch), multi_label=True, **options)
    assert list(noes_and_yeses(data).values()) == [[1, 1], [1, 1]]


@pytest.mark.parametrize("by", ["file", None])
def test_items_that_a_person_never_opened(tmp_path, by):
    for name, n_done in (("admin", 0), ("ann", N), ("bo", 12)):
        labels = [["a", "b"] if n < n_done and n != N - 1 else [] for n in range(N)]
        save(tmp_path / f"{name}.jsonl", [{"id": n, "label": v} for n, v in enumerate(labels)])
    data = read(tmp_path / "*.jsonl", id="id", vote="label", annotator=by, multi_label=True)
    assert noes_and_yeses(data)["a"] == [1, N - 1 + 12]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["a#b", "b#a", "a", "b"], ["a", "b"]),
        (["C#", "C", "F#"], ["C", "C#", "F#"]),
        (["1,2", "1", "2,3", "3", "2"], ["1", "2", "3"]),
        (["1,5", "1", "2,5", "5"], ["1", "1.5", "2.5", "5"]),
        (["Soft, low,Fast", "Fast", "Soft, low"], ["Fast", "Soft, low"]),
        (["Soft, low, Fast", "Fast", "Soft, low"], ["Fast", "Soft, low"]),
        (["cat,dog", "cat, dog", "cat", "dog"], ["cat", "dog"]),
    ],
)
def test_ways_of_joining_ticks(cells, labels):
    assert read(pl.DataFrame({"v": cells}), vote="v").labels == labels


@pytest.mark.parametrize("option", ["labels", "vote"])
def test_vectors_of_ticks(option):
    frame = pl.DataFrame({"v": [[0, 0, 1], [1, 0, 1], [0, 0, 0], None]})
    data = read(frame, multi_label=True, **{option: "v"})
    assert noes_and_yeses(data) == {"0": [2, 1], "1": [3, 0], "2": [1, 2]}


@pytest.mark.parametrize(
    ("rows", "are_shares"),
    [
        ([[37, 30, 33], [39, 26, 33], [45, 35, 21]], True),
        ([[20, 40, 40], [60, 40, 0], [0, 0, 100]], True),
        ([[37, 30, 33], [41, 26, 33], [45, 35, 20]], False),
        ([[37, 30, 33], [39, 26, 30], [45, 35, 17]], False),
    ],
)
def test_whole_percentages_are_not_votes(rows, are_shares):
    data = read(pl.DataFrame(2 * rows, list("abc"), orient="row"), labels="a..c")
    assert (data.counts is None) == are_shares


COUNTS = {"rude": RUDE, "civil": 3 - RUDE}
LISTS = {"votes": VOTES.tolist()}
LEAKS = {
    "each annotator's vote": (COUNTS | {"ann": VOTES[:, 0], "bo": VOTES[:, 1], "cy": VOTES[:, 2]}),
    "the total": COUNTS | {"civil": np.arange(N), "n": np.arange(N) + RUDE},
    "a printed tally": LISTS | {"earlier": [f"[{n / 3:.2f} {1 - n / 3:.2f}]" for n in RUDE]},
    "a confidence": LISTS | {"votes:confidence": RNG.random(N)},
    "another question": LISTS | {"fluency": RNG.integers(1, 6, (N, 3)).tolist()},
    "the same people's": {f"{by}_{q}": VOTES[:, 0] for q in ("tone", "wit") for by in ("al", "bo")},
}


@pytest.mark.parametrize("name", LEAKS)
def test_nothing_from_the_answers_is_an_input(name):
    frame = pl.DataFrame({"text": TEXT, "size": RNG.random(N)} | LEAKS[name])
    shapes = {"vote": "votes", "labels": "rude,civil", "annotators": "al_tone,bo_tone"}
    options = {key: names for key, names in shapes.items() if names.split(",")[0] in frame}
    assert read(frame, **options).features == ["text", "size"]


def test_records_under_a_header_that_has_the_same_key(tmp_path):
    records = [
        {"text": text, "marks": {q: {"mean": RNG.random(), "each": v} for q in ("tone", "wit")}}
        for text, v in zip(TEXT, VOTES.tolist(), strict=True)
    ]
    for rows in (records, dict(enumerate(records))):
        header = {"about": [{"metric": "tone"}]} | ({"marks": [{}]} if rows is records else {})
        data = read(save(tmp_path / "d.json", header | {"rows": rows}), vote="marks.tone.each")
        assert (data.counts[:, 1].tolist(), data.features) == (RUDE.tolist(), ["text"])


def test_one_line_of_lists_is_one_record(tmp_path):
    path = save(tmp_path / "v.jsonl", [{"votes": ["a", "b", "a"], "by": ["p", "q", "r"]}])
    assert read(path, vote="votes").counts.tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([[{"rating": 1}], [{"rating": 4}]], ["1", "4"]),
        ([[{"taxonomy": [["A", "x"]]}], [{"taxonomy": [["A", "y"]]}]], ["A > x", "A > y"]),
        ([[{"selected": "left"}], [{"selected": "right"}]], ["left", "right"]),
        ([{"choices": ["a", "b"]}, {"choices": ["a", "c"]}], ["a", "b", "c"]),
    ],
)
def test_label_studio_json_min(tmp_path, values, labels):
    own = {"text": "so it goes", "ID": 77, "_data_q": "old", "id": 1}
    records = [own | {"q": v, "annotator": n, "annotation_id": n} for n, v in enumerate(values)]
    data = read(save(tmp_path / "min.json", records))
    assert (data.ids, data.labels, data.features) == (["1"], labels, ["text"])


def test_label_studio_pairs_and_parts(tmp_path):
    pair = task(0, {"selected": "left"}, {"selected": "right"})
    assert read(save(tmp_path / "t.json", [pair])).labels == ["left", "right"]
    parts = task(0, {"choices": ["a"]}, {"choices": ["b"]}, item_index=0)
    with pytest.raises(InputError, match="'q' are about regions or parts"):
        read(save(tmp_path / "t.json", [parts]))


def test_argilla_records(tmp_path):
    marks = [("p", "a", "submitted"), ("q", "b", "submitted"), ("r", "b", "discarded")]
    now = {"fields": {"text": "so it goes"}, "status": "completed"}
    now["responses"] = {"mood": [{"value": v, "user_id": by} for by, v, _ in marks[:2]]}
    now["suggestions"] = {"mood": {"value": "a", "score": 0.9}}
    old = [{"user_id": by, "values": {"mood": {"value": v}}, "status": s} for by, v, s in marks]
    old = {"fields": now["fields"], "responses": [*old, {"user_id": "s", "values": {}}]}
    for record in (now, old):
        data = read(save(tmp_path / "records.json", [record]), vote="mood")
        assert (data.counts.tolist(), data.features) == ([[1, 1]], ["fields.text"])


def test_sagemaker_manifests(tmp_path):
    def line(n, code, **details):
        details["human-annotated"] = "yes" if n else "no"
        return {"source": TEXT[n], "job": code, "job-metadata": details | {"confidence": n / 9}}

    lines = [line(n, n % 2, **{"class-name": "ab"[n % 2]}) for n in range(4)]
    data = read(save(tmp_path / "output.manifest", lines))
    assert (data.counts.sum(axis=0).tolist(), data.features) == ([1, 2], ["source"])
    maps = [{"0": "a"}, {"0": "a", "4": "b"}, {"4": "b"}, {}]
    lines = [line(n, [*map(int, own)], **{"class-map": own}) for n, own in enumerate(maps)]
    data = read(save(tmp_path / "output.manifest", lines), multi_label=True)
    assert (noes_and_yeses(data), data.features) == ({"a": [1, 1], "b": [0, 2]}, ["source"])


def test_appens_aggregated_report():
    report = {"_unit_id": range(N), "mood": VOTES[:, 0], "mood:confidence": RNG.random(N)}
    data = read(pl.DataFrame(report | {"orig_mood": VOTES[:, 1], "text": TEXT}))
    assert (data.labels, data.features) == (["civil", "rude"], ["text"])


@pytest.mark.parametrize(
    "labels",
    [
        ["1 = Dull", "2", "3", "4 = Vivid"],
        ["Worst (-1)", "0", "Best (1)"],
        ["-2 - no", "-1 - hardly", "1 - mostly", "2 - yes"],
        ["Strongly disagree", "2", "3", "Strongly agree"],
    ],
)
def test_a_scale_with_words_at_its_ends_keeps_its_order(labels):
    data = read(pl.DataFrame({"v": labels[::-1]}), vote="v")
    assert (data.labels, data.notes) == (labels, [])
    assert read(pl.DataFrame({"v": labels}), vote="v", ordered="5..-2").labels == labels[::-1]
