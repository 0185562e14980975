"""A model behind HTTP. Needs the `serve` extra."""

import asyncio
import base64
import re
import socket
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from softlabel._version import __version__
from softlabel.data.counting.multilabel import TICKS
from softlabel.errors import InputError, InputWarning
from softlabel.experiment.predict import (
    about_strangers,
    check_personal,
    decide_for_people,
    far_items,
    predict_each,
    strangers,
    unlike_training,
)
from softlabel.model.fitted import Model
from softlabel.model.rule_notes import treatment_of_far_items
from softlabel.model.rules import Decisions, within
from softlabel.model.views import Asked
from softlabel.pretrained.feature_cache import nothing_kept

MOST_BYTES, MOST_ROWS = 16 * 2**20, 10_000
_TOO_LARGE, _BAD_ROWS = 413, 422
_FEW_ROWS, _PATIENCE_SECONDS = 20, 2.0
_RULES_ARE_FIXED = "Rules such as max_error are those of the model, or of the server's flags."
_FOR_EVERYONE = "These predictions are for everyone: the server runs without --per-annotator."
_DATA_URL = re.compile(r"^\s*data:[^,]*;base64,", re.IGNORECASE)
_BLACK_PIXEL = b"P6 1 1 255 \0\0\0"


class _Records(BaseModel):
    model_config = ConfigDict(extra="forbid")
    rows: Annotated[list[dict[str, Any]], Field(fail_fast=True)]


class _Matrix(BaseModel):
    model_config = ConfigDict(extra="forbid")
    rows: Annotated[list[Annotated[list[float], Field(fail_fast=True)]], Field(fail_fast=True)]


class Prediction(BaseModel):
    """The chosen label, and the probability of each. The other keys come with scales and rules."""

    label: str
    probabilities: dict[str, float]
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    set: list[str] | None = None
    defer: bool | None = None


class Ticks(BaseModel):
    """The labels to tick, and the chance that an annotator ticks each.

    Rules add the keys `LABEL.set` and `LABEL.defer`.
    """

    model_config = ConfigDict(extra="allow")
    labels: list[str]
    probabilities: dict[str, float]


class ByQuestion(BaseModel):
    """A prediction for each question."""

    questions: dict[str, Prediction]


_Row = TypeVar("_Row")


class Answer(BaseModel, Generic[_Row]):
    """A prediction for each row. `warnings` is there if the rows look unlike those of training."""

    predictions: list[_Row]
    warnings: list[str] = []


def create_app(model: Model, allow_drift: bool = False, per_annotator: bool = False) -> FastAPI:
    """The web application: /predict, /health, and their description at /docs."""
    app = FastAPI(title="softlabel", summary=model.method, version=__version__, redoc_url=None)
    service = _Service(model, allow_drift, per_annotator)
    answer: Any
    labels: dict[str, Any]
    if model.is_multi_label:
        answer, labels = Answer[Ticks], {"labels": list(service.labels)}
    elif model.has_questions:
        answer, labels = Answer[ByQuestion], {"questions": service.labels}
    else:
        answer, labels = Answer[Prediction], {"labels": service.labels[""]}
    if model.rules:
        labels["rules"] = model.rules.to_dict()
    # One request at a time bounds the memory, and keeps each one's warnings its own.
    worker = ThreadPoolExecutor(1)
    body = {"required": True, "content": {"application/json": {"schema": service.schema()}}}
    refusals: dict[int | str, dict[str, Any]] = {
        _TOO_LARGE: {"description": f"Over {MOST_BYTES // 2**20} MiB or {MOST_ROWS:,} rows"},
        _BAD_ROWS: {"description": "Rows that the model cannot read; `detail` says why"},
    }

    @app.post(
        "/predict", response_model=answer, responses=refusals, openapi_extra={"requestBody": body}
    )
    async def predict(request: Request) -> JSONResponse:
        """Predict a label, and each label's probability, for every row."""
        if key := next(iter(request.query_params), None):
            raise HTTPException(_BAD_ROWS, f"The address takes no {key!r}. {_RULES_ARE_FIXED}")
        content = await _body_of(request)
        return await asyncio.wrap_future(worker.submit(service.answer, content))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once, even while a prediction is running."""
        return {"status": "ok", "method": model.method, **labels}

    return app


def run(app: FastAPI, listener: socket.socket) -> None:
    """Answer requests until the process is told to end."""
    _Server(uvicorn.Config(app, log_level="warning")).run([listener])


class _Server(uvicorn.Server):
    """As it ends, it finishes the predictions under way, but waits for no stalled client."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        dropping = asyncio.create_task(self._drop_stalled())
        await super().shutdown(sockets)
        dropping.cancel()

    async def _drop_stalled(self) -> None:
        idle: set[Any] = set()
        while True:
            before, idle = idle, set(filter(_waits_for_client, self.server_state.connections))
            for connection in before & idle:
                connection.transport.abort()
            await asyncio.sleep(_PATIENCE_SECONDS)


def _waits_for_client(connection: Any) -> bool:
    cycle = getattr(connection, "cycle", None)
    return bool(cycle is None or cycle.more_body or connection.transport.get_write_buffer_size())


async def _body_of(request: Request) -> bytearray:
    """The body, refused as soon as it is declared or seen to be too large."""
    refusal = HTTPException(
        _TOO_LARGE, f"The body is over {MOST_BYTES // 2**20} MiB. Send fewer rows at a time."
    )
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise refusal
    content = bytearray()
    try:
        async for part in request.stream():
            content += part
            if len(content) > MOST_BYTES:
                raise refusal
    except ClientDisconnect:
        raise HTTPException(_BAD_ROWS, "The connection ended before the body did.") from None
    return content


class _Service:
    """From a request's body to its answer."""

    def __init__(self, model: Model, allow_drift: bool, per_annotator: bool = False) -> None:
        if per_annotator:
            check_personal(model)
        self.allow_drift, self.per_annotator = allow_drift, per_annotator
        options = model.data_options or {}
        # A row may use the names that these columns had in training.
        self.person_keys = {
            "annotator": options.get("annotator", "annotator"),
            "annotator_group": options.get("trained_annotator_group", "annotator_group"),
        }
        self.model, self.labels, encoder = model, model.labels, model.inputs.encoder
        self.kinds = dict(zip(encoder.inputs, encoder.kinds, strict=True)) if encoder else {}
        self.takes_matrix = encoder is None and model.inputs.count > 0
        if encoder is not None:  # so that a pretrained model loads, or fails to, before any request
            images = {name: _BLACK_PIXEL for name, kind in self.kinds.items() if kind == "image"}
            self._decide([dict.fromkeys(self.kinds) | images], allow_drift=True)

    def answer(self, content: bytearray) -> JSONResponse:
        try:
            given = self._rows(content)
            check = self._numbers if self.takes_matrix else self._record
            inputs = [check(row, number) for number, row in enumerate(given)]
            asked = self._asked(given) if self.per_annotator else None
            decided, cautions = self._decide(inputs, self.allow_drift, asked)
        except InputError as error:
            raise HTTPException(_BAD_ROWS, str(error)) from None
        each = map(_predictions, decided.values())
        rows = (dict(zip(decided, row, strict=True)) for row in zip(*each, strict=True))
        predictions = list(map(_ticks if self.model.is_multi_label else _answers, rows))
        if asked is not None:
            pairs = zip(asked.names, predictions, strict=True)
            predictions = [{"annotator": name} | own for name, own in pairs]
            unknown = strangers(self.model, asked.names)
            cautions += [about_strangers(unknown)] if unknown else []
        elif any(head.views for head in self.model.heads.values()):
            cautions += [_FOR_EVERYONE] if any("annotator" in row for row in given) else []
        return JSONResponse(
            {"predictions": predictions} | ({"warnings": cautions} if cautions else {})
        )

    def schema(self) -> dict[str, Any]:
        """The JSON schema of a request to this model."""
        cells = {one.name: one.json_schema for one in self.model.inputs.columns}
        row: dict[str, Any] = {"type": "object", "properties": cells, "required": list(cells)}
        if self.per_annotator:
            name = {"type": ["string", "number", "null"]}
            row["properties"] = dict.fromkeys(self.person_keys, name) | cells
            row["required"] += ["annotator"] * ("annotator" not in cells)
        if self.takes_matrix:
            row = {"type": "array", "items": {"type": "number"}}
            row |= dict.fromkeys(["minItems", "maxItems"], self.model.inputs.count)
        rows = {"type": "array", "items": row, "maxItems": MOST_ROWS}
        return {
            "type": "object",
            "properties": {"rows": rows},
            "required": ["rows"],
            "additionalProperties": False,
        }

    def _rows(self, content: bytearray) -> list[Any]:
        form = _Matrix if self.takes_matrix else _Records
        try:
            rows: list[Any] = form.model_validate_json(content).rows
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "The body"
            shape = "[number, ...]" if self.takes_matrix else '{"column": value}'
            remedy = f'Send {{"rows": [{shape}]}}.'
            if first["type"] == "extra_forbidden":
                raise InputError(
                    f"The key {place!r} is unknown. {remedy} {_RULES_ARE_FIXED}"
                ) from None
            raise InputError(f"{place}: {first['msg']}. {remedy}") from None
        if len(rows) > MOST_ROWS:
            raise HTTPException(_TOO_LARGE, f"Send at most {MOST_ROWS:,} rows at a time.")
        return rows

    def _asked(self, rows: list[dict[str, Any]]) -> Asked | None:
        for number, row in enumerate(rows):
            if "annotator" not in row and self.person_keys["annotator"] not in row:
                raise InputError(
                    f"Row {number} lacks the key 'annotator'. For everyone, give null."
                )
        names, groups = (
            [row.get(key, row.get(trained)) for row in rows]
            for key, trained in self.person_keys.items()
        )
        if any(isinstance(one, list | dict) for one in (*names, *groups)):
            raise InputError("A row takes one annotator, and one group. Repeat it to ask several.")
        return Asked.of(len(rows), names, groups)

    def _numbers(self, row: list[float], number: int) -> list[float]:
        if len(row) != self.model.inputs.count:
            raise InputError(
                f"Row {number} has {len(row)} numbers, but the model takes "
                f"{self.model.inputs.count}."
            )
        return row

    def _record(self, row: dict[str, Any], number: int) -> dict[str, Any]:
        """Only the inputs, and images only as bytes, so that no request can name a file."""
        record = {}
        for name, kind in self.kinds.items():
            # As in a file, `a.0` may be an entry of the list `a`, and `a.b` of the record `a`.
            keys = [name] if name in row or kind == "image" else _stems(name)
            if (key := next((key for key in keys if key in row), None)) is None:
                raise InputError(f"Row {number} lacks the column {name!r}. For a gap, give null.")
            if key == name and isinstance(row[key], dict):
                raise InputError(f"In row {number}, the column {name!r} is a record. Give a value.")
            record[key] = _image(row[key], name, number) if kind == "image" else row[key]
        return record

    def _decide(
        self, rows: list[Any], allow_drift: bool, asked: Asked | None = None
    ) -> tuple[dict[str, Decisions], list[str]]:
        """Where the rules promise something, rows unlike training are deferred, not refused."""
        has_images = "image" in self.kinds.values()
        with (
            nothing_kept(),
            warnings.catch_warnings(record=True, action="always") as caught,
            _images_in_files(rows) if has_images else nullcontext(rows) as readable,
        ):
            given = self.model, readable, len(rows)
            unlike, cause = far_items(*given, allow_drift), unlike_training(*given, allow_drift)
            predicted = predict_each(*given, allow_drift or cause is not None)
            personal = asked and decide_for_people(self.model, readable, predicted, asked)
        cautions = [str(one.message) for one in caught if one.category is InputWarning]
        treated = treatment_of_far_items(self.model)
        # Among a few rows, one that is far out is enough to make the whole seem so.
        if cause and (len(rows) >= _FEW_ROWS or not unlike.any()):
            unlike = np.ones(len(rows), bool)
            cautions.append(f"Every row is {treated}. {cause}")
        elif unlike.any():
            numbers = ", ".join(map(str, np.flatnonzero(unlike)))
            cautions.append(f"These rows are far outside training, and so {treated}: {numbers}.")
        return personal or self.model.apply_rules(predicted, unlike), list(dict.fromkeys(cautions))


def _predictions(decided: Decisions) -> list[dict[str, Any]]:
    labels = decided.labels
    predictions: list[dict[str, Any]] = [
        {"label": labels[chosen], "probabilities": dict(zip(labels, row, strict=True))}
        for chosen, row in zip(decided.chosen, decided.probabilities.tolist(), strict=True)
    ]
    for name, values in decided.further_columns():
        for prediction, value in zip(predictions, values.tolist(), strict=True):
            prediction[name] = list(compress(labels, value)) if name == "set" else value
    return predictions


def _answers(row: dict[str, Any]) -> Any:
    """One row's `Prediction` or `ByQuestion`, from its prediction for each question."""
    return row.get("", {"questions": row})


def _ticks(row: dict[str, Any]) -> Any:
    """One row's `Ticks`, from its yes or no for each label."""
    yes = TICKS[1]
    return {
        "labels": [label for label, one in row.items() if one["label"] == yes],
        "probabilities": {label: one["probabilities"][yes] for label, one in row.items()},
        **{within(label, key): one[key] for label, one in row.items() for key in list(one)[2:]},
    }


@contextmanager
def _images_in_files(rows: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """The rows with paths of our own making, as the model takes them. Errors name the cell."""
    with tempfile.TemporaryDirectory(prefix="softlabel-") as folder:
        with_paths = [dict(row) for row in rows]
        places: dict[str, str] = {}
        for number, row in enumerate(with_paths):
            for name in [name for name, cell in row.items() if isinstance(cell, bytes)]:
                path = Path(folder, f"{len(places)}.image")
                path.write_bytes(row[name])
                row[name], places[str(path)] = str(path), f"in row {number}, column {name!r}"
        try:
            yield with_paths
        except InputError as error:
            message = str(error)
            for name, place in places.items():
                message = message.replace(name, place)
            raise InputError(message) from None


def _stems(name: str) -> list[str]:
    return [name[:place] for place, letter in enumerate(name) if letter == "."]


def _image(cell: Any, name: str, number: int) -> bytes:
    try:
        text = "".join(_DATA_URL.sub("", cell, count=1).split())
        return base64.b64decode(text, validate=True)
    except (TypeError, ValueError):
        raise InputError(
            f"In row {number}, the column {name!r} is not base64. Send the image file's bytes; "
            "the server opens no path or address."
        ) from None
