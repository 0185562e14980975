"""`softlabel serve`, as a real process on loopback."""

import base64
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import polars as pl
import pytest

import softlabel as sl
from softlabel.persist.model_file import read_model

pytest.importorskip("uvicorn")
serving = pytest.importorskip("softlabel.serving")

ROW = {"price": 3.5, "shop": "North", "note": "it works well for us"}
MAIN = """
import signal, sys
from softlabel.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
sys.exit(main())
"""


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("serve") / "m.slm"
    price, words = rng.normal(size=60), ["works", "well", "broke", "soon", "for", "us"]
    notes = [" ".join(rng.choice(words, 6)) for _ in price]
    X = pl.DataFrame({"price": price, "shop": ["North", "South"] * 30, "note": notes})
    y = pl.DataFrame(sl.normalize(np.exp(np.outer(price, [1, -1]))), ["good", "poor"])
    sl.save(sl.SA_BFGS(1.0).fit(X, y), path)
    return path


@contextmanager
def served(*arguments):
    """Yields the port. The server must then end at Ctrl-C, having printed nothing."""
    command = [sys.executable, "-c", MAIN, "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stderr.readline())[1])
            server.send_signal(signal.SIGINT)
            assert server.communicate(timeout=60)[1] == "Interrupted.\n"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def port(model_file):
    with served(model_file) as port:
        yield port


def ask(port, path="/predict", body=None, headers=None):
    body = json.dumps(body) if isinstance(body, dict | list) else body
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def test_it_gives_the_numbers_of_predict(port, model_file, softlabel):
    rows = [ROW, {"price": None, "shop": "SOUTH", "note": "broke soon", "other": [1]}]
    pl.DataFrame(rows).drop("other").write_csv("new.csv")
    expected = softlabel(f"predict {model_file} new.csv").frame()
    status, answer = ask(port, body={"rows": rows})
    assert (status, list(answer)) == (200, ["predictions"])
    for found, row in zip(answer["predictions"], expected.drop("id").to_dicts(), strict=True):
        assert found["label"] == row.pop("label")
        assert found["probabilities"] == pytest.approx(row, rel=1e-9)
    assert ask(port, body={"rows": []}) == (200, {"predictions": []})


def test_warnings_go_to_the_caller(port):
    for _ in range(2):
        _, answer = ask(port, body={"rows": [ROW | {"shop": "East"}] * 3})
        assert "'shop'" in answer["warnings"][0]


def test_a_lone_row_with_a_gap_draws_no_warning(port):
    for name in ROW:
        assert list(ask(port, body={"rows": [ROW | {name: None}]})[1]) == ["predictions"]


def test_a_rule_in_the_address_is_refused(port):
    assert ask(port, "/predict?max_error=0.1", {"rows": [ROW]})[0] == 422


def test_flags_give_rules_and_clients_that_stall_or_leave_do_no_harm(model_file):
    opening = b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{"
    with socket.socket() as stalled, served(model_file, "--threshold", "poor=0.00001") as port:
        stalled.connect(("127.0.0.1", port))
        stalled.sendall(opening)
        with socket.create_connection(("127.0.0.1", port)) as leaving:
            leaving.sendall(opening)
        assert ask(port, "/health")[1]["rules"] == {"threshold": {"poor": 0.00001}}
        (found,) = ask(port, body={"rows": [ROW]})[1]["predictions"]
        assert (found["label"], found["probabilities"]["poor"] < 0.5) == ("poor", True)


def test_base64_may_have_line_breaks_or_be_a_data_url():
    content = bytes(range(200))
    lines = base64.encodebytes(content).decode()
    for cell in (lines, lines.replace("\n", "\r\n"), f"data:image/png;base64,{lines}"):
        assert serving._image(cell, "photo", 0) == content
    for cell in ("photos/a.png", "data:image/png,abcd", None, 5):
        with pytest.raises(sl.InputError, match="not base64"):
            serving._image(cell, "photo", 0)


def test_health_and_a_description_made_from_the_inputs(port):
    health = {"status": "ok", "method": "sa-bfgs", "labels": ["good", "poor"]}
    assert ask(port, "/health") == (200, health)
    body = ask(port, "/openapi.json")[1]["paths"]["/predict"]["post"]["requestBody"]
    row = body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
    assert row["required"] == list(ROW)
    assert row["properties"]["shop"]["examples"] == ["North", "South"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"rows": [ROW, ROW | {"price": "cheap"}]}, "'price'"),
        ({"rows": [ROW | {"price": [1, 2]}]}, "'price'"),
        ({"rows": [ROW, ROW | {"price": {"a": 1}}]}, "'price'"),
        ({"rows": [ROW | {"price": 10**400}]}, "'price'"),
        ({"rows": [ROW | {"price": float("inf")}]}, "'price'"),
        ({"rows": [ROW, {"price": 1, "note": ""}]}, "Row 1 lacks the column 'shop'"),
        ({"rows": [ROW], "max_error": 0.1}, "The key 'max_error' is unknown"),
        ({"rows": [ROW, "text"]}, "rows.1"),
        (ROW, '{"rows": '),
        ('{"rows": [', "Invalid JSON"),
    ],
)
def test_bad_rows_get_a_422_that_names_the_cause(port, body, cause):
    status, answer = ask(port, body=body)
    assert status == 422
    assert cause in answer["detail"]


def test_too_much_gets_a_413(port):
    declared = {"Content-Length": str(serving.MOST_BYTES + 1)}
    assert ask(port, body="", headers=declared)[0] == 413  # without waiting for any of it
    assert ask(port, body=iter([b" " * (serving.MOST_BYTES + 1)]))[0] == 413
    assert ask(port, body={"rows": [{}] * (serving.MOST_ROWS + 1)})[0] == 413


def test_a_model_of_a_matrix_takes_lists(soft_data, tmp_path):
    X, y = soft_data
    model = sl.SA_BFGS().fit(X, y)
    sl.save(model, tmp_path / "m.slm")
    service = serving._Service(read_model(tmp_path / "m.slm"), allow_drift=False)
    (found,) = json.loads(service.answer(json.dumps({"rows": X[:1].tolist()})).body)["predictions"]
    np.testing.assert_allclose(list(found["probabilities"].values()), model.predict_proba(X)[0])
    with pytest.raises(serving.HTTPException, match="Row 0 has 2 numbers"):
        service.answer('{"rows": [[1, 2]]}')


@pytest.mark.parametrize("votes", ["--questions big,red", "--labels big,red --multi-label"])
def test_several_questions_give_the_numbers_of_predict(softlabel, votes):
    rows = pl.DataFrame({"size": range(24), "colour": ["red", "blue"] * 12})
    flags = {"big": pl.col("size") > 11, "red": pl.col("colour") == "red"}
    rows.with_columns(**flags).write_csv("votes.csv")
    softlabel(f"fit votes.csv {votes} --method sa-bfgs -o m.slm")
    expected = softlabel("predict m.slm votes.csv").frame().drop("id").to_dicts()
    model = read_model("m.slm")
    service = serving._Service(model, allow_drift=False)
    answer = json.loads(service.answer(json.dumps({"rows": rows.to_dicts()})).body)
    for found, row in zip(answer["predictions"], expected, strict=True):
        if "--multi-label" in votes:
            assert ";".join(found["labels"]) == row.pop("labels")
            assert found["probabilities"] == pytest.approx(row)
        else:
            assert list(found["questions"]) == ["big", "red"]
            for q, one in found["questions"].items():
                assert one["label"] == str(row[f"{q}.label"]).lower()
                assert one["probabilities"]["true"] == pytest.approx(row[f"{q}.true"])
    assert json.loads(service.answer('{"rows": []}').body) == {"predictions": []}
    described = serving.create_app(model).openapi()["components"]["schemas"]
    assert ("Ticks" if "--multi-label" in votes else "ByQuestion") in described


@pytest.mark.slow
def test_a_port_in_use_is_named(model_file, softlabel):
    with socket.create_server(("127.0.0.1", 0)) as other:
        command = f"serve {model_file} --port {other.getsockname()[1]}"
        assert "another --port" in softlabel(command, status=2).err
