"""softlabel."""

import common

import softlabel as sl


def linear(model, X, y):
    model.fit(X, y)
    return lambda: (model.coef_, model.intercept_)


def sa_bfgs(**settings):
    return lambda X, y, budget: linear(
        sl.SA_BFGS(common.SA_ALPHA, standardize=False, max_iter=budget, **settings), X, y
    )


def ldl_hr(**settings):
    return lambda X, y, budget: linear(
        sl.LDL_HR(standardize=False, max_iter=budget, **settings), X, y
    )


def ldl_ldml(X, y, budget):
    model = sl.LDL_LDML(max_epochs=budget, early_stopping=False, standardize=False).fit(X, y)
    return lambda: (model.predict_proba(X),)


common.run(
    {
        "sa-bfgs": sa_bfgs(tol=1e-6),
        "sa-bfgs default": sa_bfgs(),
        "sa-bfgs optimum": sa_bfgs(tol=1e-12),
        "ldl-hr": ldl_hr(tol=1e-6),
        "ldl-hr default": ldl_hr(),
        "ldl-ldml": ldl_ldml,
    }
)
