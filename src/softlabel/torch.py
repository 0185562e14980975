"""The losses of `sl.losses` as PyTorch modules, for training a network of your own.

Each is called as `loss(input, target)`. `input` holds logits, rows x labels. `target` holds one
distribution a row, or one class index a row. Needs the `torch` extra.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, get_args

from softlabel import losses
from softlabel.errors import InputError, import_extra
from softlabel.targets import TIE_TOLERANCE, rounding_allowance

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", extra="torch", purpose="softlabel.torch")

__all__ = [
    "CADLoss",
    "CJSLoss",
    "CrossEntropyLoss",
    "EntropyL1Loss",
    "L1Loss",
    "LDLHRLoss",
    "LDLLDMLLoss",
    "LDMLLoss",
    "MarginHingeLoss",
    "MeanL1Loss",
    "QFD2Loss",
    "RestL1Loss",
    "RivalHingeLoss",
    "SoftLabelLoss",
    "SquaredErrorLoss",
    "TopCrossEntropyLoss",
    "TopL1Loss",
]

_Reduction = Literal["mean", "sum", "none"]


class SoftLabelLoss(torch.nn.Module):
    """Any weighted sum of the built-in terms, such as `CrossEntropy() + 0.1 * MarginHinge()`.

    The result is on the device of `input` and has its dtype. Half precision is computed in
    float32, and under autocast it is returned in float32, as PyTorch's own losses are.

    Attributes:
        check_targets: Whether to refuse rows that are not distributions. The check waits for the
            device; set this to False once the targets are known to be right.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> loss = sl.torch.SoftLabelLoss(sl.losses.TopL1() + 0.1 * sl.losses.RestL1())
        >>> round(loss(logits, d).item(), 3)
        1.525
    """

    def __init__(self, loss: losses.Loss, *, reduction: _Reduction = "mean") -> None:
        super().__init__()
        if reduction not in get_args(_Reduction):
            raise InputError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
        if not isinstance(loss, losses.Loss) or any(
            type(term).__module__ != losses.L1.__module__ for _, term in loss.terms
        ):
            raise InputError(
                f"{loss!r} is not a sum of the terms in sl.losses. Write a loss of your own in "
                "PyTorch, and add its value to this module's."
            )
        self.loss, self.reduction, self.check_targets = loss, reduction, True

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """The loss of each row, reduced as `reduction` says."""
        degrees = _distributions(input, target.to(input.device), self.check_targets)
        working = torch.promote_types(input.dtype, torch.float32)
        # Found before rounding to the working precision, which could make or break a tie.
        top = (degrees >= degrees.amax(dim=1, keepdim=True) - TIE_TOLERANCE).to(working)
        top = top / top.sum(dim=1, keepdim=True)
        degrees = degrees.to(working)
        degrees = degrees / degrees.sum(dim=1, keepdim=True)
        log_p = torch.log_softmax(input.to(working), dim=1)
        parts = [weight * _values(term, log_p, degrees, top) for weight, term in self.loss.terms]
        values = torch.stack(parts).sum(dim=0)
        if self.reduction != "none":
            values = values.mean() if self.reduction == "mean" else values.sum()
        device = input.device.type
        autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        return values if autocast else values.to(input.dtype)

    def extra_repr(self) -> str:
        return f"{self.loss!r}, reduction={self.reduction!r}"


class CrossEntropyLoss(SoftLabelLoss):
    """Cross-entropy to the distribution: `sl.losses.CrossEntropy`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.CrossEntropyLoss()(logits, d).item(), 3)
        1.178
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.CrossEntropy(), reduction=reduction)


class TopCrossEntropyLoss(SoftLabelLoss):
    """Cross-entropy to the top label: `sl.losses.TopCrossEntropy`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.TopCrossEntropyLoss()(logits, d).item(), 3)
        1.386
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.TopCrossEntropy(), reduction=reduction)


class SquaredErrorLoss(SoftLabelLoss):
    """The squared distance to the distribution: `sl.losses.SquaredError`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.SquaredErrorLoss()(logits, d).item(), 3)
        0.105
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.SquaredError(), reduction=reduction)


class L1Loss(SoftLabelLoss):
    """The L1 distance to the distribution: `sl.losses.L1`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.L1Loss()(logits, d).item(), 3)
        0.5
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.L1(), reduction=reduction)


class TopL1Loss(SoftLabelLoss):
    """The L1 distance to the top label's one-hot row: `sl.losses.TopL1`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.TopL1Loss()(logits, d).item(), 3)
        1.5
    """

    def __init__(self, slack: float = 0.0, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.TopL1(slack), reduction=reduction)


class EntropyL1Loss(SoftLabelLoss):
    """The L1 distance, weighted by entropy: `sl.losses.EntropyL1`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.EntropyL1Loss()(logits, d).item(), 3)
        0.515
    """

    def __init__(self, by_degree: bool = False, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.EntropyL1(by_degree), reduction=reduction)


class RestL1Loss(SoftLabelLoss):
    """The L1 distance on all but the top label: `sl.losses.RestL1`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.RestL1Loss()(logits, d).item(), 3)
        0.25
    """

    def __init__(self, beyond_margin: bool = False, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.RestL1(beyond_margin), reduction=reduction)


class MarginHingeLoss(SoftLabelLoss):
    """A hinge on the top label's lead over each other label: `sl.losses.MarginHinge`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.MarginHingeLoss(margin=0.1)(logits, d).item(), 3)
        4.5
    """

    def __init__(self, margin: float = 0.01, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.MarginHinge(margin), reduction=reduction)


class RivalHingeLoss(SoftLabelLoss):
    """A hinge on the top label's lead over its closest rival: `sl.losses.RivalHinge`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.RivalHingeLoss(margin=0.1)(logits, d).item(), 3)
        3.5
    """

    def __init__(self, margin: float = 0.01, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.RivalHinge(margin), reduction=reduction)


class LDMLLoss(SoftLabelLoss):
    """The label distribution margin loss: `sl.losses.LDML`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.LDMLLoss()(logits, d).item(), 3)
        0.5
    """

    def __init__(self, rank: int = 2, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.LDML(rank), reduction=reduction)


class CADLoss(SoftLabelLoss):
    """The earth mover's distance, for ordered labels: `sl.losses.CAD`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.CADLoss()(logits, d).item(), 3)
        0.3
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.CAD(), reduction=reduction)


class QFD2Loss(SoftLabelLoss):
    """The squared distance between running sums, for ordered labels: `sl.losses.QFD2`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.QFD2Loss()(logits, d).item(), 3)
        0.065
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.QFD2(), reduction=reduction)


class CJSLoss(SoftLabelLoss):
    """The Jensen-Shannon divergence of running sums, for ordered labels: `sl.losses.CJS`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.CJSLoss()(logits, d).item(), 3)
        0.022
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.CJS(), reduction=reduction)


class MeanL1Loss(SoftLabelLoss):
    """The error of the mean, for ordered labels: `sl.losses.MeanL1`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.MeanL1Loss()(logits, d).item(), 3)
        0.3
    """

    def __init__(self, *, reduction: _Reduction = "mean") -> None:
        super().__init__(losses.MeanL1(), reduction=reduction)


class LDLHRLoss(SoftLabelLoss):
    """LDL-HR's objective, without its weight penalty: `sl.losses.ldl_hr`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.LDLHRLoss(margin=0.1)(logits, d).item(), 3)
        1.975
    """

    def __init__(
        self,
        margin_weight: float = 0.1,
        rest_weight: float = 0.1,
        margin: float = 0.01,
        *,
        reduction: _Reduction = "mean",
    ) -> None:
        super().__init__(losses.ldl_hr(margin_weight, rest_weight, margin), reduction=reduction)


class LDLLDMLLoss(SoftLabelLoss):
    """LDL-LDML's objective: `sl.losses.ldl_ldml`.

    Examples:
        >>> logits, d = torch.tensor([[0.25, 0.5, 0.25]]).log(), torch.tensor([[0.5, 0.3, 0.2]])
        >>> round(sl.torch.LDLLDMLLoss()(logits, d).item(), 3)
        1.886
    """

    def __init__(
        self, ldml_weight: float = 1.0, rank: int = 2, *, reduction: _Reduction = "mean"
    ) -> None:
        super().__init__(losses.ldl_ldml(ldml_weight, rank), reduction=reduction)


def _distributions(input: torch.Tensor, target: torch.Tensor, check: bool) -> torch.Tensor:
    if input.ndim != 2 or input.shape[1] < 2 or not input.is_floating_point():
        raise InputError(
            f"input is {input.dtype} of shape {tuple(input.shape)}. Give floating-point logits "
            "first, as rows x labels with at least two labels, and the target second."
        )
    if target.shape == input.shape[:1] and not target.is_floating_point():
        target = (target[:, None] == torch.arange(input.shape[1], device=input.device)).float()
    if target.shape != input.shape:
        raise InputError(
            f"target has shape {tuple(target.shape)} but input has {tuple(input.shape)}. Give one "
            "distribution, or one integer class index, for each row."
        )
    target = target.to(torch.promote_types(target.dtype, torch.float32))
    if check and not target.is_meta:
        allowance = rounding_allowance(input.shape[1])
        sums_to_one = (target.sum(dim=1) - 1).abs() <= allowance
        if not (valid := sums_to_one & (target >= 0).all(dim=1)).all():
            raise InputError(
                f"Row {int(valid.int().argmin())} of target is neither a distribution nor a class "
                f"index below {input.shape[1]}. Divide counts by their sum, and pass a teacher's "
                "logits through a softmax."
            )
    return target


def _values(
    term: losses.Loss, log_p: torch.Tensor, d: torch.Tensor, top: torch.Tensor
) -> torch.Tensor:
    """One term's value for each row, in the notation of `sl.losses`.

    `top` holds each label's share of being t. A term is worked out for every t, and then weighed.
    """
    p = log_p.exp()
    match term:
        case losses.CrossEntropy():
            # A label that is masked with a logit of -inf costs nothing at degree 0.
            return -(d * log_p.masked_fill(d == 0, 0.0)).sum(dim=1)
        case losses.TopCrossEntropy():
            return -(top * log_p.masked_fill(top == 0, 0.0)).sum(dim=1)
        case losses.SquaredError():
            return (p - d).square().sum(dim=1)
        case losses.L1():
            return (p - d).abs().sum(dim=1)
        case losses.TopL1(slack):
            return (top * (2 * (1 - p) - slack).clamp(min=0)).sum(dim=1)
        case losses.EntropyL1(by_degree):
            entropy = -(d * d.masked_fill(d == 0, 1.0).log()).sum(dim=1)
            return entropy * ((p - d).abs() * (d if by_degree else 1.0)).sum(dim=1)
        case losses.RestL1(beyond_margin):
            rest = (p - d).abs().sum(dim=1, keepdim=True) - (p - d).abs()
            rest = (rest - _margin(d, 2)[:, None]).clamp(min=0) if beyond_margin else rest
            return (top * rest).sum(dim=1)
        case losses.MarginHinge(margin):
            return _over_top(p, top, lambda lead: (1 - lead / margin).relu().sum(dim=1))
        case losses.RivalHinge(margin):
            return _over_top(p, top, lambda lead: (1 - lead.amin(dim=1) / margin).relu())
        case losses.LDML(rank):
            distance = (p - d).abs().sum(dim=1)
            return distance * (distance > _margin(d, rank))
        case losses.CAD():
            return _running(p - d).abs().sum(dim=1)
        case losses.QFD2():
            return 2 * _running(p - d).square().mean(dim=1)
        case losses.CJS():
            a, b = _running(p).clamp(min=1e-12), _running(d).clamp(min=1e-12)
            middle = (a + b) / 2
            return (a * (a / middle).log() + b * (b / middle).log()).sum(dim=1) / 2
        case losses.MeanL1():
            return _running(p - d).sum(dim=1).abs()
    raise InputError(f"{term!r} has no PyTorch form. Use the terms in sl.losses.")


def _over_top(
    p: torch.Tensor, top: torch.Tensor, value: Callable[[torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """The mean over t of `value`, which takes t's lead over each label: infinite over itself."""
    # Only the number of turns waits for the device. A meta tensor has no values, and takes one.
    turns = 1 if top.is_meta or not len(top) else int((top > 0).sum(dim=1).max())
    shares, columns = top.topk(turns, dim=1)
    leads = ((p.gather(1, t) - p).scatter(1, t, torch.inf) for t in columns.split(1, dim=1))
    return (shares * torch.stack([value(lead) for lead in leads], dim=1)).sum(dim=1)


def _running(rows: torch.Tensor) -> torch.Tensor:
    """Each row's running sums, without the last, in which distributions never differ."""
    return rows.cumsum(dim=1)[:, :-1]


def _margin(d: torch.Tensor, k: int) -> torch.Tensor:
    """The k-th largest degree minus the next. Degrees past the last label count as 0."""
    largest = d.topk(min(k + 1, d.shape[1]), dim=1).values
    largest = torch.nn.functional.pad(largest, (0, k + 1 - largest.shape[1]))
    return largest[:, k - 1] - largest[:, k]
