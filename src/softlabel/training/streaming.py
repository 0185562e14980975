"""Training a network on a folder of Parquet files that need not fit in memory."""

import copy
import os
import pickle
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from softlabel import metrics
from softlabel._progress import say, track
from softlabel._types import Array
from softlabel.columns.kinds import TypedFrame
from softlabel.columns.repeats import item_hashes, items_across_groups_error
from softlabel.data import Data, DataOptions
from softlabel.data.people import remembered
from softlabel.data.scale import scale_of
from softlabel.errors import InputError
from softlabel.estimators.base import adopt
from softlabel.io.notes import tell
from softlabel.model.decisions import HeldOut
from softlabel.solvers.calibration import fit_calibration
from softlabel.solvers.early_stopping import LearningCurve
from softlabel.targets import prior_of_totals

_PIECES = 16  # of each chunk; also how many pieces make a batch
_MOST_PASSES = 20
_PATIENCE = 2  # in passes, which on large data are long
_SMALLEST_GAIN = 1e-3
_SLOWDOWN = 0.25
_MOST_VALUES_TO_CALIBRATE = 2**20


@dataclass(frozen=True)
class _Piece:
    path: Path
    slot: int
    rows: int
    items: Array  # each row's hash; none unless groups, and not items, decide the slots


def fit_stream(
    network: Any,
    chunks: Iterable[Data],
    scratch: str | os.PathLike[str] | None = None,
    *,
    calibrate: bool = True,
) -> tuple[Any, int]:
    """Train a copy of `network` by `partial_fit`, in memory that barely grows with the data.

    Files are often sorted by time or by label, and a network that met them in order would forget
    the start. So each chunk is dealt into pieces on disk, under `scratch`, and every batch of
    every pass mixes pieces from all over the data. Returns the model, and the number of items.
    """
    model, rng = clone(network), np.random.default_rng(network.random_state)
    with tempfile.TemporaryDirectory(dir=scratch, prefix=".softlabel-") as folder:
        pieces, options, prior = _deal(chunks, Path(folder), rng)
        items = sum(piece.rows for piece in pieces)
        training, held_out = _split(pieces) if model.early_stopping or calibrate else (pieces, [])
        passes = model.max_epochs
        if model.early_stopping:
            model, passes = _train_until_stalled(model, training, held_out, rng)
        else:
            for number in range(1, passes + 1):
                _train_pass(model, training, number, rng)
        scale = scale_of(model.model_.labels[""], options)
        whole = model.model_.with_head(prior=prior, scale=scale)
        adopt(model, replace(whole, data_options=remembered(options)))
        if calibrate:
            _calibrate(model, held_out, rng)
        if held_out:
            say(f"After {passes} passes: {model.metric} {_score(model, held_out):.4f} held out.")
        return model, items


def _calibrate(model: Any, held_out: list[_Piece], rng: np.random.Generator) -> None:
    """Give the model its calibration and its held-out scores, from a sample of the pieces' rows."""
    share = _MOST_VALUES_TO_CALIBRATE / len(model.classes_) / sum(p.rows for p in held_out)
    parts = []
    for X, y, *others in _batches(held_out):
        kept = rng.random(len(y)) < share
        whole = model.predict_proba(X, allow_drift=True), y.to_numpy(), *others
        parts.append([part[kept] for part in whole])
    predicted, shares, weights, groups, votes = map(np.concatenate, zip(*parts, strict=True))
    calibration = fit_calibration(predicted, shares, weights, model.prior_)
    scores = HeldOut.of(calibration.apply(predicted), shares, groups, votes)
    adopt(model, model.model_.with_head(calibration=calibration, held_out=scores))


def _deal(
    chunks: Iterable[Data], folder: Path, rng: np.random.Generator
) -> tuple[list[_Piece], DataOptions, Array]:
    """The pieces, how the data was read, and its prior."""
    pieces: list[_Piece] = []
    totals, largest = [], []
    options = DataOptions()
    with track("Reading and shuffling, items") as advance:
        for data in chunks:
            tell(data.notes)
            if not data.features:
                raise InputError(
                    f"{data.name} has no input columns to learn from. Add some with --join."
                )
            options, y, items = data.options, data.named_y, item_hashes(data.X, rng)
            # A group, or else an item, has the same slot in every chunk.
            groups = items if data.groups is None else _group_hashes(data.groups)
            slots = groups % _PIECES
            votes = np.ones(len(y)) if data.counts is None else data.counts.sum(axis=1)
            weights = np.ones(len(y)) if data.weights is None else data.weights
            totals.append(weights @ data.y)
            largest.append((weights[:, None] * data.y).max(axis=0))
            whole = data.X, y, weights, groups, votes
            for slot in np.unique(slots).tolist():
                rows = np.flatnonzero(slots == slot)
                own = items[rows[:0] if data.groups is None else rows]
                pieces.append(_Piece(folder / str(len(pieces)), slot, len(rows), own))
                pieces[-1].path.write_bytes(pickle.dumps([part[rows] for part in whole]))
            advance(len(y))
    return pieces, options, prior_of_totals(np.sum(totals, axis=0), np.max(largest, axis=0))


def _group_hashes(groups: Array) -> Array:
    return np.array([zlib.crc32(str(group).encode()) for group in groups])


def _without_copies(held_out: list[_Piece], training: list[_Piece]) -> list[_Piece]:
    """The held-out pieces, less the items that also stand in a group that is trained on."""
    held = np.concatenate([piece.items for piece in held_out])
    if not len(held):
        return held_out
    distinct, codes = np.unique(held, return_inverse=True)
    is_trained = np.zeros(len(distinct), bool)
    for piece in training:  # one at a time, since `isin` would copy them all
        places = np.searchsorted(distinct, piece.items).clip(max=len(distinct) - 1)
        is_trained[places[distinct[places] == piece.items]] = True
    is_new = ~is_trained[codes]
    if is_new.mean() < 0.5:
        raise items_across_groups_error()
    kept = []
    ends = np.cumsum([piece.rows for piece in held_out])
    for piece, mask in zip(held_out, np.split(is_new, ends[:-1]), strict=True):
        if len(rows := np.flatnonzero(mask)):
            parts = pickle.loads(piece.path.read_bytes())
            piece.path.write_bytes(pickle.dumps([part[rows] for part in parts]))
            kept.append(_Piece(piece.path, piece.slot, len(rows), piece.items[rows]))
    return kept


def _split(pieces: list[_Piece]) -> tuple[list[_Piece], list[_Piece]]:
    """The pieces to train on, and those to hold out."""
    slot = min(piece.slot for piece in pieces)
    held_out = [piece for piece in pieces if piece.slot == slot]
    training = [piece for piece in pieces if piece.slot != slot]
    if not training:
        raise InputError(
            "There are too few groups to hold some out. Leave out --group, or give "
            "--no-calibrate --set early_stopping=false --set max_epochs=N."
        )
    return training, _without_copies(held_out, training)


def _train_until_stalled(
    model: Any, training: list[_Piece], held_out: list[_Piece], rng: np.random.Generator
) -> tuple[Any, int]:
    """Slow down whenever a pass gains nothing. Returns the best pass's model, and the passes."""
    curve, first_rate = LearningCurve(_PATIENCE, _SMALLEST_GAIN), model.learning_rate
    while len(curve.losses) < min(model.max_epochs, _MOST_PASSES) and not curve.is_over:
        _train_pass(model, training, len(curve.losses) + 1, rng)
        if curve.add(_score(model, held_out)):
            best = copy.deepcopy(model)
        else:
            model.set_params(learning_rate=model.learning_rate * _SLOWDOWN)
    return best.set_params(learning_rate=first_rate), len(curve.losses)


def _train_pass(model: Any, pieces: list[_Piece], number: int, rng: np.random.Generator) -> None:
    with track(f"Pass {number}, items", sum(piece.rows for piece in pieces)) as advance:
        for X, y, weights, *_ in _batches(
            [pieces[index] for index in rng.permutation(len(pieces))]
        ):
            model.partial_fit(X, y, sample_weight=weights)
            advance(len(y))


def _score(model: Any, pieces: list[_Piece]) -> float:
    metric = metrics.named(model.metric)
    total = sum(
        len(y) * metric(y, model.predict_proba(X, allow_drift=True))
        for X, y, *_ in _batches(pieces)
    )
    return total / sum(piece.rows for piece in pieces)


def _batches(pieces: list[_Piece]) -> Iterator[tuple[Any, ...]]:
    """Inputs, distributions, weights, hashes of groups or else of items, and numbers of votes."""
    # Every n-th piece, so that the batches are of like size and no tiny one comes last.
    n_batches = -(-len(pieces) // _PIECES)
    for first in range(n_batches):
        parts = [pickle.loads(piece.path.read_bytes()) for piece in pieces[first::n_batches]]
        X, y, *others = zip(*parts, strict=True)
        inputs = TypedFrame.of(pl.concat(X, how="vertical_relaxed"), X[0].learned)
        yield inputs, pl.concat(y), *map(np.concatenate, others)
