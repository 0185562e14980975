import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softlabel as sl
from softlabel.model.views import Views
from softlabel.persist.model_file import read_model

PEOPLE = ["Annika", "Bojana", "Cyrille", "Dagmara", "Evgeny", "Fatoumata"]
TEAMS = dict(zip(PEOPLE, ["staff"] * 3 + ["public"] * 3, strict=True))
LONG = {"id": "item", "annotator": "who", "vote": "rude", "features": "x"}
FLAGS = "--id item --annotator who --vote rude --features x"
QUICK = "--method sa-bfgs --no-tune"


def crowd(n_items=150, seed=0):
    """The public finds more to be rude, and gives more stars."""
    rng = np.random.default_rng(seed)
    x, who = np.repeat(rng.normal(size=n_items), 6), np.tile(np.arange(6), n_items)
    score = 2 * x + np.where(who < 3, -1.5, 1.5)
    return pl.DataFrame({
        "item": [f"{seed}-{n}" for n in np.repeat(np.arange(n_items), 6)],
        "x": x,
        "who": np.array(PEOPLE)[who],
        "team": np.array([*TEAMS.values()])[who],
        "rude": np.where(rng.random(len(x)) < expit(score), "yes", "no"),
        "stars": np.digitize(score + rng.normal(size=len(x)), [-3, -1, 1, 3]) + 1,
    })  # fmt: skip


def wide(votes):
    return votes.pivot("who", index=["item", "x"], values="rude")


@pytest.fixture(scope="module")
def model():
    data = sl.read(crowd(), annotator_group="team", **LONG)
    return sl.train(data, "sa-bfgs", tune=False, per_annotator=True)


@pytest.fixture
def files(model, tmp_path):
    sl.save(model, tmp_path / "model.slm")
    crowd().write_csv(tmp_path / "votes.csv")
    crowd(100, seed=1).write_csv(tmp_path / "later.csv")


def test_a_person_gets_their_view_and_a_stranger_their_groups_or_everyones(model):
    rows = [{"x": 0.0}] * 5
    names, groups = ["Annika", "Evgeny", "new", "new", None], [None, None, "public", "other", None]
    yes = model.predict_proba(rows, annotators=names, annotator_groups=groups)[:, 1]
    assert yes[:3] == pytest.approx(expit([-1.5, 1.5, 1.5]), abs=0.08)
    assert yes[3:] == pytest.approx(model.predict_proba(rows)[3:, 1])
    assert model.predict(rows[:2], annotators=names[:2]).tolist() == ["no", "yes"]


def test_without_names_it_predicts_as_a_model_without_the_flag(model):
    plain, rows = sl.train(sl.read(crowd(), **LONG), "sa-bfgs", tune=False), crowd(5, seed=1)
    assert model.predict_proba(rows) == pytest.approx(plain.predict_proba(rows))
    with pytest.raises(sl.InputError, match="again with --per-annotator"):
        plain.predict_proba(rows, annotators=rows["who"])


@pytest.mark.parametrize("names", ["Annika", ["Annika"], {"a", "b"}, [["a"], ["b"]], 7])
def test_names_that_are_not_one_a_row_are_refused(model, names):
    with pytest.raises(sl.InputError, match="annotators="):
        model.predict_proba([{"x": 0.0}] * 2, annotators=names)


def test_numbers_name_the_same_people_as_their_text():
    votes = crowd(60).with_columns(who=pl.col("who").rank("dense"))
    model = sl.train(sl.read(votes, **LONG), "prior", per_annotator=True)
    found = [model.predict_proba(votes[:2], annotators=n) for n in (["1", "6"], np.array([1.0, 6]))]
    assert found[0] == pytest.approx(found[1])
    assert found[0][1, 1] > found[0][0, 1] + 0.2


def test_a_name_or_a_group_in_another_spelling_is_known_unless_spelling_matters(model):
    rows, names = [{"x": 0.0}] * 2, {"annotators": [" ANNIKA", "new"]}
    yes = model.predict_proba(rows, **names, annotator_groups=[None, "Public"])[:, 1]
    assert yes == pytest.approx(expit([-1.5, 1.5]), abs=0.08)
    assert Views(("7", "aB3x", "Bo")).unknown(["7.0", "07", "Ab3x", "bo"]) == {"07", "Ab3x"}
    assert Views(("bo", "BO")).unknown(["bo", "BO", "Bo"]) == {"Bo"}


def test_predict_finds_a_strangers_group_as_the_server_does_and_on_any_row(files, softlabel):
    Path("ask.csv").write_text("item,x,annotator,annotator_group\na,0,Zed,\nb,0,Zed,staff\n")
    command = "predict model.slm ask.csv --per-annotator"
    assert softlabel(command).frame()["yes"].to_list() == pytest.approx([0.18] * 2, abs=0.08)
    listed = softlabel(f"{command} --annotator-group zed=public").frame()
    assert listed["yes"].to_list() == pytest.approx([0.82] * 2, abs=0.08)
    assert "no column 'rater'" in softlabel(f"{command} --annotator rater", status=2).err


def test_a_model_that_is_too_sure_does_not_make_people_seem_to_differ():
    alike = crowd().with_columns(pl.col("who").shuffle(0))
    alike = alike.unique(["item", "who"], keep="first", maintain_order=True)
    model = sl.train(
        sl.read(alike, **LONG), "sa-bfgs", tune=False, target="consensus", per_annotator=True
    )
    rows = [{"x": 0.5}] * 6
    assert model.predict_proba(rows, annotators=PEOPLE) == pytest.approx(model.predict_proba(rows))


def test_a_scale_of_words_has_an_absolute_error():
    words = dict(enumerate(["awful", "bad", "fair", "good", "great"], 1))
    errors = []
    for names in ({n: n for n in words}, words):
        votes = crowd(40).with_columns(pl.col("stars").replace_strict(names))
        data = sl.read(votes, **LONG | {"vote": "stars", "ordered": [*names.values()]})
        model = sl.train(data, "prior", per_annotator=True)
        errors.append(sl.evaluate(model, data, per_annotator=True, allow_seen=True))
    assert errors[1]["absolute_error"] == pytest.approx(errors[0]["absolute_error"])


def test_the_command_the_server_and_python_agree(model, files, softlabel):
    from fastapi.testclient import TestClient

    from softlabel.serving import create_app

    asked = crowd(2, seed=1).drop("rude").with_columns(pl.col("who").replace("Evgeny", "Zed"))
    asked.write_csv("asked.csv")
    run = softlabel("predict model.slm asked.csv --per-annotator")
    table = run.frame()
    assert table.columns == ["id", "annotator", "label", "no", "yes"]
    assert table["id", "annotator"].rows() == asked["item", "who"].rows()
    assert "does not know 'Zed'" in run.err
    expected = model.predict_proba(asked, annotators=asked["who"], annotator_groups=asked["team"])
    assert table["yes"].to_numpy() == pytest.approx(expected[:, 1], abs=1e-4)
    for _ in range(2):  # it knows its own earlier output
        softlabel("predict model.slm asked.csv --per-annotator -o out.csv")

    rows = asked.rename({"who": "annotator"}).to_dicts()
    client = TestClient(create_app(read_model("model.slm"), per_annotator=True))
    answer = client.post("/predict", json={"rows": rows}).json()
    assert [one["probabilities"]["yes"] for one in answer["predictions"]] == pytest.approx(
        expected[:, 1]
    )
    assert "'Zed'" in answer["warnings"][0]
    assert client.post("/predict", json={"rows": []}).json() == {"predictions": []}
    for row in ({"x": 0}, {"x": 0, "annotator": ["Annika"]}):
        assert client.post("/predict", json={"rows": [row]}).status_code == 422
    plain = TestClient(create_app(read_model("model.slm"))).post("/predict", json={"rows": rows})
    assert "for everyone" in plain.json()["warnings"][0]


def test_a_saved_model_of_this_format_still_knows_its_people():
    model = sl.load(Path(__file__).parents[1] / "persist" / "format_3" / "views.slm")
    found = model.predict_proba([{"size": 16}] * 2, annotators=["spam", "other"])
    assert found[:, 1] == pytest.approx([0.154, 0.936], abs=0.001)


def test_what_cannot_be_right_is_refused(files, softlabel):
    crowd(2).drop("who").write_csv("nobody.csv")
    softlabel(f"fit votes.csv {FLAGS} --method prior -o plain.slm")
    softlabel("predict plain.slm later.csv -o plain.csv")
    for command, cause in {
        "predict model.slm nobody.csv": "no column 'who'",
        "predict plain.slm later.csv": "knows no annotators",
        "evaluate plain.slm later.csv": "knows no annotators",
        f"evaluate plain.csv later.csv {FLAGS}": "and not predictions",
        "predict model.slm later.csv --max-error 0.1": "--no-rules",
        "serve model.slm --coverage 0.9": "--no-rules",
        "fit nobody.csv --id item --vote rude -o new.slm": "who cast each vote",
    }.items():
        assert cause in " ".join(softlabel(f"{command} --per-annotator", status=2).err.split())
    table = softlabel("predict model.slm later.csv --per-annotator --threshold yes=0.2").frame()
    assert ((table["label"] == "yes") == (table["yes"] >= 0.2)).all()


def test_evaluate_scores_single_votes_beside_one_prediction_for_all(model, files, softlabel):
    later = crowd(100, seed=1)
    said = (later["rude"] == "yes").to_numpy().astype(int)
    found = json.loads(softlabel("evaluate model.slm later.csv --per-annotator --json").out)
    plain = json.loads(softlabel("evaluate model.slm later.csv --json").out)
    assert (found["items"], found["votes"], found["annotators"]) == (100, 600, 6)
    for scores, names in ((found, later["who"]), (plain, None)):
        predicted = model.predict_proba(later, annotators=names)
        wrong = predicted.argmax(axis=1) != said
        assert scores["error_probability"] == pytest.approx(wrong.mean())
        assert scores["cross_entropy"] == pytest.approx(-np.log(predicted[range(600), said]).mean())
        staff = scores["annotator_groups"]["staff"]
        assert staff["error_probability"] == pytest.approx(wrong[later["team"] == "staff"].mean())
    assert found["one_for_all"]["cross_entropy"] == pytest.approx(plain["cross_entropy"])
    command = "evaluate model.slm later.csv --per-annotator --against model.slm --report r.md"
    for _ in range(2):
        text = " ".join(softlabel(command).out.split())
    assert "Knowing who answers helps" in text
    assert "a difference of +0.0 points" in text


@pytest.mark.slow
def test_ratings_and_several_questions(softlabel):
    votes = crowd().with_columns(stars=pl.when(pl.col("x") > -1).then("stars"))
    votes.write_csv("votes.csv")
    later = crowd(60, seed=1)
    later.write_csv("later.csv")
    flags = "--id item --annotator who --questions rude,stars --ordered 1..5 --features x"
    softlabel(f"fit votes.csv {flags} {QUICK} --per-annotator -o model.slm")
    table = softlabel("predict model.slm later.csv --per-annotator").frame()
    found = json.loads(softlabel("evaluate model.slm later.csv --per-annotator --json").out)
    stars = found["questions"]["stars"]
    by_hand = (table["stars.median"] - later["stars"]).abs().mean() / 5
    assert stars["absolute_error"] == pytest.approx(by_hand)
    assert by_hand < 0.7 * stars["one_for_all"]["absolute_error"]
    assert "absolute_error" not in found["questions"]["rude"]
    assert "absolute error" in softlabel("evaluate model.slm later.csv --per-annotator").out
    command = f"compare votes.csv {flags} --methods sa-bfgs --no-tune --test later.csv --jobs 1"
    scores = json.loads(softlabel(f"{command} --per-annotator --json").out)["datasets"]["votes"]
    compared = scores["questions"]["stars"]["methods"]["sa-bfgs (per annotator)"]
    assert compared["kl_divergence"]["mean"] == pytest.approx(stars["cross_entropy"], abs=0.01)


def test_compare_says_whether_knowing_the_annotator_helps(files, softlabel):
    command = (
        f"compare votes.csv {FLAGS} --methods sa-bfgs --no-tune --no-calibrate --test later.csv"
    )
    text = " ".join(softlabel(f"{command} --per-annotator --jobs 1").out.split())
    assert "one prediction for all? - Error probability: yes" in text
    assert "KL divergence: yes. sa-bfgs (per annotator) scored" in text
    assert text.endswith("--per-annotator -o model-2.slm")


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), {}),
        ("aa-knn", {"tune": False, "target": "consensus"}),
    ],
)
def test_it_works_with_other_methods_and_targets(method, keywords):
    model = sl.train(sl.read(crowd(100), **LONG), method, per_annotator=True, **keywords)
    yes = model.predict_proba(pl.DataFrame({"x": [0.0, 0.0]}), annotators=PEOPLE[2:4])[:, 1]
    assert yes[1] > yes[0] + 0.3


def test_people_who_mind_other_words_are_told_apart_also_by_the_saved_model(tmp_path):
    rng = np.random.default_rng(0)
    words = rng.choice(["fine", "damn", "idiot", "today", "weather", "sure"], size=(300, 3))
    texts, who = np.repeat([*map(" ".join, words)], 2), np.tile(["ann", "bo"], 300)
    minds = np.char.find(texts, np.where(who == "ann", "damn", "idiot")) >= 0
    rude = np.where(minds ^ (rng.random(600) < 0.05), "yes", "no")
    votes = pl.DataFrame({"item": np.arange(600) // 2, "text": texts, "who": who, "rude": rude})
    data = sl.read(votes, id="item", annotator="who", vote="rude", text="text")
    sl.save(sl.train(data, "sa-bfgs", tune=False, per_annotator=True), tmp_path / "model.slm")
    rows = [{"text": f"{word} weather today"} for word in ("damn", "damn", "idiot", "idiot")]
    found = sl.load(tmp_path / "model.slm").predict(rows, annotators=["ann", "bo"] * 2)
    assert found.tolist() == ["yes", "no", "no", "yes"]


@pytest.mark.slow
def test_the_default_method_with_a_question_that_some_items_skip():
    votes = crowd().with_columns(stars=pl.when(pl.col("x") > 0).then("stars"))
    data = sl.read(votes, id="item", annotator="who", questions="rude,stars", features="x")
    model = sl.train(data, per_annotator=True)
    held = model.heads["stars"].held_out
    assert held.shares == pytest.approx(data["stars"].y[held.rows])
    stars = model.predict([{"x": 0.5}] * 2, annotators=["Annika", "Evgeny"])["stars"]
    assert stars.tolist() == ["3", "4"]


def test_a_stand_in_lets_the_votes_count_that_the_method_did_not_hold_out():
    data = sl.read(crowd(2400).filter(pl.int_range(pl.len()) % 5 == 0), **LONG)
    model = sl.train(data, "sa-bfgs", tune=False, per_annotator=True)
    assert len(model.model_.heads[""].held_out.rows) < 700
    yes = model.predict_proba([{"x": 0.0}] * 6, annotators=PEOPLE)[:, 1]
    assert yes == pytest.approx(expit([-1.5] * 3 + [1.5] * 3), abs=0.07)


def test_a_preference_learns_each_persons_lean_to_a_side():
    votes = crowd(100).with_columns(left=pl.col("x"), right=pl.col("x").rank("dense") % 7 / 9)
    options = LONG | {"features": None, "ignore": "x,team,stars", "sides": "left=yes,right=no"}
    model = sl.train(sl.read(votes, **options), "sa-bfgs", tune=False, per_annotator=True)
    rows = [{"left": 0.3, "right": 0.3}] * 3
    yes = model.predict_proba(rows, annotators=["Annika", None, "Evgeny"])[:, 1]
    assert yes[1] == pytest.approx(0.5)
    assert yes[0] < 0.4 < 0.6 < yes[2]


@pytest.mark.parametrize(
    "flags",
    [
        f"votes.csv {FLAGS} --annotator-group team --where who!=Fatoumata",
        "votes.csv --id item --annotator who --questions rude,stars --features x",
        "votes.csv --id item --vote rude --features x --where who!=Fatoumata",
        "mappings.json --id item --vote rude --features x",
        "wide.csv --id item --annotators Annika..Evgeny --ignore Fatoumata",
        "wide.csv --annotators Annika..Evgeny --features x --annotator-group Annika=a,Evgeny=b",
    ],
)
def test_a_model_without_the_flag_holds_no_name(files, softlabel, flags):
    wide(crowd()).write_csv("wide.csv")
    mappings = wide(crowd()).select("item", "x", rude=pl.struct(PEOPLE), other=pl.struct(PEOPLE))
    mappings.write_json("mappings.json")
    softlabel(f"fit {flags} --method prior -o plain.slm")
    with zipfile.ZipFile("plain.slm") as archive:
        content = b"".join(map(archive.read, archive.namelist())).lower()
    for name in PEOPLE:
        assert not any(name.lower().encode(kind) in content for kind in ("utf-8", "utf-32-le"))
    assert "annika" in json.dumps(read_model("model.slm").views[""].people).lower()


def test_a_model_still_knows_the_columns_of_people_whose_names_it_lacks(softlabel):
    wide(crowd()).write_csv("wide.csv")
    later = wide(crowd(40, seed=1))
    later[:, ::-1].rename(str.upper).with_columns(Gil=pl.lit("no")).write_csv("later.csv")
    later.drop("Bojana").write_csv("fewer.csv")
    softlabel("fit wide.csv --id item --annotators Annika..Fatoumata --method prior -o model.slm")
    run = softlabel("evaluate model.slm later.csv --json")
    named = softlabel("evaluate model.slm later.csv --json --annotators FATOUMATA..ANNIKA")
    assert json.loads(run.out) == json.loads(named.out)
    assert "'Gil' are new" in run.err
    assert "lacks 1 of the 6" in softlabel("evaluate model.slm fewer.csv", status=2).err
    assert len(softlabel("predict model.slm fewer.csv").frame()) == 40


def test_groups_are_read_from_every_shape_of_file():
    votes = crowd(30)
    in_lists = votes.group_by("item", "x", maintain_order=True).agg("who", "team", "rude")
    in_text = in_lists.with_columns(pl.col("who", "team", "rude").list.join(","))
    respelled = votes.with_columns(
        team=pl.when(pl.col("item") == "0-1").then(pl.col("team").str.to_uppercase())
        .when(pl.col("item") != "0-0").then("team")
    )  # fmt: skip
    survey = votes.pivot("item", index=["who", "team"], values="rude")
    for data in (
        *(sl.read(one, annotator_group="team", **LONG) for one in (in_lists, in_text, respelled)),
        sl.read(wide(votes), id="item", annotators=PEOPLE, annotator_group=TEAMS),
        sl.read(survey, items="0-0..0-29", annotator="who", annotator_group="team"),
    ):
        assert data.annotator_groups == TEAMS
        assert "team" not in data.features


def test_groups_that_make_no_sense_are_refused():
    votes = crowd(30).with_columns(batch=pl.col("item").str.len_chars())
    in_columns = {"id": "item", "annotators": PEOPLE}
    for frame, options, cause in [
        (votes, LONG | {"annotator_group": "batch"}, "one group. For groups of items"),
        (votes, LONG | {"annotator_group": "teem"}, "no column 'teem'"),
        (votes, LONG | {"annotator_group": "rude"}, "holds votes"),
        (wide(votes), in_columns | {"annotator_group": "x"}, "ann=staff"),
        (wide(votes), in_columns | {"annotator_group": "Anika=a"}, "'Anika', who is no"),
    ]:
        with pytest.raises(sl.InputError, match=cause):
            sl.read(frame, **options)


def test_inspect_gives_groups_or_else_camps(files, softlabel):
    facts = json.loads(softlabel(f"inspect votes.csv {FLAGS} --annotator-group team --json").out)
    found, votes = facts["annotator_groups"], crowd()
    shares = dict(votes.group_by("team").agg((pl.col("rude") == "yes").mean()).rows())
    pairs = votes.join(votes, "item").filter(pl.col("who") != pl.col("who_right"))
    alike = (pl.col("rude") == pl.col("rude_right")).mean()
    rates = dict(pairs.group_by(pl.col("team") == pl.col("team_right")).agg(alike).rows())
    assert found["groups"]["staff"]["shares"]["yes"] == pytest.approx(shares["staff"])
    assert found["agreement_within"] == pytest.approx(rates[True])
    assert found["agreement_between"] == pytest.approx(rates[False])
    assert (found["gap"]["group"], found["gap"]["label"]) == ("public", "yes")
    assert found["gap"]["difference"] == pytest.approx(shares["public"] - shares["staff"], abs=1e-4)
    assert (found["different"], found["least_p"], facts["camps"]) == (False, 0.1, None)
    text = softlabel(f"inspect votes.csv {FLAGS} --annotator-group team").out
    assert "too few to show" in " ".join(text.split())
    crowd(1000).write_csv("more.csv")
    camps = json.loads(softlabel(f"inspect more.csv {FLAGS} --json").out)["camps"]
    assert sorted(one["members"] for one in camps.values()) == [PEOPLE[:3], PEOPLE[3:]]


def test_siding_with_ones_group_is_not_carelessness(softlabel):
    rng = np.random.default_rng(0)
    truth = rng.random((200, 1)) < 0.5
    said = truth ^ (rng.random((200, 12)) < 0.08) ^ (np.arange(12) >= 9)
    said[:, 0] = rng.random(200) < 0.5
    names = [f"p{n:02}" for n in range(12)]
    pl.DataFrame(np.where(said, "yes", "no"), names).write_csv("votes.csv")
    command = "annotators votes.csv --annotators p00..p11"
    plain = softlabel(command)
    assert set(plain.frame().drop_nulls("flag")["annotator"]) >= set(names[9:])
    assert "two camps" in " ".join(plain.err.split())
    groups = ",".join(f"{name}={'ab'[n >= 9]}" for n, name in enumerate(names))
    for _ in range(2):
        run = softlabel(f"{command} --annotator-group {groups} -o people.csv")
    flagged = pl.read_csv("people.csv").drop_nulls("flag")
    assert flagged["annotator", "group", "flag"].rows() == [("p00", "a", "random")]
    assert "differ by more than" in " ".join(run.err.split())


def test_a_judge_helps_the_model_and_is_no_person():
    votes = crowd().select(*LONG.values())
    said = pl.when(pl.col("x") > 0).then(pl.lit("yes")).otherwise(pl.lit("no"))
    judge = crowd(200).select(*LONG.values()).unique("item", maintain_order=True)
    judge = judge.with_columns(who=pl.lit("judge"), rude=said)
    data = sl.read(pl.concat([votes, judge]), judges="judge", **LONG)
    model = sl.train(data, "sa-bfgs", tune=False, per_annotator=True)
    yes = model.predict_proba([{"x": 0.0}] * 3, annotators=["Annika", "Evgeny", "judge"])[:, 1]
    assert yes == pytest.approx(expit([-1.5, 1.5, 0]), abs=0.1)
