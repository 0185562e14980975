"""PyLDL. It has no intercept, so it gets a column of ones."""

import os

os.environ["KERAS_BACKEND"] = "torch"

import common
import keras
import numpy as np
from pyldl import algorithms


class PenalisedSaBfgs(algorithms.SA_BFGS):
    """PyLDL's has no penalty, so it would otherwise solve another problem."""

    def _obj_func(self, w):
        value, gradient = super()._obj_func(w)
        penalised = w * (np.arange(len(w)) < len(w) - self._n_outputs)
        return value + common.SA_ALPHA / 2 * penalised @ w, gradient + common.SA_ALPHA * penalised


def sa_bfgs(X, y, budget):
    keras.utils.set_random_seed(0)
    model = PenalisedSaBfgs().fit(np.c_[X, np.ones(len(X))], y, max_iterations=budget)
    return lambda: (model.W[:-1].T, model.W[-1])


def ldl_hr(X, y, budget):
    # Its L1 terms are means over m and m - 1 labels, so these weights give Eq. 10 divided by m.
    m = y.shape[1]
    keras.utils.set_random_seed(0)
    model = algorithms.LDL_HR(
        alpha=common.HR_MARGIN_WEIGHT / m,
        beta=common.HR_REST_WEIGHT * (m - 1) / m,
        gamma=common.HR_ALPHA / m,
        rho=common.HR_MARGIN,
    )
    model.fit(np.c_[X, np.ones(len(X))], y, max_iterations=budget)
    weights = keras.ops.convert_to_numpy(model._model.trainable_variables[0]).astype(float)
    return lambda: (weights[:-1].T, weights[-1])


common.run({"sa-bfgs": sa_bfgs, "ldl-hr": ldl_hr})
