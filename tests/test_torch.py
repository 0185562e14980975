import numpy as np
import pytest

from softlabel import losses
from softlabel.errors import InputError

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")
modules = pytest.importorskip("softlabel.torch")

PAIRS = [
    (modules.CrossEntropyLoss(), losses.CrossEntropy()),
    (modules.TopCrossEntropyLoss(), losses.TopCrossEntropy()),
    (modules.SquaredErrorLoss(), losses.SquaredError()),
    (modules.L1Loss(), losses.L1()),
    (modules.TopL1Loss(), losses.TopL1()),
    (modules.TopL1Loss(0.7), losses.TopL1(0.7)),
    (modules.EntropyL1Loss(), losses.EntropyL1()),
    (modules.EntropyL1Loss(by_degree=True), losses.EntropyL1(by_degree=True)),
    (modules.RestL1Loss(), losses.RestL1()),
    (modules.RestL1Loss(beyond_margin=True), losses.RestL1(beyond_margin=True)),
    (modules.MarginHingeLoss(), losses.MarginHinge()),
    (modules.RivalHingeLoss(0.2), losses.RivalHinge(0.2)),
    (modules.LDMLLoss(), losses.LDML()),
    (modules.LDMLLoss(rank=1), losses.LDML(rank=1)),
    (modules.LDMLLoss(rank=4), losses.LDML(rank=4)),
    (modules.CADLoss(), losses.CAD()),
    (modules.QFD2Loss(), losses.QFD2()),
    (modules.CJSLoss(), losses.CJS()),
    (modules.MeanL1Loss(), losses.MeanL1()),
    (modules.LDLHRLoss(), losses.ldl_hr()),
    (modules.LDLHRLoss(0.3, 0.2, 0.1), losses.ldl_hr(0.3, 0.2, 0.1)),
    (modules.LDLLDMLLoss(), losses.ldl_ldml()),
    (modules.LDLLDMLLoss(0.5, rank=3), losses.ldl_ldml(0.5, rank=3)),
]
every_module = pytest.mark.parametrize(("module", "core"), PAIRS, ids=[repr(c) for _, c in PAIRS])


def batch(n_labels=5):
    """Rows with zero degrees, ties, near hits, equal scores and huge scores."""
    rng = np.random.default_rng(n_labels)
    counts = rng.multinomial(7, rng.dirichlet(np.ones(n_labels), 60))
    counts[:5] = 0
    counts[:5, -2:] = 1
    y = counts / counts.sum(axis=1, keepdims=True)
    scores = rng.normal(size=y.shape)
    scores[10:30] = np.log(y[10:30] + 0.01) + 0.1 * scores[10:30]
    scores[30:35] = 0.0
    scores[35:38] *= 1e4
    return scores, y


def value_and_gradient(module, scores, y, dtype=torch.float64):
    logits = torch.tensor(scores, dtype=dtype, requires_grad=True)
    value = module(logits, torch.tensor(y))
    value.backward()
    return value.detach(), logits.grad


def test_every_core_term_is_covered():
    terms = {getattr(losses, name) for name in losses.__all__} - {losses.Loss}
    assert {type(core) for _, core in PAIRS} >= {term for term in terms if isinstance(term, type)}


@every_module
@pytest.mark.parametrize("n_labels", [2, 5])
def test_values_and_gradients_match_the_core(module, core, n_labels):
    scores, y = batch(n_labels)
    values, gradient = core(scores, y)
    rows = modules.SoftLabelLoss(core, reduction="none")(torch.tensor(scores), torch.tensor(y))
    np.testing.assert_allclose(rows, values, rtol=1e-10, atol=1e-10)
    mean, slope = value_and_gradient(module, scores, y)
    assert mean.item() == pytest.approx(values.mean())
    np.testing.assert_allclose(slope * len(y), gradient, atol=1e-9)


@every_module
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_low_precision_keeps_its_dtype_and_loses_only_rounding(module, core, dtype):
    scores, y = batch()
    rounded = torch.tensor(scores, dtype=dtype).double().numpy()
    value, slope = value_and_gradient(module, rounded, y, dtype)
    assert value.dtype == slope.dtype == dtype
    assert slope.isfinite().all()
    assert value.item() == pytest.approx(core(rounded, y)[0].mean(), rel=0.01)


@every_module
def test_the_result_is_on_the_device_of_the_input(module, core):
    assert module(torch.zeros(2, 3, device="meta"), torch.eye(3)[:2]).is_meta


def test_autocast_gives_float32():
    layer, loss = torch.nn.Linear(4, 3), modules.LDLHRLoss(reduction="sum")
    with torch.autocast("cpu", torch.float16):
        logits = layer(torch.ones(9000, 4)) + torch.tensor([0, 0, 9], dtype=torch.float16)
        value = loss(logits, torch.zeros(9000, dtype=torch.long))
    assert (logits.dtype, value.dtype) == (torch.float16, torch.float32)
    assert torch.finfo(torch.float16).max < value < torch.inf


def test_class_indices_and_masked_labels_agree_with_pytorch():
    logits, classes = torch.tensor([[1.0, -torch.inf, 0.0], [0.5, 2.0, 1.0]]), torch.tensor([2, 1])
    expected = torch.nn.functional.cross_entropy(logits, classes, reduction="sum")
    torch.testing.assert_close(modules.CrossEntropyLoss(reduction="sum")(logits, classes), expected)


@pytest.mark.parametrize(
    "target",
    [[[3, 1]], [[1.5, -0.5]], [[torch.nan, 1.0]], [2], [-100], [0.5, 0.5], [[0.2, 0.3, 0.5]]],
)
def test_targets_that_are_not_distributions_are_refused(target):
    with pytest.raises(InputError, match="target"):
        modules.LDLLDMLLoss()(torch.zeros(1, 2), torch.tensor(target))


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="reduction"):
        modules.L1Loss(reduction="batchmean")
    with pytest.raises(InputError, match="of your own"):
        modules.SoftLabelLoss(losses.L1() + (lambda scores, y: (scores[:, 0], scores)))
