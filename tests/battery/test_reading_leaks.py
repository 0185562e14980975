"""What would make a score too good leaves the inputs, and honest columns and files pass."""

import csv
import io
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from claims import assert_at_most, draws, report

import softlabel as sl
from softlabel.data.checks.derived_columns import follow_the_luck

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def patients(rng, n_patients=50, visits=10):
    """Inputs that tell the patient, and votes that follow the patient and not the inputs."""
    who = np.repeat(np.arange(n_patients), visits)
    X = rng.normal(size=(n_patients, 6))[who] + 0.3 * rng.normal(size=(len(who), 6))
    yes = rng.binomial(5, rng.choice([0.1, 0.9], n_patients)[who])
    frame = pl.DataFrame(X.round(3), schema=[f"x{n}" for n in range(6)])
    return frame.with_columns(yes=yes, no=5 - yes), who


def test_the_error_that_is_claimed_holds_for_new_patients():
    for rng in draws(1):
        frame, who = patients(rng, 200, 5)
        data = sl.read(frame.with_columns(patient_id=who), labels="yes,no")
        result = json.loads(
            sl.compare(data, ["aa-knn"], folds=3, tune=False, calibrate=False, n_jobs=1).render(
                "json"
            )
        )
        claimed = result["datasets"]["data"]["methods"]["aa-knn"]["error_probability"]["mean"]
        report("the error that is claimed, where new patients give 0.5", claimed)
        assert claimed > 0.35


@pytest.mark.parametrize("name", ["patient_id", "Speaker", "author", "subjectNo", "store_id", "k"])
@pytest.mark.parametrize("spelling", [int, "P{}".format, lambda n: 1001 + n])
def test_a_key_becomes_the_group_in_any_order_of_rows(name, spelling):
    for rng in draws(1):
        frame, who = patients(rng)
        frame = frame.with_columns(pl.Series(name, [spelling(int(n)) for n in who]))
        frame = frame[rng.permutation(len(who))]
        with pytest.warns(sl.InputWarning, match=f"Grouped the items by '{name}'"):
            data = sl.read(frame, labels="yes,no")
        with pytest.warns(sl.InputWarning, match=f"Grouped the rows by '{name}'"):
            wrapped = sl.Data.from_arrays(frame.drop("yes", "no"), data.y)
        assert data.groups.tolist() == wrapped.groups.tolist() == list(map(str, frame[name]))
        assert data.features == wrapped.features == frame.columns[:6]


def test_options_settle_what_a_key_is():
    frame, who = patients(draws(1)[0])
    frame = frame.with_columns(patient_id=who, visit_id=np.arange(500) // 2)
    data = sl.read(frame, labels="yes,no")
    assert (data.options.group, len(data.features)) == ("patient_id", 6)
    frame = frame.drop("visit_id")
    for options in ({"ignore": "patient_id"}, {"features": "x0..x5"}):
        assert len(set(sl.read(frame, labels="yes,no", **options).groups)) == 50
    for options in ({"features": "x0,patient_id"}, {"allow": "ungrouped"}):
        data = sl.read(frame, labels="yes,no", **options)
        assert (data.groups, data.features[-1]) == (None, "patient_id")
    numbered = frame.with_columns(visit=np.arange(500) % 10)
    for options in ({}, {"id": "patient_id,visit"}):
        assert sl.read(numbered, labels="yes,no", **options).options.group == "patient_id"
    crossed = frame.with_columns(doctor_id=np.arange(500) % 23)
    with pytest.raises(sl.InputError, match="--group patient_id"):
        sl.read(crossed, labels="yes,no")
    assert len(set(sl.read(crossed, labels="yes,no", group="doctor_id").groups)) == 23


def test_a_later_file_needs_no_key_and_no_giveaway(softlabel):
    frame, who = patients(draws(1)[0])
    keys = pl.Series([None if n < 3 else f"P{n}" for n in who])
    frame.with_columns(patient_id=keys, share=pl.col("yes") / 5).write_csv("train.csv")
    told = softlabel("fit train.csv --labels yes,no --method aa-knn -o m.slm").err
    assert told.count("Grouped the items") == told.count("gives the answer away") == 1
    patients(np.random.default_rng(1))[0].write_csv("new.csv")
    assert len(softlabel("predict m.slm new.csv").frame()) == 500
    softlabel("evaluate m.slm new.csv")


def voted(rng):
    """Chances and votes in a design of random size, balance and difficulty."""
    n, k = rng.choice([24, 40, 100, 400]), rng.choice([2, 2, 3, 6])
    scores = rng.choice([1, 3, 8]) * rng.normal(size=(n, k)) - rng.choice([0, 3]) * np.arange(k)
    chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    n_votes = rng.choice([1, 2, 3, 5, 20])
    return chances, rng.multinomial(n_votes, chances), np.array(list("abcdef"))[:k]


def features_of(columns, counts, labels):
    """The inputs that are kept, and that no note says give the answer away."""
    frame = pl.DataFrame(columns | dict(zip(labels.tolist(), counts.T, strict=True)))
    data = sl.read(frame, labels=labels.tolist())
    return [name for name in data.features if f"{name!r} gives" not in " ".join(data.notes)]


@pytest.mark.slow
def test_honest_columns_stay_inputs():
    lost = {}
    for rng in draws(40):
        chances, counts, labels = voted(rng)
        n, k = chances.shape
        guess = np.where(rng.random(n) < 0.8, chances.argmax(axis=1), rng.integers(k, size=n))
        score = np.log(chances[:, 0] / chances[:, 1])
        columns = {
            "chance": chances[:, 0].round(4),
            "coarse": chances[:, 0].round(1),
            "score": score,
            "wild": np.r_[999999, score[1:]],
            "whole": (5 * chances[:, 0]).round(),
            "hint": labels[guess],
            "code": guess,
            "store_id": rng.integers(5, size=n),
            "shop": [f"c{level}" for level in rng.integers(n // 8, size=n)],
            "years": (40 + 2 * score).round(),
        } | {f"flag{i}": (rng.random(n) < 0.1).astype(int) for i in range(20)}
        kept = features_of(columns, counts, labels)
        for name in columns:
            lost.setdefault(name.rstrip("0123456789"), []).append(name not in kept)
    for name, events in lost.items():
        assert_at_most(0.02, events, f"the honest column {name} is left out")


@pytest.mark.parametrize("n_votes", [2, 4, 9])
def test_columns_that_restate_the_votes_are_left_out_however_ties_were_broken(n_votes):
    missed = []
    for rng in draws(5):
        labels = np.array(["a", "b", "c"])[: rng.integers(2, 4)]
        counts = rng.multinomial(n_votes, rng.dirichlet(np.ones(len(labels)), 300))
        top = (counts + rng.random(counts.shape) / 2).argmax(axis=1)
        is_tied = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) > 1
        columns = {
            "u": labels[top],
            "v": np.where(is_tied, "tie", np.array(["x", "y", "z"])[top]),
            "w": 10 - top,
            "p": (counts[:, 0] / n_votes).round(2),
            "q": (counts[:, 0] - counts[:, 1]) / 7,
            "r": counts.max(axis=1),
        }
        for name, cells in columns.items():
            missed.append(name in features_of({name: cells}, counts, labels))
    assert_at_most(0.02, missed, "a column that restates the votes stays in")


def test_a_giveaway_leaves_every_question_unless_it_is_named():
    rng = draws(1)[0]
    rude, topic = rng.choice(["yes", "no"], 100), rng.choice(["food", "price"], 100)
    frame = pl.DataFrame({"x": rng.random(100), "copy": rude, "rude": rude, "topic": topic})
    data = sl.read(frame, questions="rude,topic")
    assert [own.X.columns for own in data.values()] == [["x"], ["x"]]
    assert list(data.options.inputs) == ["x"]
    with pytest.warns(sl.InputWarning, match="'copy' gives the answer away"):
        assert sl.read(frame, vote="rude", features="x,copy").features == ["x", "copy"]


def stops(cells):
    try:
        sl.read(
            pl.DataFrame(cells, schema=list("abcde")[: cells.shape[1]]),
            labels=list("abcde")[: cells.shape[1]],
        )
    except sl.InputError:
        return True
    return False


def test_ratings_are_told_from_counts_by_their_cells():
    false_stops, missed = [], []
    for rng in draws(40):
        n, k = rng.choice([12, 40, 300]), rng.integers(2, 6)
        totals = rng.integers(1, rng.choice([4, 15, 100]), n)
        chances = rng.dirichlet(np.full(k, rng.choice([0.3, 3, 1000])), n)
        false_stops.append(stops(rng.multinomial(totals, chances)))
        ratings = rng.uniform(1, 5, (60, 1)) + 0.7 * rng.normal(size=(60, max(k, 3)))
        missed.append(not stops(ratings.round().clip(1, 5)))
    assert_at_most(0.01, false_stops, "counts are refused")
    assert_at_most(0.02, missed, "ratings are read as counts")


def test_two_texts_under_one_id_stop_and_comments_do_not():
    rows = np.arange(120)
    frame = pl.DataFrame({"item": rows // 3, "vote": np.where(rows % 2, "good", "bad")})
    said = pl.Series([f"some words on the matter {n}" for n in rows])
    options = {"id": "item", "vote": "vote"}
    assert sl.read(frame.with_columns(why=said), **options).features == []
    texts = frame.with_columns(body=said.gather(rows // 3))
    for ids in (np.minimum(rows // 3, 38), rows // 3 % 20):
        with pytest.raises(sl.InputError, match="pooled"):
            sl.read(texts.with_columns(item=ids), **options)


@pytest.mark.slow
def test_what_a_csv_writer_wrote_is_read_whole_and_draws_no_warning(tmp_path):
    pieces = ["a", "so", "yes", "1", "2", ",", ",", ", ", "\n", "\n", '"', ";", "\t"]
    for rng in draws(150):
        n, mark = rng.choice([2, 5, 40]), rng.choice([",", ",", ";", "\t"])
        texts = [f"plain {row}" for row in range(n)]
        for row in rng.integers(n, size=rng.choice([1, 1, n])):
            texts[row] = f"x{''.join(rng.choice(pieces, rng.integers(12)))}y"
            if rng.random() < 0.3:  # an address, with as many marks on each line as a row has
                texts[row] = "\n".join([f"Ann{mark} Elm St{mark} Leeds"] * rng.integers(2, 5))
        frame = pd.DataFrame({"t": texts, "a": rng.integers(9, size=n), "b": 9})
        frame = frame[list(rng.permutation(frame.columns))]
        quoting, text = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), io.StringIO()
        if rng.random() < 0.5:
            frame.to_csv(text, sep=mark, index=False, quoting=int(quoting))
        else:
            writer = csv.writer(text, delimiter=mark, quoting=int(quoting))
            writer.writerows([frame.columns, *frame.to_numpy().tolist()])
        (tmp_path / "v.csv").write_bytes(text.getvalue().encode())
        with warnings.catch_warnings(action="error"):
            data = sl.read(tmp_path / "v.csv", labels="a,b", text="t")
        assert data.X["t"].to_list() == texts
        assert not [note for note in data.notes if "quote" in note]


def test_unknown_labels_are_named_at_once(softlabel):
    rng = draws(1)[0]
    for name, labels in (("train", ["a", "b"]), ("new", ["a", "owl", "fox", "elk"])):
        frame = pl.DataFrame({"x": rng.random(60), "vote": np.resize(labels, 60)})
        frame.write_csv(f"{name}.csv")
    softlabel("fit train.csv --vote vote --method aa-knn -o m.slm")
    for command in ("evaluate m.slm new.csv", "compare train.csv --vote vote --test new.csv"):
        assert "'elk', 'fox', 'owl'" in softlabel(command, 2).err


def rated(rng, n=600):
    """Five ratings from 1 to 5 for each item, around its true level."""
    level = rng.uniform(1, 5, n)
    return level, (level[:, None] + rng.normal(size=(n, 5))).round().clip(1, 5).astype(int)


def test_any_rule_on_the_votes_is_left_out_and_the_same_rule_on_the_truth_stays():
    level, votes = rated(draws(1)[0])
    is_split = np.ptp(votes, axis=1) > 0
    made = {
        "mid": np.median(votes, axis=1),
        "low": votes.min(axis=1),
        "gap": np.ptp(votes, axis=1),
        "kind": np.where(votes.mean(axis=1) > 3, "good", "bad"),
        "same": np.where(is_split, "N", "Y"),
        "odds": np.log((1 + (votes == 5).sum(axis=1)) / (1 + (votes == 1).sum(axis=1))),
        "gold": [int(n) if row % 10 == 0 else None for row, n in enumerate(level.round())],
        "r6": votes[::-1, 0],
    }
    honest = {"level": level.round(), "half": np.where(level > 3, "high", "low")}
    frame = pl.DataFrame(honest | made | {f"r{n + 1}": votes[:, n] for n in range(5)})
    assert sl.read(frame, annotators="r1..r5").features == list(honest)


@pytest.mark.parametrize("labels", [("cat", "dog"), (0, 1), ("no", "yes"), (1, 2, 3, 4, 5)])
def test_annotators_who_are_not_named_are_no_inputs(labels):
    for rng in draws(3):
        truth = rng.integers(len(labels), size=300)

        def answers(knowing, truth=truth, rng=rng):
            guesses = rng.integers(len(labels), size=300)
            return np.array(labels)[np.where(rng.random(300) < knowing, truth, guesses)]

        people = {name: answers(0.75) for name in ("Ann", "Bo", "Cy", "Di", "Eve")}
        honest = {"size": truth + rng.normal(size=300), "predicted": answers(0.75)}
        if "cat" not in labels:
            honest["fever"] = answers(0.25)
        data = sl.read(pl.DataFrame(honest | people), annotators="Bo..Di")
        assert data.features == list(honest)
        raters = {f"rater_{n}": own for n, own in enumerate(people.values())}
        assert sl.read(pl.DataFrame(honest | raters), vote="rater_1").features == list(honest)


def test_the_options_to_choose_from_stay_inputs():
    rng = np.random.default_rng(0)
    shown = rng.permuted(np.tile(["oak", "ash", "elm", "fir"], (200, 1)), axis=1)[:, :2]
    votes = {name: shown[np.arange(200), rng.integers(2, size=200)] for name in ("Ann", "Bo", "Cy")}
    frame = pl.DataFrame({"one": shown[:, 0], "other": shown[:, 1]} | votes)
    assert sl.read(frame, annotators="Ann,Bo").features == ["one", "other"]


def test_a_threshold_on_the_votes_is_left_out_of_a_small_file():
    missed = []
    for rng in draws(4):
        _, votes = rated(rng, 200)
        counts = (votes[:, :, None] == np.arange(1, 6)).sum(axis=1)
        made = {"kind": np.where(votes.mean(axis=1) > 3, "x", "y"), "top": counts[:, 3:].sum(1) > 2}
        kept = features_of(made, counts, np.array([f"stars_{n}" for n in range(1, 6)]))
        missed += [name in kept for name in made]
        yes = rng.binomial(6, rng.beta(0.5, 1, 300))
        made = {"most": yes + rng.random(300) > 3.5, "two": 1 * (yes >= 2)}
        kept = features_of(made, np.c_[yes, 6 - yes], np.array(["yes", "no"]))
        missed += [name in kept for name in made]
    assert_at_most(0.02, missed, "a threshold on the votes stays in")


@pytest.mark.parametrize(("accuracy", "n_votes"), [(0.95, 3), (0.9, 5), (0.8, 11)])
def test_an_input_that_is_the_true_class_is_seldom_taken_for_a_threshold(accuracy, n_votes):
    lost = []
    for rng in draws(20):
        truth = rng.random(rng.choice([100, 200, 400])) < 0.5
        yes = rng.binomial(n_votes, np.where(truth, accuracy, 1 - accuracy))
        found = follow_the_luck([pl.Series(1.0 * truth)], np.c_[yes, n_votes - yes], np.arange(2))
        lost.append(bool(found))
    assert_at_most(0.05, lost, "the true class is left out")


def test_two_kinds_of_item_with_a_gap_between_them_are_no_threshold():
    yes = np.resize([0, 1, 2, 3, 4, 6, 7, 8, 9, 10], 200)
    frame = pl.DataFrame({"kind": np.where(yes > 5, "x", "y"), "yes": yes, "no": 10 - yes})
    assert sl.read(frame, labels="yes,no").features == ["kind"]


@pytest.mark.parametrize("method", ["auto", "sa-bfgs"])
def test_training_stops_if_the_only_input_gives_the_answer_away(method):
    yes = np.arange(200) % 6
    data = sl.read(pl.DataFrame({"flag": yes > 2, "yes": yes, "no": 5 - yes}), labels="yes,no")
    with pytest.raises(sl.InputError, match="no input columns"):
        sl.train(data, method)


def test_a_note_that_only_disputed_items_have_is_left_out():
    rng = draws(1)[0]
    yes = rng.binomial(3, 0.3, 300)
    notes = np.where((yes % 3 > 0) & (rng.random(300) < 0.8), "discuss", None)
    tag = np.where(rng.random(300) < 0.5, "new", None)
    frame = pl.DataFrame({"yes": yes, "no": 3 - yes, "todo": notes.tolist(), "tag": tag.tolist()})
    assert sl.read(frame, labels="yes,no").features == ["tag"]


def test_a_finer_or_coarser_label_is_left_out():
    fine = draws(1)[0].integers(6, size=200)
    frame = pl.DataFrame({"x": np.sin(np.arange(200)), "fine_label": fine, "label": fine // 3})
    for vote in ("label", "fine_label"):
        assert sl.read(frame, vote=vote).features == ["x"]


def test_the_chosen_side_is_left_out_and_the_sides_stay():
    rng = draws(1)[0]
    a, b = rng.choice(["ant", "bee", "cat", "dog"], (2, 200))
    wins = rng.random(200) < 0.5
    sides = {"system_a": a, "system_b": b, "vote": np.where(wins, "a", "b")}
    frame = pl.DataFrame(sides | {"chosen": np.where(wins, a, b), "other": np.where(wins, b, a)})
    assert sl.read(frame, vote="vote").features == ["system_a", "system_b"]


def test_what_sums_up_several_questions_is_left_out():
    rng = draws(1)[0]
    names, ticks = np.array(["spam", "rude", "scam"]), rng.random((200, 3)) < 0.3
    made = {"n": ticks.sum(1), "clean": ~ticks.any(1), "kinds": ["|".join(names[t]) for t in ticks]}
    frame = pl.DataFrame({"x": rng.random(200)} | made | dict(zip(names, ticks.T, strict=True)))
    assert sl.read(frame, labels="spam..scam", multi_label=True).features == ["x"]
    a, b = rng.integers(1, 6, (2, 200))
    frame = pl.DataFrame({"x": rng.random(200), "overall": (a + b) / 2, "a": a, "b": b})
    assert sl.read(frame, questions="a,b").features == ["x"]
