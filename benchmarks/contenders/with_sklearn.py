"""scikit-learn on rows repeated for each label, and SciPy's L-BFGS-B on plain NumPy."""

from functools import partial

import common
import numpy as np
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression


def repeated_rows(solver, X, y, budget):
    if np.count_nonzero(X[:100]) < 0.1 * X[:100].size:
        X = sparse.csr_array(X)
    rows, labels = np.nonzero(y)
    model = LogisticRegression(C=1 / common.SA_ALPHA, solver=solver, max_iter=budget, tol=1e-12)
    model.fit(X[rows], labels, sample_weight=y[rows, labels])
    return lambda: (model.coef_, model.intercept_)


def plain_ldl_hr(X, y, budget):
    hot, n_labels = common.one_hot_top(y), y.shape[1]

    def parts(vector):
        return vector[n_labels:].reshape(n_labels, -1), vector[:n_labels]

    def objective(vector):
        value, of_coef, of_intercept = common.ldl_hr_value_and_gradient(X, y, hot, *parts(vector))
        return value, np.r_[of_intercept, of_coef.ravel()]

    start = np.zeros(n_labels * (X.shape[1] + 1))
    options = {"maxiter": budget, "gtol": 1e-6, "ftol": 0}
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return lambda: parts(found.x)


solvers = ("lbfgs", "newton-cg", "newton-cholesky")
common.run({"ldl-hr": plain_ldl_hr} | {name: partial(repeated_rows, name) for name in solvers})
