"""Each tool's export is read with no option but the question: its votes, and nothing else."""

import json

import pandas as pd
import pytest

from softlabel.data import read
from softlabel.data.reading.whole import read_inputs
from softlabel.errors import InputError
from softlabel.io.notes import warns

TEXT = {1: "the kettle works", 2: "the lid fell off"}
CAST = [(1, "p", "good"), (1, "q", "bad"), (2, "p", "bad"), (2, "q", "bad")]
# The last one is marked as each tool marks work that does not count.
ROWS = [(n, *vote, n < 4) for n, vote in enumerate([*CAST, (2, "r", "good")])]


def responses(item):
    return [(by, v, "submitted" if ok else "draft") for _, i, by, v, ok in ROWS if i == item]


def result(label, name="mood", **more):
    return {"from_name": name, "value": {"choices": [label], **more}}


def task(item):
    annotations = [
        {"id": n, "completed_by": {"email": by}, "was_cancelled": not ok, "result": [result(v)]}
        for n, i, by, v, ok in ROWS
        if i == item
    ]
    return {"id": item, "data": {"text": TEXT[item]}, "annotations": annotations, "project": 3}


EXPORTS = {
    "label studio.json": ([task(1), task(2)], "text"),
    "label studio.csv": (
        [
            {"annotation_id": n, "annotator": by, "id": i, "lead_time": i, "text": TEXT[i]}
            | {"mood": v if ok else None}
            for n, i, by, v, ok in ROWS
        ],
        "text",
    ),
    "turk.csv": (
        [
            {"HITId": i, "Reward": "$0.05", "CreationTime": i, "AssignmentId": n, "WorkerId": by}
            | {"AssignmentStatus": "Submitted" if ok else "Rejected", "Input.text": TEXT[i]}
            | {"Input.gold_label": "bad", "Answer.mood.label": v, "Answer.comment": None}
            for n, i, by, v, ok in ROWS
        ],
        "Input.text",
    ),
    "toloka.csv": (
        [
            {"INPUT:text": TEXT[i], "OUTPUT:mood": v, "GOLDEN:mood": "bad", "HINT:text": "look"}
            | {"ASSIGNMENT:task_id": i, "ASSIGNMENT:worker_id": by}
            | {"ASSIGNMENT:status": "APPROVED" if ok else "REJECTED"}
            for _, i, by, v, ok in ROWS
        ],
        "INPUT:text",
    ),
    "appen.csv": (
        [
            {"_unit_id": i, "_golden": False, "_id": n, "_tainted": not ok, "_worker_id": by}
            | {"mood": v, "mood_gold": "bad", "text": TEXT[i]}
            for n, i, by, v, ok in ROWS
        ],
        "text",
    ),
    "prodigy.jsonl": (
        [
            {"text": TEXT[i], "_task_hash": i, "options": [{"id": "good"}, {"id": "bad"}]}
            | {"accept": [v], "answer": "accept" if ok else "ignore", "_annotator_id": by}
            for _, i, by, v, ok in ROWS
        ],
        "text",
    ),
    "argilla.parquet": (
        [
            {"id": i, "status": "completed", "text": TEXT[i], "mood.suggestion": "bad"}
            | dict(
                zip(
                    ("mood.responses.users", "mood.responses", "mood.responses.status"),
                    map(list, zip(*responses(i), strict=True)),
                    strict=True,
                )
            )
            for i in TEXT
        ],
        "text",
    ),
    "argilla.jsonl": (
        [
            {"id": i, "text": TEXT[i], "mood-suggestion": "bad"}
            | {"mood": [{"user_id": by, "value": v, "status": s} for by, v, s in responses(i)]}
            for i in TEXT
        ],
        "text",
    ),
    "zooniverse.csv": (
        [
            {"classification_id": n, "user_name": by, "workflow_id": 7, "subject_ids": i}
            | {"annotations": json.dumps([{"task": "T0", "value": v}])}
            | {"subject_data": json.dumps({i: {"retired": None, "text": TEXT[i]}})}
            for n, (i, by, v) in enumerate([(1, "p", "bad"), *CAST])  # p looks at 1 again
        ],
        "subject_data.text",
    ),
}


def save(path, records):
    if path.suffix == ".json":
        path.write_text(json.dumps(records))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        getattr(pd.DataFrame(records), f"to_{path.suffix[1:]}")(path, index=False)
    return path


def cast(data):
    return sorted(data.votes.select("item", "annotator", "label").rows())


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_options(tmp_path, name):
    records, text = EXPORTS[name]
    data = read(path := save(tmp_path / name, records))
    assert cast(data) == [(str(item), by, label) for item, by, label in CAST]
    assert data.features == [text]
    assert not any(map(warns, data.notes))
    counted = [note for note in data.notes if note.startswith("Not counted as votes: 1 annotation")]
    assert len(counted) == (name != "label studio.csv")
    later = read_inputs(path, data.options)
    assert (later.ids, later.X[text].to_list()) == (["1", "2"], list(TEXT.values()))


def test_an_export_in_a_frame_is_recognised_too():
    assert cast(read(pd.DataFrame([task(1), task(2)]))) == [(str(i), by, v) for i, by, v in CAST]


def test_an_export_whose_header_was_put_in_lower_case():
    frame = pd.DataFrame(EXPORTS["turk.csv"][0]).rename(columns=str.lower)
    assert cast(read(frame)) == [(str(item), by, label) for item, by, label in CAST]


def test_a_file_that_only_looks_like_an_export_draws_a_warning():
    frame = pd.DataFrame(EXPORTS["label studio.csv"][0]).rename(columns={"id": "item_id"})
    notes = read(frame.assign(id=range(len(frame))), vote="mood").notes
    assert "add --id item_id" in next(filter(warns, notes))


def test_a_damaged_export_gets_a_message(tmp_path):
    damaged = task(1) | {"annotations": [{"result": ["good"]}]}
    with pytest.raises(InputError, match="export it again"):
        read(save(tmp_path / "tasks.json", [damaged]))


@pytest.mark.parametrize(
    ("name", "question"), [("argilla.jsonl", "mood.value"), ("turk.csv", "Answer.mood.label")]
)
def test_work_that_does_not_count_is_left_out_of_every_question(tmp_path, name, question):
    data = read(save(tmp_path / name, EXPORTS[name][0]), questions=question)
    assert data[question].counts.tolist() == [[1, 1], [2, 0]]


def test_other_answers_are_no_inputs(tmp_path):
    records = [row | {"Answer.sure": "yes"} for row in EXPORTS["turk.csv"][0]]
    records[0]["Answer.sure"] = records[1]["Answer.sure"] = "no"
    path = save(tmp_path / "turk.csv", records)
    with pytest.raises(InputError, match=r"(?s)not settle.*--vote Answer.mood.label.*Answer.sure"):
        read(path)
    assert read(path, vote="Answer.mood.label").features == ["Input.text"]


def test_the_radio_buttons_of_a_crowd_form(tmp_path):
    records = [
        {"HITId": i, "WorkerId": by, "AssignmentStatus": "Approved" if ok else "Rejected"}
        | {"Answer.taskAnswers": json.dumps([{"mood": {"bad": v == "bad", "good": v == "good"}}])}
        for _, i, by, v, ok in ROWS
    ]
    path = save(tmp_path / "turk.csv", records)
    assert cast(read(path, vote="Answer.taskAnswers.mood")) == [(str(i), *r) for i, *r in CAST]
    with pytest.raises(InputError, match=r"2 items with 4 votes.*\nTry: .* --labels .*mood.bad,"):
        read(path)


def test_a_column_that_lacks_the_tools_prefix_is_pointed_out(tmp_path):
    options = read(save(tmp_path / "turk.csv", EXPORTS["turk.csv"][0])).options
    with pytest.raises(InputError, match="If 'text' is that column, rename it"):
        read_inputs(pd.DataFrame({"text": ["new"]}), options)


def test_toloka_without_task_ids_gathers_by_the_inputs(tmp_path):
    records = pd.DataFrame(EXPORTS["toloka.csv"][0]).drop(columns="ASSIGNMENT:task_id")
    data = read(save(tmp_path / "toloka.csv", records))
    assert (data.ids, data.counts.tolist()) == (list(TEXT.values()), [[1, 1], [2, 0]])


def test_argilla_with_several_choices_in_a_response(tmp_path):
    marks = [("p", ["a", "b"], "submitted"), ("q", ["b"], "submitted"), ("r", ["c"], "discarded")]
    record = {"tags": [{"user_id": by, "value": v, "status": s} for by, v, s in marks]}
    data = read(save(tmp_path / "argilla.json", [record]))
    assert cast(data) == [("1", "p", "a"), ("1", "p", "b"), ("1", "q", "b")]


def test_zooniverse_keeps_tasks_and_workflows_apart(tmp_path):
    records = [
        {"classification_id": n, "user_name": n, "workflow_id": n // 2, "subject_ids": 9}
        | {"annotations": json.dumps([{"task": "T0", "value": n}, {"task": "T1", "value": "x"}])}
        for n in range(4)
    ]
    path = save(tmp_path / "zoo.csv", records)
    with pytest.raises(InputError, match="several tasks"):
        read(path, vote="annotations.value")
    with pytest.raises(InputError, match="--where workflow_id=0"):
        read(path, vote="annotations.T0")
    assert read(path, vote="annotations.T0", where="workflow_id=1").labels == ["2", "3"]


def test_qualtrics_previews_are_no_votes(tmp_path):
    (tmp_path / "q.csv").write_text(
        "Status,ResponseId,Q1,age\nResponse Type,Response ID,How was it?,Your age\n"
        '"{""ImportId"":""status""}","{""ImportId"":""_recordId""}",{},{}\n'
        "Survey Preview,R_0,odd,1\nIP Address,R_1,good,30\nIP Address,R_2,bad,40\n"
    )
    data = read(tmp_path / "q.csv")
    assert (data.labels, data.X.to_dicts()) == (["bad", "good"], [{"age": 30}, {"age": 40}])


@pytest.mark.parametrize("votes", ["3,-1", {"Ann1": "3", "Ann2": "-1"}])
def test_lewidi(tmp_path, votes):
    record = {"text": "so so", "annotators": "Ann1,Ann2", "annotations": votes, "split": "dev"}
    record |= {"soft_label": {"3": 0.5, "-1": 0.5}, "other_info": {"irony": "1,0"}}
    data = read(save(tmp_path / "task.json", {"7": record}))
    assert (cast(data), data.features) == ([("7", "Ann1", "3"), ("7", "Ann2", "-1")], ["text"])


def test_peerannot_where_everyone_answers_everything(tmp_path):
    answers = {str(item): {"0": item, "1": 1} for item in range(3)}
    data = read(save(tmp_path / "answers.json", answers))
    assert data.counts.tolist() == [[1, 1, 0], [0, 2, 0], [0, 1, 1]]


def test_label_studio_files_for_each_task_and_tasks_to_predict(tmp_path):
    for item in TEXT:
        save(tmp_path / f"{item}.json", task(item))
    data = read(tmp_path / "*.json")
    assert cast(data) == [(str(item), by, label) for item, by, label in CAST]
    new = save(tmp_path / "new.json", [{"data": {"text": "a"}}, {"data": {"text": "b"}}])
    assert read_inputs(new, data.options).X["text"].to_list() == ["a", "b"]


def test_label_studio_projects_that_number_tasks_differently(tmp_path):
    for project, order in enumerate([("x.jpg", "y.jpg"), ("y.jpg", "x.jpg")]):
        records = [
            {"annotation_id": n, "annotator": 1, "id": n, "label": image[0]}
            | {"image": f"/data/upload/{project}/0000000{project}-{image}"}
            for n, image in enumerate(order)
        ]
        save(tmp_path / f"rater{project}.csv", records)
    with pytest.raises(InputError, match=r"--id image.*--annotator file"):
        read(tmp_path / "*.csv")
    data = read(tmp_path / "*.csv", id="image", annotator="file")
    assert (data.ids, data.counts.tolist()) == (["x.jpg", "y.jpg"], [[2, 0], [0, 2]])
