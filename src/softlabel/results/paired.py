"""The test by which `compare` tells two methods apart on one data set."""

import numpy as np
from scipy.stats import t

from softlabel import stats
from softlabel._types import Array

# Nadeau and Bengio allow for splits that share test items, but not for their sharing training
# items. With their term alone, 95% intervals cover as little as 89%: benchmarks/false_positives.py.
_SHARED_TRAINING = 1.5


def paired_test(
    gaps: Array, test_to_train: float, n_groups: int, n_judged: float = np.inf
) -> stats.PairedTest:
    """The corrected t-test on a gap for each split, or for each lot of a fixed test set.

    For a metric of labels, `n_judged` is the number of different test items. Two methods may
    differ on so few that none was tested, so one more item is allowed for in either's favour.
    """
    # Splits of a few groups repeat each other, and so hide a part of the groups' spread.
    overlap = _SHARED_TRAINING * test_to_train * n_groups / max(n_groups - 2, 1)
    most = n_groups - 1 if test_to_train else None
    plain = stats.paired_t(gaps, test_to_train=overlap, max_freedom=most)
    if len(gaps) < 2 or n_judged == np.inf:
        return plain
    freedom = min(len(gaps) - 1, most or len(gaps))
    width = float(t.isf(stats.LEVEL / 2, freedom))
    error = float(np.hypot((plain.high - plain.mean) / width, np.sqrt(2) / n_judged))
    p_value = max(plain.p_value, float(2 * t.sf(abs(plain.mean) / error, freedom)))
    return stats.PairedTest(
        plain.mean, plain.mean - width * error, plain.mean + width * error, p_value
    )
