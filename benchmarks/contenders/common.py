"""What every contender shares: the data, the objectives that judge them, and the timing.

A contender is a script with a table of fits. It runs in its own process and environment, is given
one job as JSON, and prints one result as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np
from scipy.io import loadmat
from scipy.special import log_softmax

SA_ALPHA = 0.01
HR_ALPHA, HR_MARGIN_WEIGHT, HR_REST_WEIGHT, HR_MARGIN = 0.001, 0.1, 0.1, 0.01


def load(path):
    content = loadmat(path)
    X, y = (np.ascontiguousarray(content[key], np.float64) for key in ("features", "labels"))
    return X, y / y.sum(axis=1, keepdims=True)


def sa_bfgs_objective(X, y, coef, intercept):
    logs = log_softmax(X @ coef.T + intercept, axis=1)
    return float(-(y * logs).sum() + SA_ALPHA / 2 * (coef**2).sum())


def ldl_hr_value_and_gradient(X, y, hot, coef, intercept):
    """Eq. 10 in plain NumPy."""
    scores = X @ coef.T + intercept
    p = np.exp(scores - scores.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    rest = 1 - hot
    hinge = np.maximum(1 - ((p * hot).sum(axis=1, keepdims=True) - p) / HR_MARGIN, 0) * rest
    value = np.abs(p - hot).sum() + HR_MARGIN_WEIGHT * hinge.sum()
    value += HR_REST_WEIGHT * (np.abs(p - y) * rest).sum() + HR_ALPHA / 2 * (coef**2).sum()
    active = (hinge > 0) * (HR_MARGIN_WEIGHT / HR_MARGIN)
    slope = np.sign(p - hot) + active - hot * active.sum(axis=1, keepdims=True)
    slope += HR_REST_WEIGHT * np.sign(p - y) * rest
    error = p * (slope - (p * slope).sum(axis=1, keepdims=True))
    return float(value), error.T @ X + HR_ALPHA * coef, error.sum(axis=0)


def one_hot_top(y):
    return np.eye(y.shape[1])[y.argmax(axis=1)]


def ldl_hr_objective(X, y, coef, intercept):
    return ldl_hr_value_and_gradient(X, y, one_hot_top(y), coef, intercept)[0]


def ldl_ldml_objective(X, y, p):
    """The mean of Eq. 7."""
    ranked, distance = np.sort(y, axis=1), np.abs(p - y).sum(axis=1)
    ldml = distance * (distance > ranked[:, -2] - ranked[:, -3])
    return float((-np.log((p * one_hot_top(y)).sum(axis=1) + 1e-12) + ldml).mean())


OBJECTIVES = {
    "sa-bfgs": sa_bfgs_objective,
    "ldl-hr": ldl_hr_objective,
    "ldl-ldml": ldl_ldml_objective,
}


def timed(fit, *arguments):
    started = time.perf_counter()
    result = fit(*arguments)
    return time.perf_counter() - started, result


def run(fits):
    """Time `fit(X, y, budget)`, which returns a function that gives the objective's arguments.

    With a `target`, the budget (of iterations) grows until the objective reaches it, or a fit
    takes longer than `give_up` seconds. The time reported is the best of several whole fits.
    """
    warnings.simplefilter("ignore")
    job = json.loads(sys.argv[1])
    X, y = load(job["path"])
    fit, budget, target = fits[job["fit"]], job.get("budget", 1), job.get("target", np.inf)
    fit(X[:200], y[:200], 1)  # imports and compiled code load outside the timing
    while True:
        seconds, fitted = timed(fit, X, y, budget)
        value = OBJECTIVES[job["work"]](X, y, *fitted())
        if value <= target or seconds > job["give_up"] or budget > 20_000:
            break
        budget = max(budget + 1, round(budget * 1.4))
    repeats = min(20, max(int(2 / seconds), 2 if seconds < 3 else 0)) if value <= target else 0
    seconds = min([seconds, *(timed(fit, X, y, budget)[0] for _ in range(repeats))])
    result = {"seconds": seconds, "value": value, "budget": budget, "reached": value <= target}
    print(json.dumps(result))
