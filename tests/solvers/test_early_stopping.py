import pytest

from softlabel.solvers.early_stopping import LearningCurve


@pytest.mark.parametrize(
    ("losses", "smallest_gain", "best", "last"),
    [
        ([5, 4, 4, 6, 1], 0.0, 2, 4),
        ([5, 4, 3.99, 3.98, 3.97], 0.01, 2, 4),
        ([*range(20, 10, -1), *[12] * 9], 0.0, 10, 15),
    ],
)
def test_training_ends_once_the_best_epoch_is_clearly_passed(losses, smallest_gain, best, last):
    curve = LearningCurve(2, smallest_gain)
    while not curve.is_over:
        curve.add(losses[len(curve.losses)])
    assert (curve.best, len(curve.losses)) == (best, last)
