"""A model behind HTTP. Needs the `serve` extra."""

import asyncio
import base64
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from softlabel._types import Array
from softlabel._version import __version__
from softlabel.data.counting.multilabel import TICKS
from softlabel.errors import InputError, InputWarning
from softlabel.experiment.predict import predict_each
from softlabel.model.fitted import Model
from softlabel.pretrained.feature_cache import nothing_kept
from softlabel.targets import top_label

MOST_BYTES, MOST_ROWS = 16 * 2**20, 10_000
_TOO_LARGE, _BAD_ROWS = 413, 422
_MOST_LEVELS_SHOWN = 20
_BLACK_PIXEL = b"P6 1 1 255 \0\0\0"
_CELLS: dict[str, dict[str, Any]] = {
    "number": {"type": ["number", "string", "null"], "examples": [1.5]},
    "category": {"type": ["string", "number", "boolean", "null"]},
    "text": {"type": ["string", "null"]},
    "date": {"type": ["string", "null"], "examples": ["2024-03-31T18:30:00"]},
    "image": {"type": "string", "contentEncoding": "base64"},
}


class _Records(BaseModel):
    rows: Annotated[list[dict[str, Any]], Field(fail_fast=True)]


class _Matrix(BaseModel):
    rows: Annotated[list[Annotated[list[float], Field(fail_fast=True)]], Field(fail_fast=True)]


class Prediction(BaseModel):
    """The most probable label, and the probability of each."""

    label: str
    probabilities: dict[str, float]


class Ticks(BaseModel):
    """The labels that most annotators would tick, and the chance that one ticks each."""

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


def create_app(model: Model, allow_drift: bool = False) -> FastAPI:
    """The web application: /predict, /health, and their description at /docs."""
    app = FastAPI(title="softlabel", summary=model.method, version=__version__, redoc_url=None)
    service = _Service(model, allow_drift)
    answer: Any
    labels: dict[str, Any]
    if model.is_multi_label:
        answer, labels = Answer[Ticks], {"labels": list(service.labels)}
    elif model.has_questions:
        answer, labels = Answer[ByQuestion], {"questions": service.labels}
    else:
        answer, labels = Answer[Prediction], {"labels": service.labels[""]}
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
        content = await _body_of(request)
        return await asyncio.wrap_future(worker.submit(service.answer, content))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once, even while a prediction is running."""
        return {"status": "ok", "method": model.method, **labels}

    return app


async def _body_of(request: Request) -> bytearray:
    """The body, refused as soon as it is declared or seen to be too large."""
    refusal = HTTPException(
        _TOO_LARGE, f"The body is over {MOST_BYTES // 2**20} MiB. Send fewer rows at a time."
    )
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise refusal
    content = bytearray()
    async for part in request.stream():
        content += part
        if len(content) > MOST_BYTES:
            raise refusal
    return content


class _Service:
    """From a request's body to its answer."""

    def __init__(self, model: Model, allow_drift: bool) -> None:
        self.allow_drift = allow_drift
        self.model, self.labels, encoder = model, model.labels, model.inputs.encoder
        self.kinds = dict(zip(encoder.inputs, encoder.kinds, strict=True)) if encoder else {}
        self.takes_matrix = encoder is None and model.inputs.count > 0
        if encoder is not None:  # so that a pretrained model loads, or fails to, before any request
            images = {name: _BLACK_PIXEL for name, kind in self.kinds.items() if kind == "image"}
            self._predict([dict.fromkeys(self.kinds) | images])

    def answer(self, content: bytearray) -> JSONResponse:
        try:
            predicted, cautions = self._predict(self._rows(content))
        except InputError as error:
            raise HTTPException(_BAD_ROWS, str(error)) from None
        each = [_predictions(self.labels[question], p) for question, p in predicted.items()]
        rows = (dict(zip(predicted, row, strict=True)) for row in zip(*each, strict=True))
        predictions = list(map(_ticks if self.model.is_multi_label else _answers, rows))
        return JSONResponse(
            {"predictions": predictions} | ({"warnings": cautions} if cautions else {})
        )

    def schema(self) -> dict[str, Any]:
        """The JSON schema of a request to this model."""
        cells = {name: dict(_CELLS[kind]) for name, kind in self.kinds.items()}
        for part in self.model.inputs.encoder.categories if self.model.inputs.encoder else ():
            cells[part.column]["examples"] = part.levels[:_MOST_LEVELS_SHOWN]
        row: dict[str, Any] = {"type": "object", "properties": cells, "required": list(cells)}
        if self.takes_matrix:
            row = {"type": "array", "items": {"type": "number"}}
            row |= dict.fromkeys(["minItems", "maxItems"], self.model.inputs.count)
        rows = {"type": "array", "items": row, "maxItems": MOST_ROWS}
        return {"type": "object", "properties": {"rows": rows}, "required": ["rows"]}

    def _rows(self, content: bytearray) -> list[Any]:
        form = _Matrix if self.takes_matrix else _Records
        try:
            rows: list[Any] = form.model_validate_json(content).rows
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "The body"
            shape = "[number, ...]" if self.takes_matrix else '{"column": value}'
            raise InputError(f'{place}: {first["msg"]}. Send {{"rows": [{shape}]}}.') from None
        if len(rows) > MOST_ROWS:
            raise HTTPException(_TOO_LARGE, f"Send at most {MOST_ROWS:,} rows at a time.")
        check = self._numbers if self.takes_matrix else self._record
        return [check(row, number) for number, row in enumerate(rows)]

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

    def _predict(self, rows: list[Any]) -> tuple[dict[str, Array], list[str]]:
        has_images = "image" in self.kinds.values()
        with (
            nothing_kept(),
            warnings.catch_warnings(record=True, action="always") as caught,
            _images_in_files(rows) if has_images else nullcontext(rows) as readable,
        ):
            predicted = predict_each(self.model, readable, len(rows), self.allow_drift)
        return predicted, [str(one.message) for one in caught if one.category is InputWarning]


def _predictions(labels: list[str], probabilities: Array) -> list[dict[str, Any]]:
    return [
        {"label": labels[top], "probabilities": dict(zip(labels, row, strict=True))}
        for top, row in zip(top_label(probabilities), probabilities.tolist(), strict=True)
    ]


def _answers(row: dict[str, Any]) -> Any:
    """One row's `Prediction` or `ByQuestion`, from its prediction for each question."""
    return row.get("", {"questions": row})


def _ticks(row: dict[str, Any]) -> Any:
    """One row's `Ticks`, from its yes or no for each label."""
    yes = TICKS[1]
    return {
        "labels": [label for label, one in row.items() if one["label"] == yes],
        "probabilities": {label: one["probabilities"][yes] for label, one in row.items()},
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
        return base64.b64decode(cell, validate=True)
    except (TypeError, ValueError):
        raise InputError(
            f"In row {number}, the column {name!r} is not base64. Send the image file's bytes; "
            "the server opens no path or address."
        ) from None
