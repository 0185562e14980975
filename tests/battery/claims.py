"""What the battery's tests share: the seeds of their draws, and how a rate is judged.

The battery draws data from known processes. It holds each figure that the product claims to fresh
data from the same process, and checks that what must not matter does not.
`benchmarks/battery.py` runs it with more draws, or with other seeds.
"""

import os

import numpy as np
from scipy import stats

SCALE = float(os.environ.get("BATTERY_SCALE", 1))
FIRST_SEED = int(os.environ.get("BATTERY_SEED", 0))
# A sound claim fails a check this seldom, whichever seeds are drawn.
_FALSE_ALARMS = 0.001


def draws(count):
    """A generator of random numbers for each of `count` draws; more in the long form."""
    return [np.random.default_rng([FIRST_SEED, draw]) for draw in range(round(count * SCALE))]


def report(what, figure):
    """Shows a measured figure in the long form."""
    print(f"\nmeasured: {what}: {figure:.4f}")


def assert_at_most(rate, events, what):
    """Fails if these independent events happened more often than `rate` can explain."""
    events = np.ravel(events)
    report(f"{what}, in {len(events)}", events.mean())
    chance = stats.binom.sf(events.sum() - 1, len(events), rate)
    assert chance > _FALSE_ALARMS, f"{what}: {events.sum()} of {len(events)}, over {rate}"
