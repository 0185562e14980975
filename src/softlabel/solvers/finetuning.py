"""Training a pretrained model, and a linear head on it, with any of the losses."""

import math
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from softlabel import metrics
from softlabel._progress import track
from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.losses import Loss
from softlabel.model.layers import Linear
from softlabel.pretrained.backbone import Backbone
from softlabel.pretrained.tuned import summaries
from softlabel.solvers.calibration import fit_calibration

_FEWEST_EPOCHS, _MOST_EPOCHS, _ENOUGH_STEPS = 3, 12, 300
_PATIENCE = 2
_WARM_UP = 0.1
_HEAD_RATE = 1e-3
# For the top layer of a model 384 wide. Wider ones need less, and image models forget sooner.
_RATES = {"text": 1e-4, "image": 2e-5}
_FROZEN_SHARE, _LOWEST_SHARE_OF_RATE, _LEVELS = 1 / 6, 0.15, 12
_BATCHES_SORTED_TOGETHER = 50
_ROWS_FOR_CENTRE = 64


@dataclass(frozen=True)
class FineTuning:
    """The settings. None picks the epochs by the rows, and the rate by the model."""

    loss: Loss
    max_epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int = 16
    deadline: float = math.inf


@dataclass(frozen=True)
class Examples:
    """Texts or paths of images, with their distributions and weights."""

    inputs: Sequence[str]
    y: Array
    weights: Array


@dataclass(frozen=True)
class Checkpoint:
    """The state after an epoch, with its predictions for the held-out rows and their KL."""

    weights: dict[str, Array]
    head: Linear
    held_out: Array
    score: float
    epochs: int


def finetune(
    backbone: Backbone,
    train: Examples,
    held: Examples,
    settings: FineTuning,
    rng: np.random.Generator,
) -> Checkpoint:
    """Train `backbone` in place, and return the epoch that did best on `held`."""
    steps_each = math.ceil(len(train.y) / settings.batch_size)
    usual = int(np.clip(math.ceil(_ENOUGH_STEPS / steps_each), _FEWEST_EPOCHS, _MOST_EPOCHS))
    epochs = settings.max_epochs or usual
    torch, best, lengths = backbone.torch, None, backbone.sizes(train.inputs)
    with torch.random.fork_rng(), track("Fine-tuning, steps", epochs * steps_each) as advance:
        torch.manual_seed(int(rng.integers(2**31)))
        trainer = _Trainer(backbone, train, settings, epochs * steps_each, rng)
        for epoch in range(1, epochs + 1):
            for rows in _batches(lengths, settings.batch_size, rng):
                trainer.step(rows)
                advance()
                if trainer.progress >= 1:
                    break
            reached = trainer.checkpoint(held, epoch)
            best = reached if best is None or reached.score < best.score else best
            if trainer.progress >= 1 or epoch - best.epochs >= _PATIENCE:
                break
    if trainer.steps < steps_each:
        warnings.warn(
            f"In its time, fine-tuning saw only {trainer.steps / steps_each:.0%} of the rows. "
            "Raise it, or use frozen features.",
            stacklevel=2,
        )
    assert best is not None
    return best


class _Trainer:
    """AdamW with a warm-up and a linear decay, which ends with the steps or with the time."""

    def __init__(
        self, backbone: Backbone, train: Examples, settings: FineTuning, n_steps: int,
        rng: np.random.Generator,
    ) -> None:  # fmt: skip
        torch, model = backbone.torch, backbone.model
        self.backbone, self.train, self.settings = backbone, train, settings
        self.n_steps, self.steps, self.started = n_steps, 0, time.monotonic()
        # Embeddings have a large part in common, which would only slow the head down.
        sample = rng.permutation(len(train.y))[:_ROWS_FOR_CENTRE]
        self.centre = summaries(backbone, [train.inputs[row] for row in sample]).mean(axis=0)
        prior = np.average(train.y, axis=0, weights=train.weights)
        self.coef = torch.zeros((len(prior), len(self.centre)), device=model.device)
        self.intercept = torch.tensor(
            np.log(prior + 1e-4), dtype=torch.float32, device=model.device
        )
        rate = (
            settings.learning_rate or _RATES[backbone.kind] * min(1, 384 / len(self.centre)) ** 1.5
        )
        levels = _levels(backbone)
        self.frozen = {name for name, one in model.named_parameters() if not one.requires_grad}
        self.parameters = [one for level in levels.values() for one in level]
        self.rates = [*(rate * _LOWEST_SHARE_OF_RATE ** (1 - at) for at in levels), _HEAD_RATE]
        head = [self.coef.requires_grad_(), self.intercept.requires_grad_()]
        groups = [{"params": group} for group in (*levels.values(), head)]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    @property
    def progress(self) -> float:
        """The share of the steps, or of the time, that has been used."""
        seconds = max(self.settings.deadline - self.started, 1e-9)
        return max(self.steps / self.n_steps, (time.monotonic() - self.started) / seconds)

    def step(self, rows: Array) -> None:
        backbone, train, torch = self.backbone, self.train, self.backbone.torch
        backbone.model.train()
        with backbone.mixed_precision():
            features = backbone.summary(backbone.prepared([train.inputs[row] for row in rows]))
        scores = (features - features.new_tensor(self.centre)) @ self.coef.T + self.intercept
        if not torch.isfinite(scores).all():
            raise InputError("Fine-tuning diverged. Give it a smaller learning_rate.")
        _, slopes = self.settings.loss(scores.detach().cpu().double().numpy(), train.y[rows])
        shares = train.weights[rows, None] / (train.weights.mean() * self.settings.batch_size)
        scores.backward(scores.new_tensor(slopes * shares))
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        done = min(self.progress + 0.5 / self.n_steps, 1)
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.steps += 1

    def checkpoint(self, held: Examples, epoch: int) -> Checkpoint:
        self.backbone.model.eval()
        coef = _array(self.coef)
        head = Linear(coef, _array(self.intercept) - coef @ self.centre, "softmax")
        predicted = head.predict_proba(summaries(self.backbone, held.inputs))
        # Judged as it will be used: a loss that makes a model too sure is not punished for that.
        calibrated = fit_calibration(predicted, held.y, held.weights).apply(predicted)
        state = self.backbone.model.state_dict()
        weights = {name: _array(one) for name, one in state.items() if name not in self.frozen}
        return Checkpoint(
            weights, head, predicted, metrics.kl_divergence(held.y, calibrated), epoch
        )


def _levels(backbone: Backbone) -> dict[float, list[Any]]:
    """Freeze the start of the model, and group the other parameters by their height, up to 1.

    Low layers hold what every task needs, and a few thousand noisy votes would only spoil it.
    """
    model, levels = backbone.model, defaultdict(list)
    if backbone.kind == "text" and model.config is not None:  # most words never occur in training
        model.transformers_model.get_input_embeddings().requires_grad_(False)
    parameters = [one for one in model.parameters() if one.requires_grad]
    sizes = np.array([one.numel() for one in parameters])
    for one, height in zip(parameters, (sizes.cumsum() - sizes / 2) / sizes.sum(), strict=True):
        if one.requires_grad_(bool(height > _FROZEN_SHARE)).requires_grad:
            levels[math.ceil(height * _LEVELS) / _LEVELS].append(one)
    return levels


def _batches(lengths: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Random batches, each of texts of like length, so that little of the work is on padding."""
    order = rng.permutation(len(lengths))
    batches: list[Array] = []
    for start in range(0, len(order), size * _BATCHES_SORTED_TOGETHER):
        rows = order[start : start + size * _BATCHES_SORTED_TOGETHER]
        rows = rows[np.argsort(lengths[rows], kind="stable")]
        batches += np.split(rows, range(size, len(rows), size))
    return (batches[index] for index in rng.permutation(len(batches)))


def _array(tensor: Any) -> Array:
    return np.array(tensor.detach().cpu().numpy())
